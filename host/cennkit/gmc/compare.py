"""A faulty board must not pass for a good one: check its image against the ideal one."""

from dataclasses import dataclass

import numpy as np

from cennkit.gmc.execute import windows
from cennkit.gmc.placement import Placement
from cennkit.gmc.program import Cell
from cennkit.model.backend import Job, Result
from cennkit.model.errors import CheckFailed
from cennkit.model.image import Floats
from cennkit.model.state import StateLike
from cennkit.model.template import Template
from cennkit.solver.final import final_output
from cennkit.solver.network import Network

_MOST_LISTED = 1000


@dataclass(frozen=True)
class WrongPixel:
    pixel: Cell
    chip: Cell
    cell: Cell
    """Within the chip: the cell that computed this pixel in the last pass."""


class WrongImage(CheckFailed):
    """The board's image, in `result`, is not the ideal one."""

    def __init__(self, result: Result, count: int, pixels: tuple[WrongPixel, ...]) -> None:
        super().__init__(
            f"{count} of {result.output.size} pixels differ from the ideal result; "
            "`cennkit selftest` locates a faulty cell"
        )
        self.result, self.count, self.pixels = result, count, pixels
        """`pixels` holds the first thousand."""


def compare_with_ideal(result: Result, job: Job, placed: Placement) -> None:
    program, u, x0 = placed.program, placed.u, placed.x0

    def settle(template: Template, u: Floats, state: StateLike = None) -> Floats:
        u, x0 = template.prepare(u, state)
        return final_output(Network.of(template, u), x0)

    ideal = (
        settle(job, u, program.state)
        if isinstance(job, Template)
        else program.nominal(u, x0, settle)
    )
    wrong = np.argwhere(np.abs(ideal - result.output) > 1e-3)
    if not len(wrong):
        return
    place = np.empty((*u.shape, 2), int)
    for window in windows(program, program.passes[-1], u.shape, placed.cells):
        place[window.keep] = np.moveaxis(np.mgrid[window.inner], 0, -1)
    pixels = []
    for row, col in wrong[:_MOST_LISTED].tolist():
        chip, cell = (
            tuple(part.tolist()) for part in np.divmod(place[row, col], program.chip.cells)
        )
        pixels.append(WrongPixel((row, col), chip, cell))
    raise WrongImage(result, len(wrong), tuple(pixels))
