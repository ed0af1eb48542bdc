"""A queue of several files: loading them, and joining each one to those before it."""
