"""Paths, preferences and column mappings in the data directory."""
