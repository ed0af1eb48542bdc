"""Prints applications, or saves them as PDF."""
