"""Running a network to its end: when it settles, or why it does not."""

import math
from dataclasses import replace

import numpy as np

from cennkit.model.errors import NotSettled
from cennkit.model.image import Floats, Mask
from cennkit.model.progress import progress
from cennkit.solver.grid import Grid
from cennkit.solver.linear import diffusion_equilibrium
from cennkit.solver.network import REST, Network, feedback_taps, norm_of, steepness
from cennkit.solver.oscillation import Watch
from cennkit.solver.taps import CENTRE

TOLERANCE = 1e-3
"""How near to its equilibrium a grey output has settled."""

_ENOUGH_STEPS = 40
"""A run of fewer steps is too coarse to be timed within 1%."""

_CHEAP_VISITS = 50_000
"""A run of about a millisecond, which may as well be repeated with a finer step."""

_NUDGE = 1e-6


def settle(
    grid: Grid, limit: float | None, *, refine: bool, timed: bool = True
) -> tuple[Grid, float]:
    """A grid that has reached the final output of `grid`, and the settling time.

    Unless `timed`, the time of a grey output is only an upper bound.
    """
    network = grid.network
    assert isinstance(network, Network)
    start, x0 = grid.time, grid.states()[0]
    # A lagged signal's past is not in x0, so such a network can only be repeated from time 0.
    repeatable = not (network.lag and start)
    limit = _default_limit(network) + start if limit is None else limit

    def afresh(step: float, dtype: np.dtype[np.floating] | type, x: Floats = x0) -> Grid:
        return Grid(network, x, step, dtype, origin=start, threads=grid.threads)

    equilibrium = diffusion_equilibrium(network, x0) if timed else None
    if equilibrium is not None:
        time = _approach(afresh(grid.law.step, np.float64), equilibrium, limit, lasting=True)
        grid = Grid(network, equilibrium, grid.law.step, np.float64, origin=time)
        return grid, time

    _rest(grid, limit)
    grey = grid.grey()[0]
    if not grey.any():
        while refine and repeatable and grid.time > start:
            taken = (_arrival(grid) - start) / grid.law.step
            if taken >= _ENOUGH_STEPS and grid.visits > _CHEAP_VISITS:
                break
            refine = 0 < 4 * taken < _ENOUGH_STEPS
            grid = afresh(grid.law.step / 4, grid.dtype)
            _rest(grid, limit)
        grey = grid.grey()[0]
    if not grey.any():
        return grid, _within(_arrival(grid), limit)

    # Single precision comes to rest too early, and lets a conserved quantity wander.
    step = grid.law.step
    if grid.dtype != np.float64 and repeatable:
        grid = afresh(step, np.float64)
        _rest(grid, limit)
        grey = grid.grey()[0]
        if not grey.any():
            return grid, _within(_arrival(grid), limit)
    _check_stable(grid, network, grey)
    if not (timed and repeatable):
        return grid, grid.time
    step /= 4 if refine and grid.visits < 10 * _CHEAP_VISITS else 1
    time = _approach(afresh(step, np.float64), grid.outputs()[0], grid.time, lasting=False)
    return grid, _within(time, limit)


def _default_limit(network: Network) -> float:
    """Ample for a wave that visits every cell, and for diffusion along the longer side."""
    return (1e5 + 100 * max(network.bias.shape) ** 2) * float(np.max(network.tau))


def _arrival(grid: Grid) -> float:
    return grid.law.origin + float(grid.arrivals()[0])


def _within(time: float, limit: float) -> float:
    if time > limit:
        raise _too_slow(limit)
    return time


def _too_slow(limit: float) -> NotSettled:
    return NotSettled(
        f"the network has not settled after {limit:g} τ; "
        "give a time (--time) to see its output at that moment"
    )


def _steps_to(grid: Grid, time: float) -> int:
    return math.ceil(min((time - grid.time) / grid.law.step - 1e-9, 2.0**53))


