"""The review page: the current application, its prediction and the decision controls."""
