"""The Model menu: the retraining wizard, the model list and the model report."""
