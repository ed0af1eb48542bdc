"""Tokenisation and text analysis shared by all feature extractors."""
