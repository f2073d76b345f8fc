"""The gm-C chip, from a die's random errors up to a board's pins. See docs/chip.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
