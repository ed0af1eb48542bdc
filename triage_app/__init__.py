"""The Triage application: GUI, command line and their shared core."""
