"""Application logic shared by the GUI and the command line. Nothing here imports Qt."""
