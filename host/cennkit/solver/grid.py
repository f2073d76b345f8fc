"""Networks packed for the kernel, and the division of its work among threads."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cennkit.model.errors import InputError
from cennkit.model.image import Floats, Mask
from cennkit.model.progress import Advance
from cennkit.model.template import TIE
from cennkit.solver import kernel
from cennkit.solver.network import (
    REST,
    Network,
    NetworkBatch,
    feedback_taps,
    norm_of,
    of_cells,
    output_of,
    steepness,
)
from cennkit.solver.packing import pack
from cennkit.solver.simd import CELLS
from cennkit.solver.taps import CENTRE, Taps
from cennkit.solver.tiling import bits

_DENSE_TILES = 2048
"""Tiles in a stage from which it pays to work in bands."""

_WORK_A_CALL = 1 << 17
"""Some milliseconds, after which Python gets to see an interrupt."""

_CACHED_TILES = 384
"""What half a megabyte of cache holds."""

_LEAST_DEPTH = 12
"""Stages that share a pass down the rows. Wide rows then come from the outer cache, not memory."""

_STAGES_A_ROUND = 24
_BANDS_A_THREAD = 4

_GLIDE = 0.1


def default_step(network: Network | NetworkBatch) -> float:
    """A step, in τ, that follows the network's fastest motion to well within 1%."""
    return _step_for(network, feedback_taps(network))


def _step_for(network: Network | NetworkBatch, taps: Taps) -> float:
    if network.discrete is not None:
        return network.discrete
    gain = steepness(network)
    growth = float(np.max(np.abs(gain * taps.get(CENTRE, 0.0) - 1)))
    pace = max(1.0, growth / 1.5, gain * norm_of(taps) / 6) / float(np.min(network.tau))
    # On a ladder, so that networks that differ by a little mostly share their step.
    return 1 / (10 * 2 ** (math.ceil(4 * math.log2(pace) - 1e-9) / 4))


def _ignore(time: float) -> None:
    pass


