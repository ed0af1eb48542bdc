"""Controllers: application logic of the window, without widgets."""
