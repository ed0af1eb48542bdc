"""Batch scoring, the score cache and per-application reasons."""
