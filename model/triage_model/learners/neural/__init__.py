"""Neural learners: trained with PyTorch, stored as ONNX and run with ONNX Runtime.

Only `networks`, `trainer`, `fine_tuning` and the exporters import PyTorch, and only training
imports them.
"""
