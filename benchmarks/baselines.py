"""What a user would write without cennkit."""

import math

import numpy as np
from scipy import ndimage

from cennkit.model.image import Floats, Mask
from cennkit.model.template import Template

STEP = 0.1


def numpy_euler(template: Template, image: Mask | Floats, time: float = math.inf) -> Floats:
    """The output of a plain Euler loop, which stops when it is final or at `time`, in τ."""
    u, x = (np.array(values, np.float64) for values in template.prepare(image))
    if isinstance(template.boundary, str):
        edge = {"mode": "wrap" if template.boundary == "periodic" else "nearest"}
    else:
        edge = {"mode": "constant", "cval": template.boundary}
    bias = ndimage.correlate(u, template.B, **edge) + template.z
    steps = 0
    while True:
        y = np.clip(x, -1, 1)
        target = ndimage.correlate(y, template.A, **edge) + bias
        if steps + 0.5 > time / STEP or ((np.abs(x) >= 1).all() and (y * target >= 1).all()):
            return y
        x += STEP * (target - x)
        steps += 1
