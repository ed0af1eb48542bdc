"""The data and the PyTorch models behind `build_policy_classifier.py`."""
