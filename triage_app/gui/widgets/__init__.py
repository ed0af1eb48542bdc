"""Shared widgets, icons and the theme."""
