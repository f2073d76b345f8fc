"""Running a network to its end: when it settles, or why it does not."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from cennkit.model.errors import NotSettled
from cennkit.model.image import Floats, Mask
from cennkit.model.progress import progress
from cennkit.solver.convergence import CHEAP_VISITS, Run, coarser, converge, meanwhile
from cennkit.solver.grid import Grid
from cennkit.solver.linear import decays_smoothly, diffusion_equilibrium, longest_step
from cennkit.solver.network import REST, Network, feedback_taps, norm_of, output_of, steepness
from cennkit.solver.oscillation import Watch
from cennkit.solver.taps import CENTRE

TOLERANCE = 1e-3
"""How near to its equilibrium a grey output has settled."""

_LARGE_TILES = 1024
_NUDGE = 1e-6


def settle(grid: Grid, x0: Floats, limit: float | None, *, refine: bool, timed: bool = True) -> Run:
    """Take `grid`, whose state is `x0`, or another in its place to the final output.

    `refine` allows other steps. Unless `timed`, only the output need be accurate.
    """
    network = grid.network
    assert isinstance(network, Network)
    start, step, dtype = grid.time, grid.law.step, grid.dtype
    deadline = start + _ample_time(network, step) if limit is None else limit

    begun: dict[float, Grid] = {}

    def afresh(step: float, dtype: DTypeLike = np.float64) -> Grid:
        return Grid(network, x0, step, dtype, origin=start, threads=grid.threads)

    def saturate(step: float, end: float) -> Run:
        trial = begun.pop(step, None) or afresh(step, dtype)
        _rest(trial, end)
        return trial, _arrival(trial)

    if timed and (equilibrium := diffusion_equilibrium(network, x0)) is not None:
        longest = longest_step(network) if refine and decays_smoothly(network, x0) else None
        goal = output_of(network, equilibrium)
        time = _approach(afresh(step), goal, deadline, lasting=True, longest=longest)
        return Grid(network, equilibrium, step, np.float64, origin=time), time

    if refine and timed and grid.threads > 1 and len(grid.cells.stamp) >= _LARGE_TILES:
        with meanwhile(lambda: afresh(coarser(grid), dtype)) as check:
            _rest(grid, deadline)
        begun[coarser(grid)] = check.result()
    else:
        _rest(grid, deadline)
    run = grid, _arrival(grid)
    grey = grid.grey()[0]
    if refine and not grey.any():
        run = converge(run, saturate, deadline, enough=40, timed=timed)
        grey = grey if run[0] is grid else run[0].grey()[0]
    begun.clear()
    if grey.any() and dtype != np.float64:
        # Single precision comes to rest too early, and lets a conserved quantity wander.
        dtype = np.dtype(np.float64)
        run = saturate(run[0].law.step, deadline)
        grey = run[0].grey()[0]
    if not grey.any():
        return run[0], _within(run[1], deadline)

    rested = run[0]
    _check_stable(rested, network, grey)
    if not timed:
        return rested, rested.time
    goal = rested.outputs()[0]

    def approach(step: float, end: float) -> Run:
        trial = afresh(step)
        return trial, _approach(trial, goal, min(end, rested.time), lasting=False)

    run = approach(step, math.inf)
    if refine:
        run = converge(run, approach, 1.5 * run[1] + step, enough=300, timed=True)
    return rested, _within(run[1], deadline)


def _ample_time(network: Network, step: float) -> float:
    """Enough for a wave that visits every cell, and for diffusion along the longer side."""
    side: int = max(network.bias.shape)
    return (1e5 + 100 * side**2) * float(np.max(network.tau)) + 1e6 * step


def _arrival(grid: Grid) -> float:
    return float(grid.law.origin + grid.arrivals()[0])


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
            steps = max(0, min(watch.interval(), _steps_to(grid, end)))
            grid.advance(steps, until_final=True, report=report)
            if not grid.at_rest:
                watch.look()


def _creeping(grid: Grid) -> bool:
    """Whether the output is grey, and moves so slowly that it may be near its equilibrium."""
    before = grid.outputs()
    grid.advance(1)
    return bool(grid.grey().any() and np.abs(grid.outputs() - before).max() <= TOLERANCE)


def _approach(
    grid: Grid, goal: Floats, end: float, *, lasting: bool, longest: float | None = None
) -> float:
    """When the output last comes within the tolerance of `goal`, looking no further than `end`.

    If `lasting`, the distance is known never to grow, and it is an error not to get there.
    A diffusion may take steps of up to `longest`.
    """

    def distance() -> float:
        return float(np.abs(grid.outputs()[0] - goal).max())

    time, gap, step = grid.time, distance(), grid.law.step
    ahead = end  # How long the distance would take to reach the tolerance at its present rate.
    with progress("timing, in τ") as report:
        while gap > (TOLERANCE if lasting else TOLERANCE / 1000):
            if grid.at_rest or _steps_to(grid, end) <= 0:
                break
            before, earlier = grid.time, gap
            if longest:
                grid.glide(before + max(step, before / 16), step, longest, report)
            else:
                near = TOLERANCE / 2 < gap < 2 * TOLERANCE
                share = 1000 if near else 100 if TOLERANCE / 10 < gap < 10 * TOLERANCE else 20
                grid.advance(1 + int(min(grid.steps / share, ahead / step / 2)), report=report)
            gap = distance()
            falling = TOLERANCE < gap < earlier
            ahead = (gap - TOLERANCE) / (earlier - gap) * (grid.time - before) if falling else end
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
    while not nudged.at_rest and (nudged.steps < least or nudged.visits < 20 * CHEAP_VISITS):
        nudged.advance(16 + nudged.steps // 4, until_final=True)
        moved = np.abs(nudged.outputs()[0] - output) > max(TOLERANCE, 100 * np.abs(nudge).max())
        if moved.any():
            raise unstable(moved & grey if (moved & grey).any() else moved)


def unstable(cells: Mask) -> NotSettled:
    row, column = np.unravel_index(cells.argmax(), cells.shape)
    return NotSettled(
        f"the cell at row {row}, column {column} rests on an unstable equilibrium, where its drive "
        "is exactly zero and noise would decide its colour; "
        "change the bias a little, or start from a black or white state"
    )
