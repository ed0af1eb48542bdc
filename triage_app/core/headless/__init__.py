"""Review operations for commands that run without a window."""
