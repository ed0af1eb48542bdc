"""Batches, feature matrices and hashing."""
