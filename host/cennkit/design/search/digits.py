"""Ten digits of 10 × 10 cells, drawn from strokes, and noisy copies of them."""

from itertools import pairwise

import numpy as np

from cennkit.model.errors import InputError
from cennkit.model.image import Floats

_STROKES = (
    "31 61 72 77 68 38 27 22 31",
    "33 51 58 38 78",
    "22 31 61 72 74 28 78",
    "21 61 72 64 44 64 76 77 68 28",
    "68 61 16 86",
    "71 21 24 64 75 77 68 28",
    "61 41 23 27 38 68 77 75 64 24",
    "21 71 48",
    "44 23 22 31 61 72 73 26 27 38 68 77 76 44",
    "75 35 24 22 31 61 72 76 58 38",
)
"""For each digit, the points that one pen stroke passes, as a column and a row."""

_PEN = 0.8
"""Half the stroke's width, in cells."""

MAX_COPIES = 1000


def digits() -> Floats:
    """With shape (10, 10, 10): by digit, row and column."""
    cells = np.arange(10) + 1j * np.arange(10)[:, None]
    images = -np.ones((10, 10, 10))
    for image, stroke in zip(images, _STROKES, strict=True):
        points = [complex(int(x), int(y)) + 0.3 + 0.3j for x, y in map(tuple, stroke.split())]
        for start, end in pairwise(points):
            along = ((cells - start) / (end - start)).real.clip(0, 1)
            image[np.abs(start + along * (end - start) - cells) <= _PEN] = 1
    return images


def noisy_digits(copies: int = 60, seed: int = 0) -> dict[str, list[Floats]]:
    """Copies of each digit with 30% multiplicative and 0.3 additive noise, and 20% inverted."""
    if not 2 <= copies <= MAX_COPIES:
        raise InputError(f"copies is {copies}; give a number from 2 to {MAX_COPIES}")
    rng, shape = np.random.default_rng(seed), (10, copies, 10, 10)
    noisy = digits()[:, None] * rng.uniform(0.7, 1.3, shape) + rng.uniform(-0.3, 0.3, shape)
    noisy *= np.where(rng.random(shape) < 0.2, -1, 1)
    return {str(digit): list(images) for digit, images in enumerate(noisy.clip(-1, 1))}
