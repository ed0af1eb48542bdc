"""SHAP explanations and their result types."""
