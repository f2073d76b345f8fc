"""A lab bench: the board's link, its instruments, and the procedures that use them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
