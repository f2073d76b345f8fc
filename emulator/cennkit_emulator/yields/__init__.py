"""What share of dies gives the right image, and why the others do not. See docs/yield.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
