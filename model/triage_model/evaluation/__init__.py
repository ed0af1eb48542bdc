"""Metrics, fairness, drift and model comparison."""
