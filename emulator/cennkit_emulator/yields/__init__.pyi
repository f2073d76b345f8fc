from .estimate import Blame, Yield, estimate_yield, yield_curve
from .plot import draw_yield

__all__ = ["Blame", "Yield", "draw_yield", "estimate_yield", "yield_curve"]
