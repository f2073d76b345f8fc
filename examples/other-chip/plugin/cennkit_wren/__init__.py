"""The evaluation board of Wren, an invented chip: its controller, and a model of it."""
