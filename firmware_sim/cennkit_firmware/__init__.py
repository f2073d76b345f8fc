"""The model of the board controller, and the virtual bench built around it."""
