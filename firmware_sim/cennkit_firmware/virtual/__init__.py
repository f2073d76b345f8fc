"""The virtual bench: one emulated board, with its controller and instruments as servers."""
