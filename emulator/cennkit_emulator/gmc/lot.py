"""One load on many dies at once, captured just as the driver and a `Core` would capture it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cennkit.gmc.controller import CLOCK_HZ, Timing
from cennkit.gmc.execute import Load
from cennkit.model.image import Mask
from cennkit.solver.grid import Grid
from cennkit_emulator.gmc.core import compare
from cennkit_emulator.gmc.silicon import Silicon
from cennkit_emulator.gmc.switches import Switches
from cennkit_emulator.gmc.transient import batch_of, grid_point, network_of, steps_of

_FEWEST_IN_A_BATCH = 5
"""Fewer dies would leave most of the solver's lanes empty, and run faster one by one."""


def run_load(
    silicon: Silicon, load: Load, attempts: list[list[Timing]]
) -> tuple[Mask, NDArray[np.intp]]:
    """The black cells of each die, and the attempt that gave them, or −1 if it never settled."""
    count = len(silicon.seeds)
    black, accepted = np.zeros((count, *silicon.cells), bool), np.full(count, -1)
    sampled = attempts[0][0].sample / CLOCK_HZ
    weights = silicon.weights(Switches.from_codes(silicon.die.chip, load.weights))
    bias = silicon.bias(weights, load.u, load.boundary, sampled)
    start = silicon.charged(load.x0, sampled)
    steps = steps_of(silicon, weights)
    for dies in _groups(steps):
        network = (
            batch_of(silicon, weights, bias, load.boundary, dies)
            if len(dies) > 1
            else network_of(silicon, weights, bias, load.boundary, die=dies[0])
        )
        grid = Grid(network, start, steps[dies[0]], np.float32, threads=1)
        black[dies], accepted[dies] = _settle(silicon, grid, load, attempts)
    return black, accepted


def _groups(steps: NDArray[np.float64]) -> Iterator[NDArray[np.intp]]:
    for step in np.unique(steps):
        dies = np.flatnonzero(steps == step)
        yield from [dies] if len(dies) >= _FEWEST_IN_A_BATCH else dies[:, None]


def _settle(
    silicon: Silicon, grid: Grid, load: Load, attempts: list[list[Timing]]
) -> tuple[Mask, NDArray[np.intp]]:
    """Every run of a load starts alike, so one transient holds the captures of them all."""
    step_seconds = grid.law.step * silicon.analog.tau_seconds
    ahead = sorted({t.first + gap for runs in attempts for t in runs for gap in (0, t.gap)})
    captures: dict[int, Mask] = {}

    def capture(cycles: int) -> Mask:
        while cycles not in captures:
            now = ahead.pop(0)
            grid.advance(grid_point(now / CLOCK_HZ, step_seconds) - grid.steps)
            # An output has its state's sign, and is far cheaper to read from a settled grid.
            black = compare(silicon.die, np.moveaxis(grid.outputs(), 0, -1))
            captures[now] = np.moveaxis(black, -1, 0).view(bool)
        return captures[cycles]

    count = grid.tiling.count
    black, accepted = np.zeros((count, *silicon.cells), bool), np.full(count, -1)
    for index, runs in enumerate(attempts):
        still = accepted < 0
        for timing in runs:
            first, second = capture(timing.first), capture(timing.first + timing.gap)
            still &= (first == second)[:, *load.active].all(axis=(1, 2))
        black[still], accepted[still] = second[still], index
        if accepted.min() >= 0:
            break
    return black, accepted
