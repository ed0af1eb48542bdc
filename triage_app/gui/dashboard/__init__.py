"""The dashboard dialog and its charts."""
