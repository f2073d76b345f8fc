"""One module a command, named after it, holding a click command called `command`.

`cennkit --help` imports them all, so they import NumPy and everything above it only when run.
"""
