"""Action ids, specifications and menus."""
