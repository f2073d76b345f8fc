"""The colours of states, shared by animations and the workbench."""

import numpy as np
from numpy.typing import NDArray

from cennkit.model.image import Floats

REACH = 3
"""States of ±3 and beyond have the last colours."""

PER_UNIT = 32

# Dark stays dark and light stays light, so that the image still reads through the colours.
_STOPS = {-REACH: (200, 224, 244), -1: (255, 255, 255), 1: (0, 0, 0), REACH: (112, 22, 46)}
_STATES = np.linspace(-REACH, REACH, 2 * REACH * PER_UNIT + 1)

PALETTE: NDArray[np.uint8] = (
    np.array(
        [np.interp(_STATES, list(_STOPS), band) for band in zip(*_STOPS.values(), strict=True)]
    )
    .T.round()
    .astype(np.uint8)
)
"""Red, green and blue for evenly spaced states: greys within ±1, blue below and red above."""


def shades(states: Floats) -> NDArray[np.uint8]:
    """Each state's row of `PALETTE`."""
    return np.asarray(np.rint((np.clip(states, -REACH, REACH) + REACH) * PER_UNIT), np.uint8)
