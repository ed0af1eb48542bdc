"""Background task scheduling."""
