"""Drivers, factories and fixtures that test modules share."""
