"""The queue pane: table model, view, filters and navigation."""
