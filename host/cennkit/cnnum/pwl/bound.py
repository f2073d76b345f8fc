"""The worst case of a point program, over every input and every error that storage can make."""

import numpy as np

from cennkit.cnnum.instructions import Load, Run, Threshold
from cennkit.cnnum.program import Program
from cennkit.cnnum.pwl.curve import Curve
from cennkit.cnnum.pwl.formula import Values

_ROUNDING = 1e-6
"""Covers the rounding of floats, here and in whatever runs the program."""


def worst_errors(program: Program, curve: Curve, storage: float, loading: float = 0.0) -> Values:
    """For each interval between samples of `curve`, a bound on |output − function| anywhere in it.

    This is interval arithmetic: a memory holds a low and a high row, and a mask that may go
    either way gives the hull of both. Each store adds up to `storage`, and the load `loading`.
    """
    both = np.array([[-1.0], [1.0]])
    held: dict[str, Values] = {}

    def times(weight: float, memory: str | None) -> Values | float:
        return 0.0 if memory is None else weight * held[memory][:: 1 if weight > 0 else -1]

    for step in program.instructions:
        match step:
            case Load(target):
                result = (np.stack([curve.x[:-1], curve.x[1:]]) + loading * both).clip(-1, 1)
            case Threshold(target, source, level):
                result = held[source] + _ROUNDING * both > level
            case Run(target):
                template = program.templates[step.template]
                drive = times(template.B[1, 1], step.input) + times(step.weight, step.bias)
                settled = np.clip((drive + template.z) / (1 - template.A[1, 1]), -1, 1)
                result = (settled + storage * both).clip(-1, 1)
                if step.freeze:
                    (surely, maybe), old = held[step.freeze], held[target]
                    hull = np.stack([np.minimum(old[0], result[0]), np.maximum(old[1], result[1])])
                    result = np.where(surely, old, np.where(maybe, hull, result))
        held[target] = result
    low, high = held[program.output]
    least, most = np.minimum(curve.y[:-1], curve.y[1:]), np.maximum(curve.y[:-1], curve.y[1:])
    return np.asarray(np.maximum(high - least, most - low) + curve.slack + _ROUNDING)