def _rest(grid: Grid, limit: float) -> None:
    """Run until nothing moves. Only an output that has all but stopped may run past `limit`."""
    watch, end = Watch(grid), limit
    with progress("settling, in τ") as report:
        while not grid.at_rest:
            if _steps_to(grid, end) <= 0:
                if end > limit or not _creeping(grid):
                    raise _too_slow(limit)
                end = 10 * limit + 100
            before = grid.time
            grid.advance(max(0, min(watch.interval(), _steps_to(grid, end))), until_final=True)
            report(grid.time - before)
            if not grid.at_rest:
                watch.look()


def _creeping(grid: Grid) -> bool:
    """Whether the output is grey, and moves so slowly that it may be near its equilibrium."""
    before = grid.outputs()
    grid.advance(1)
    return bool(grid.grey().any() and np.abs(grid.outputs() - before).max() <= TOLERANCE)


def _approach(grid: Grid, goal: Floats, end: float, *, lasting: bool) -> float:
    """When the output last comes within the tolerance of `goal`, looking no further than `end`.

    If `lasting`, the distance is known never to grow, and it is an error not to get there.
    """

    def distance() -> float:
        return float(np.abs(grid.outputs()[0] - goal).max())

    time, gap = grid.time, distance()
    with progress("timing, in τ") as report:
        while gap > (TOLERANCE if lasting else TOLERANCE / 1000) or not (lasting or grid.steps):
            if grid.at_rest or _steps_to(grid, end) <= 0:
                break
            before, earlier = grid.time, gap
            grid.advance(1 + grid.steps // (200 if gap < 10 * TOLERANCE else 20))
            report(grid.time - before)
            gap = distance()
            if earlier > TOLERANCE:
                time = grid.time
                if 0 < gap <= TOLERANCE and not grid.law.euler:
                    time -= (time - before) * math.log(TOLERANCE / gap) / math.log(earlier / gap)
    if lasting and (gap > TOLERANCE or time > end):
        raise _too_slow(end)
    return time


def _check_stable(grid: Grid, network: Network, grey: Mask) -> None:
    """Raise unless the `grey` cells stay where they are when they are nudged."""
    taps = feedback_taps(network)
    centre = taps.get(CENTRE, 0.0)
    if network.knots is not None or network.discrete is not None:
        centre = np.abs(centre)
    loop = centre + sum(np.abs(weight) for at, weight in taps.items() if at != CENTRE)
    # Gershgorin's discs: no mode grows where no cell's loop gain is above 1.
    if np.broadcast_to(loop, grey.shape)[grey].max() <= (1 + REST) / max(steepness(network), REST):
        return
    nudge = _NUDGE * norm_of(taps) * np.random.default_rng(0).uniform(0.5, 1, grey.shape)
    nudge *= np.random.default_rng(1).choice([-1, 1], grey.shape) * grey
    still = replace(network, bias=network.bias + network.drift * grid.time, drift=0.0)
    output = grid.outputs()[0]
    nudged = Grid(still, grid.states()[0] + nudge, grid.law.step, np.float64, threads=grid.threads)
    # A nudge that neither dies away nor grows is marginal; cheap runs are given longer to show it.
    least = 2 * grid.steps + _steps_to(nudged, 100 * float(np.max(network.tau)))
    while not nudged.at_rest and (nudged.steps < least or nudged.visits < 40 * _CHEAP_VISITS):
        nudged.advance(16 + nudged.steps // 4, until_final=True)
        moved = np.abs(nudged.outputs()[0] - output) > max(TOLERANCE, 100 * np.abs(nudge).max())
        if moved.any():
            row, column = np.argwhere(moved & grey if (moved & grey).any() else moved)[0]
            raise NotSettled(
                f"the cell at row {row}, column {column} rests on an unstable equilibrium, where "
                "its drive is exactly zero and noise would decide its colour; "
                "change the bias a little, or start from a black or white state"
            )
