"""What each built-in template should give, worked out without a network, and test pictures.

    image, state = case("recall", blobs((16, 20), rng), rng)
    assert np.array_equal(result.output > 0, expected("recall", image, state))

Pictures are bool arrays, True for black. Everything outside a picture is white.
"""

from itertools import count, takewhile

import numpy as np
from scipy import ndimage

CROSS = ndimage.generate_binary_structure(2, 1)
SQUARE = np.ones((3, 3), bool)

BASICS = (
    "hole-filling",
    "shadow",
    "horizontal-lines",
    "connected-components",
    "connectivity",
    "edges",
)


def noise(shape, rng, density=0.5):
    return rng.random(shape) < density


def blobs(shape, rng):
    """Rounded objects, some with holes, that cover about half of the picture."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape), 1.2)
    return field > np.median(field)


def spiral(shape):
    """A black wall one pixel wide, which winds a white corridor from the border to the middle."""
    black = np.zeros(shape, bool)
    row, col, down, right = 0, 0, 0, 1
    black[0, 0] = True
    rows, cols = shape
    inward = (side - 1 - 2 * turn for turn in count() for side in (rows, cols))
    for length in [cols - 1, *takewhile(lambda n: n > 0, inward)]:
        for _ in range(length):
            row, col = row + down, col + right
            black[row, col] = True
        down, right = right, -down
    return black


def case(name, picture, rng):
    """A valid (image, state) for a built-in. The state is None unless it needs a second image."""
    if name == "threshold":
        grey = np.where(picture, 0.45, -1) + rng.random(picture.shape) * np.where(
            picture, 0.55, 1.35
        )
        return grey, None
    if name in ("and", "or", "difference", "or-not"):
        return picture, noise(picture.shape, rng)
    if name in ("recall", "reconstruct"):
        return picture, _markers(picture, rng)
    if name in ("connectivity", "connectivity-classic"):
        return picture, picture & ~_markers(picture, rng)
    return picture, None


def expected(name, image, state=None):
    """Where the built-in `name` ends black."""
    return CHECKS[name](image) if state is None else CHECKS[name](image, state)


def _markers(picture, rng):
    """One pixel in each of about half of the objects, and in at least one."""
    labels, objects = ndimage.label(picture)
    markers = np.zeros(picture.shape, bool)
    for label in rng.permutation(objects)[: (objects + 1) // 2] + 1:
        markers.flat[rng.choice(np.flatnonzero(labels == label))] = True
    return markers


def _at(p, side):
    """Each pixel's neighbour on `side`, which is a compass point such as "ne"."""
    row, col = 1 + ("s" in side) - ("n" in side), 1 + ("e" in side) - ("w" in side)
    return np.pad(p, 1)[row : row + p.shape[0], col : col + p.shape[1]]


def _count(p, sides="nw n ne w e sw s se"):
    return sum(_at(p, side).astype(int) for side in sides.split())


def _shadow(p):
    return np.logical_or.accumulate(p[:, ::-1], axis=1)[:, ::-1]


def _runs_as_dots(p):
    dots = np.zeros_like(p)
    for row, line in zip(dots, p, strict=True):
        row[::-2][: ndimage.label(line)[1]] = True
    return dots


def _unmarked(p, state):
    return p & ~ndimage.binary_propagation(p & ~state, CROSS, mask=p)


def _marked(p, state):
    return ndimage.binary_propagation(state, SQUARE, mask=p)


def _without_hollows(p):
    while (hollow := ~p & (_count(p) >= 4)).any():
        p = p | hollow
    return p


CHECKS = {
    "hole-filling": ndimage.binary_fill_holes,
    "shadow": _shadow,
    "horizontal-lines": lambda p: p & (_count(p, "w e") > 0),
    "connected-components": _runs_as_dots,
    "connectivity": _unmarked,
    "edges": lambda p: p & ~ndimage.binary_erosion(p, CROSS),
    "hole-filling-classic": ndimage.binary_fill_holes,
    "shadow-classic": _shadow,
    "fill-columns": lambda p: np.tile(p.any(axis=0), (len(p), 1)),
    "connected-components-vertical": lambda p: _runs_as_dots(p.T).T,
    "recall": _marked,
    "reconstruct": _marked,
    "connectivity-classic": _unmarked,
    "fill-concavities": _without_hollows,
    "flood": lambda p: np.full(p.shape, p.any()),
    "edges-8": lambda p: p & ~ndimage.binary_erosion(p, SQUARE),
    "edges-8-latching": lambda p: p & ~ndimage.binary_erosion(p, SQUARE),
    "corners": lambda p: p & (_count(p) <= 3),
    "corners-detuned": lambda p: p & (_count(p) <= 3),
    "isolated-pixels": lambda p: p & (_count(p) == 0),
    "junctions": lambda p: p & (_count(p) >= 3),
    "diagonal-lines": lambda p: p & (_count(p, "ne sw") == 2) & (_count(p, "nw se") == 0),
    "south-edges": lambda p: p & (_count(p, "sw s se") == 0),
    "notches": lambda p: p & (_count(p, "w e") == 2) & ~_at(p, "s") & (_count(p, "sw se") > 0),
    "right-edges": lambda p: p & _at(p, "w") & ~_at(p, "e"),
    "match-x": lambda p: p & (_count(p, "nw ne sw se") == 4) & (_count(p, "n s") == 0),
    "dense-areas": lambda p: _count(p) + p >= 8,
    "erode": lambda p: ndimage.binary_erosion(p, CROSS),
    "dilate": lambda p: ndimage.binary_dilation(p, CROSS),
    "erode-north-east": lambda p: p & (_count(p, "n e") == 2),
    "dilate-north-east": lambda p: p | (_count(p, "s w") > 0),
    "erode-2x2": lambda p: p & (_count(p, "n ne e") == 3),
    "dilate-2x2": lambda p: p | (_count(p, "s sw w") > 0),
    "peel-left": lambda p: p & _at(p, "w"),
    "despeckle": lambda p: p & (_count(p) > 0),
    "delete-vertical-lines": lambda p: p & (_count(p, "n s") == 0),
    "delete-diagonal-lines": lambda p: p & (_count(p, "nw ne sw se") == 0),
    "shift-east": lambda p: _at(p, "w"),
    "shift-north": lambda p: _at(p, "s"),
    "not": lambda p: ~p,
    "and": lambda p, state: p & state,
    "or": lambda p, state: p | state,
    "difference": lambda p, state: state & ~p,
    "or-not": lambda p, state: state | ~p,
    "all-black": np.ones_like,
    "all-white": np.zeros_like,
    "threshold": lambda grey: grey > 0.4,
}
