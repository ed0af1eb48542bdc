"""Training: folds, cross-validation, stacking, transfer and reporting."""
