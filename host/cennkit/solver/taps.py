"""A template as the list of its non-zero weights, and the correlation with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cennkit.model.boundary import Boundary, pad

Offset = tuple[int, int]
"""Rows south and columns east of a cell."""

Taps = dict[Offset, Any]
"""Weights by their offset: each is a number, or an array with one weight a cell."""

CENTRE = (0, 0)

_CACHED_CELLS = 1 << 15


def taps_of(matrix: NDArray[Any]) -> Taps:
    """The entries of a (k, k, ...) matrix that are not zero everywhere."""
    width = len(matrix)
    return {
        (row - width // 2, column - width // 2): matrix[row, column]
        for row, column in np.ndindex(width, width)
        if matrix[row, column].any()
    }


def radius_of(taps: Taps) -> int:
    return max((abs(distance) for offset in taps for distance in offset), default=0)


def correlate(
    taps: Taps, image: NDArray[Any], boundary: Boundary, start: Any = 0.0
) -> NDArray[np.float64]:
    """start + taps⊛image, in double precision."""
    rows, columns = image.shape
    radius = radius_of(taps)
    if radius:
        exact = isinstance(boundary, str) or float(image.dtype.type(boundary)) == boundary
        image = pad(image if exact else image.astype(np.float64), radius, boundary)
    # Neighbours that share a weight are added first; bytes of −1, 0 or 1 need no wider type.
    summed = np.int8 if image.itemsize == 1 else np.float64
    terms = [(weight, [at]) for at, weight in taps.items() if np.ndim(weight)]
    shared = {at: np.float64(weight) for at, weight in taps.items() if not np.ndim(weight)}
    terms += [(w, [at for at in shared if shared[at] == w]) for w in sorted(set(shared.values()))]
    total = np.empty((rows, columns))
    start = np.broadcast_to(start, total.shape)
    # Band by band, so that the terms stay in the cache and need no memory to speak of.
    height = max(1, _CACHED_CELLS // columns)
    for top in range(0, rows, height):
        band = slice(top, top + height)
        part = total[band]
        part[:] = start[band]
        near = image[top : top + height + 2 * radius].astype(summed, copy=False)
        for weight, offsets in terms:
            first, *others = (
                near[radius + row :, radius + column :][: len(part), :columns]
                for row, column in offsets
            )
            part += np.multiply(weight[band] if np.ndim(weight) else weight, sum(others, first))
    return total
