"""Approves applications unread, under an error bound from a random audit."""
