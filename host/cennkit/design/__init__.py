"""Local rules, robustness, races, settling time and search. Knows value sets, not chips."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
