"""The Team menu: the server connection, the shared queue, agreement, splitting and importing."""
