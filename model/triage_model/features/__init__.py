"""Feature extractors, one per module, registered by family name in `registry.py`."""
