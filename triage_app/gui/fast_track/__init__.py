"""Review > Fast track: its controller and dialog."""