class Grid:
    """The running state of a network or a batch. It always stands just after a predicting stage,
    which is the one that finds whether the outputs are final."""

    def __init__(
        self,
        network: Network | NetworkBatch,
        x0: ArrayLike,
        step: float | None,
        dtype: DTypeLike,
        *,
        origin: float = 0.0,
        threads: int | None = None,
    ) -> None:
        self.network, self.dtype = network, np.dtype(dtype)
        self.threads: int = threads or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        taps = feedback_taps(network)
        step = _step_for(network, taps) if step is None else float(step)
        if self.dtype not in (np.float32, np.float64):
            raise InputError(f"the solver computes in float32 or float64, not {self.dtype}")
        if network.discrete not in (None, step):
            raise InputError("a discrete-time network has its own step; give no other")
        if not 0 < step <= np.min(network.tau):
            raise InputError(f"the step is {step:g} τ; give one above 0 and at most the least τ")
        self._norm = norm_of(taps)
        self.tiling, self.cells, self.law = pack(network, taps, self._norm, x0, self.dtype)
        self._stage = 0
        self._load = 0
        """Tiles in a stage, of late."""
        self.visits = 0
        """Tiles computed so far: a measure of work that is the same on every machine."""
        self._begin(origin, step)

    @property
    def steps(self) -> int:
        return self._stage // 2

    @property
    def time(self) -> float:
        return self.law.origin + self.steps * self.law.step

    @property
    def at_rest(self) -> bool:
        return not self.cells.restless.any()

    def restless(self) -> Mask:
        """For each network, whether an output may still change."""
        lanes = np.unpackbits(self.cells.restless.view(np.uint8), bitorder="little")
        return self.tiling.by_network(lanes).astype(bool)

    def arrivals(self) -> Floats:
        """For each network, when a cell last entered saturation, in τ since the origin."""
        steps = self.tiling.by_network(self.cells.arrival).astype(np.float64)
        return (np.ceil(steps) if self.law.euler else steps) * self.law.step

    def states(self) -> Floats:
        return self._unpack(self._catch_up(self.cells.state.copy()))

    def outputs(self) -> Floats:
        # A sleeping tile's state is old, but its output is not.
        return output_of(self.network, self._unpack(self.cells.state))

    def grey(self) -> Mask:
        """The free cells that are not saturated."""
        inside = np.abs(self.cells.state).reshape(-1, CELLS) < self.cells.edge.reshape(-1, CELLS)
        lanes = (bits(inside) & self.cells.free).view(np.uint8)
        if not lanes.any():
            return np.zeros((self.tiling.count, self.tiling.height, self.tiling.width), bool)
        return self.tiling.unpack(np.unpackbits(lanes, bitorder="little").view(bool))

    def advance(self, steps: int, *, until_final: bool = False, report: Advance = _ignore) -> None:
        """Take `steps` steps; with `until_final`, stop at or soon after the output is final."""
        assert self.law.sheets == 1, "a work budget would leave a batch's sheets out of step"
        self._run(self._stage + 2 * steps, until_final, report)

    def glide(self, time: float, first: float, longest: float, report: Advance) -> None:
        """Take a diffusion on to `time`, with steps that grow from `first` to `longest`.

        In a sum of decaying modes, a step that is a fixed share of the time so far errs no more on
        the slow modes than the first steps did on the fast ones.
        """
        while time - self.time > 1e-6 * first:
            span = max(first / _GLIDE, self.time)
            step = min(longest, span * _GLIDE)
            span = span if time - self.time > 1.5 * span else time - self.time
            steps = math.ceil(span / step - 1e-9)
            linear = self.law.linear or not self.at_rest
            self.law = self.law._replace(linear=linear)
            self.retime(span / steps)
            self.advance(steps, report=report)
            # After a long stretch, and at the end, an ordinary stage finds whether all is at rest.
            if linear and (steps > 100 or time - self.time <= 1e-6 * first):
                self.law = self.law._replace(linear=False)
                self._begin(self.time, self.law.step)

    def finish(self, steps: int) -> None:
        """Run each sheet of a batch until it is final, for at most `steps` steps."""
        self._sweep(self._stage + 2 * steps, True, kernel.NEVER)

    def retime(self, step: float) -> None:
        """Go on from here with another step."""
        if step != self.law.step:
            self._catch_up(self.cells.state)
            self._begin(self.time, step)

    def _run(self, end: int, until_final: bool, report: Advance) -> None:
        # A periodic array's first row may reach past a thin last row of tiles.
        reach = 2 if self.network.boundary == "periodic" else 1
        span = (
            min(_STAGES_A_ROUND, self.law.rows // (8 * reach) * 2) if self.tiling.lanes == 1 else 0
        )
        # The pool starts no thread until it is used, and leaves none for a fork to lose.
        with ThreadPoolExecutor(self.threads) as pool:
            while self._stage < end and not (until_final and self.at_rest):
                before = self.time
                if self._load >= _DENSE_TILES and span:
                    self._sweep_bands(pool, min(span, end - self._stage), reach)
                else:
                    self._sweep(end, until_final, _WORK_A_CALL)
                report(self.time - before)

    def _sweep(self, end: int, until_final: bool, budget: int) -> None:
        law, begin = self.law, self._stage
        self._stage, visits = kernel.sweep(
            self.cells, law, begin, end, 0, law.rows, 0, 1, until_final, budget
        )
        self._count(visits, self._stage - begin)

    def _sweep_bands(self, pool: ThreadPoolExecutor, stages: int, reach: int) -> None:
        """Take some stages of a busy array: first in bands that narrow with each stage, and then in
        the wedges left between them. Neither needs a lock."""
        rows = self.law.rows
        # Several bands a thread, taken as they come, since cores seldom run equally fast.
        wanted = 1 if self.threads == 1 else _BANDS_A_THREAD * self.threads
        bands = max(1, min(wanted, rows // (2 * stages * reach)))
        seams = [rows * band // bands for band in range(bands + 1)]
        depth = max(_LEAST_DEPTH, _CACHED_TILES // (self.law.columns * reach))

        def run(part: tuple[int, int, int]) -> int:
            begin, end = self._stage, self._stage + stages
            return int(kernel.sweep(self.cells, self.law, begin, end, *part, depth, False, 0)[1])

        def drain(parts: Iterator[tuple[int, int, int]]) -> int:
            return sum(run(part) for part in parts)

        narrowing = [(top, bottom, reach) for top, bottom in pairwise(seams)]
        widening = [(seam, seam, -reach) for seam in seams[:-1]]
        visits = 0
        for parts in (iter(narrowing), iter(widening)):
            others = [pool.submit(drain, parts) for _ in range(self.threads - 1)]
            visits += drain(parts) + sum(other.result() for other in others)
        self._stage += stages
        self._count(visits, stages)

    def _count(self, visits: int, stages: int) -> None:
        self.visits += visits
        self._load = visits // max(1, stages)

    def _unpack(self, states: Floats) -> Floats:
        x = self.tiling.unpack(states)
        return x + self.law.middle if self.law.middle else x

    def _catch_up(self, states: Floats) -> Floats:
        if self.cells.stamp[self.cells.free != 0].min(initial=self.steps) < self.steps:
            kernel.states_at(self.cells, self.law, self.steps, states)
        return states

    def _begin(self, origin: float, step: float) -> None:
        """Make this step 0, with every tile awake."""
        network, cells = self.network, self.cells
        # A float32 state also stops where a step would move it by less than its last bit.
        noise = max(TIE * self._norm, 2.0**-24 * float(np.max(network.tau)) / step)
        self.law = self.law._replace(
            origin=float(origin),
            step=step,
            rest=noise if self.dtype == np.float32 else REST * self._norm,
        )
        if self.law.lag_ramp:
            lags = step / network.lag
            ramp = max(1 + math.expm1(-lags) / lags, 1e-30)
            self.law = self.law._replace(lag_decay=math.exp(-lags), lag_ramp=ramp)
        self.cells = cells._replace(
            rate=self.tiling.field(step / of_cells(network.tau), self.dtype)
        )
        cells.stamp[:] = cells.arrival[:] = cells.stirred[:] = 0
        cells.alarm[:] = cells.row_alarm[:] = 0
        self._stage, self._load = 0, len(cells.stamp)
        self._run(1, False, _ignore)
