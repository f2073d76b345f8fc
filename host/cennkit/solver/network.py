"""An array of cells, as the integrator sees it."""

import math
from dataclasses import dataclass

from cennkit.model.boundary import Boundary
from cennkit.model.image import Floats, Mask


@dataclass(frozen=True, eq=False)
class Network:
    """τ dx/dt = −x + A⊛g(y) + bias + drift·t, with y = clip(x/slope, −level, level).

    A field typed `float | Floats` is one value for all cells, or an array of (rows, columns).
    """

    feedback: Floats
    """A, with shape (k, k), or (k, k, rows, columns) where cells differ."""
    bias: Floats
    """All that is constant in time, B⊛u + z, with shape (rows, columns)."""
    boundary: Boundary = -1.0
    """y outside the array."""
    tau: float | Floats = 1.0
    """Time constant, in units of the nominal τ."""
    slope: float = 1.0
    """c: the state at which the output saturates."""
    level: float | Floats = 1.0
    """The magnitude of a saturated output."""
    compression: float = 0.0
    """k in the sources' non-linearity g(v) = v(1 − k·v²)/(1 − k)."""
    swing: float = math.inf
    """The state is held within ±swing."""
    drift: float | Floats = 0.0
    """Change of the bias in each τ."""
    frozen: Mask | None = None
    """Cells that keep their initial state."""
