"""Confirming a settling time by a run with another step."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import numpy as np

from cennkit.model.errors import NotSettled
from cennkit.solver.grid import Grid

CHEAP_VISITS = 100_000
"""A run of a few milliseconds, which may as well be repeated with a finer step."""

_COSTLY_VISITS = 200 * CHEAP_VISITS

_FINER = 3

_ROUGHLY = 0.04
"""Where two settling times differ by less, the one with the finer step is within 1%."""

Run = tuple[Grid, float]
"""A grid that has settled, and the time at which it did."""


def converge(
    run: Run, repeat: Callable[[float, float], Run], end: float, *, enough: int, timed: bool
) -> Run:
    """Repeat a run with other steps until two agree, and it has at least `enough` steps.

    No step is right for all networks with the same weights: a wave with little margin outruns
    them. A costly run is checked against a coarser one first.
    """
    grid, time = run
    start, step = grid.law.origin, grid.law.step
    if time == start:
        return run
    if grid.visits > CHEAP_VISITS and time - start >= enough * step:
        if not timed:
            return run
        coarse = coarser(grid)
        with suppress(NotSettled):
            earlier = repeat(coarse, start + 1.1 * (time - start))[1]
            if coarse > 2 * step and abs(time - earlier) < _ROUGHLY * (time - start):
                return grid, _extrapolated(earlier, time)
    for _ in range(5):
        before, earlier = grid, time
        grid, time = repeat(min(grid.law.step / _FINER, (time - start) / enough), end)
        change = abs(time - earlier) / (earlier - start)
        if grid.visits <= CHEAP_VISITS:
            if change < 0.003 and np.allclose(grid.outputs(), before.outputs(), atol=0.01):
                break
        elif change < _ROUGHLY and earlier - start >= enough * before.law.step:
            return grid, _extrapolated(earlier, time)
        elif change < 0.01 or grid.visits > _COSTLY_VISITS or not timed:
            break
        if time == start:
            break
    return grid, time


def coarser(grid: Grid) -> float:
    return min(_FINER * grid.law.step, float(np.min(grid.network.tau)))


@contextmanager
def meanwhile(begin: Callable[[], Grid]) -> Iterator[Future[Grid]]:
    """Let another core take a second grid as far as it gets during the block."""
    done = Event()

    def run() -> Grid:
        grid = begin()
        while not (grid.at_rest or done.is_set()):
            grid.advance(1 + CHEAP_VISITS * grid.steps // grid.visits, until_final=True)
        return grid

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(run)
        finally:
            done.set()


def _extrapolated(coarse: float, fine: float) -> float:
    """Richardson's estimate. The kinks of saturation leave the error 6 times smaller, not 9."""
    return fine + (fine - coarse) / 5
