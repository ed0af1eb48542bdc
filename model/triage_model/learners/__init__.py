"""Base learners, registered in `registry.py`. Settings and reports call them members."""
