"""Compiler, driver and emulators for analog cellular neural network chips."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so the CLI starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
