"""Networks packed for the kernel, and the division of its work among threads."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cennkit.model.errors import InputError
from cennkit.model.image import Floats, Mask
from cennkit.solver import kernel
from cennkit.solver.network import (
    REST,
    TIE,
    Network,
    NetworkBatch,
    feedback_taps,
    norm_of,
    of_cells,
    output_of,
    steepness,
)
from cennkit.solver.simd import CELLS, HEIGHT, WIDTH
from cennkit.solver.taps import CENTRE, Offset, Taps, radius_of, taps_of
from cennkit.solver.tiling import Tiling, aligned, bits

_SIGN_SLOPE = 1e-20
"""Stands for slope 0."""

_DENSE_TILES = 2048
"""Tiles in a stage from which it pays to work in bands."""

_VISITS_A_CALL = 1 << 20
"""About 20 ms of work, after which Python gets to see an interrupt."""

_CACHED_TILES = 512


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
        count, height, width = (1, *network.bias.shape)[-3:]
        lanes = 1 if isinstance(network, Network) else WIDTH
        self.tiling = Tiling(count, height, width, lanes, radius_of(taps))
        self._norm = norm_of(taps)
        prompt, late = _split(taps, network)
        self.cells = self._pack(self._start(x0), prompt, late)
        self.law = self._describe(taps, bool(late), len(self.cells.weights))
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
        return self.tiling.unpack(self._current_states())

    def outputs(self) -> Floats:
        # A sleeping tile's state is old, but its output is not.
        return output_of(self.network, self.tiling.unpack(self.cells.state))

    def grey(self) -> Mask:
        """The free cells that are not saturated."""
        law, x = self.law, self.cells.state.reshape(-1, CELLS)
        half = self.cells.level.reshape(-1, CELLS) * self.dtype.type(law.slope)
        inside = (x > np.maximum(law.middle - half, -law.swing)) & (
            x < np.minimum(law.middle + half, law.swing)
        )
        lanes = (bits(inside) & self.cells.free).view(np.uint8)
        if not lanes.any():
            return np.zeros((self.tiling.count, self.tiling.height, self.tiling.width), bool)
        return self.tiling.unpack(np.unpackbits(lanes, bitorder="little").view(bool))

    def advance(self, steps: int, *, until_final: bool = False) -> None:
        """Take `steps` steps; with `until_final`, stop at or soon after the output is final."""
        end = self._stage + 2 * steps
        # A periodic array's first row may reach past a thin last row of tiles.
        reach = 2 if self.network.boundary == "periodic" else 1
        span = min(32, self.law.rows // (8 * reach) * 2)
        while self._stage < end and not (until_final and self.at_rest):
            if self._load >= _DENSE_TILES and span:
                self._sweep_bands(end, span, reach, until_final)
            else:
                # Few stages at first, as a quiet array may become a busy one.
                stages = (
                    min(_VISITS_A_CALL // self._load, 4 * self._stage + 60) if self._load else end
                )
                self._sweep(min(end, self._stage + 2 * (stages // 2 + 1)), until_final)

    def finish(self, steps: int) -> None:
        """Run each sheet of a batch until it is final, for at most `steps` steps."""
        self._sweep(self._stage + 2 * steps, True)

    def retime(self, step: float) -> None:
        """Go on from here with another step."""
        self.cells.state[:] = self._current_states()
        self._begin(self.time, step)

    def _sweep(self, end: int, until_final: bool) -> None:
        law, begin = self.law, self._stage
        self._stage, visits = kernel.sweep(
            self.cells, law, begin, end, 0, law.rows, 0, 1, until_final
        )
        self._count(visits, self._stage - begin)

    def _sweep_bands(self, end: int, span: int, reach: int, until_final: bool) -> None:
        """While the array is busy, take `span` stages at a time: first in bands that narrow with
        each stage, and then in the wedges left between them. Neither needs a lock."""
        rows = self.law.rows
        bands = max(1, min(self.threads, rows // (2 * span * reach)))
        seams = [rows * band // bands for band in range(bands + 1)]
        depth = max(1, _CACHED_TILES // (self.law.columns * reach))

        def run(part: tuple[int, int, int]) -> int:
            stages = self._stage, min(end, self._stage + span)
            return int(kernel.sweep(self.cells, self.law, *stages, *part, depth, False)[1])

        narrowing = [(top, bottom, reach) for top, bottom in pairwise(seams)]
        widening = [(seam, seam, -reach) for seam in seams[:-1]]
        with ThreadPoolExecutor(bands) as pool:
            while self._stage < end and self._load >= _DENSE_TILES:
                visits = 0
                for first, *others in (narrowing, widening):
                    helpers = pool.map(run, others)
                    visits += run(first) + sum(helpers)
                stages = min(span, end - self._stage)
                self._stage += stages
                self._count(visits, stages)
                if until_final and self.at_rest:
                    break

    def _count(self, visits: int, stages: int) -> None:
        self.visits += visits
        self._load = -(-visits // max(1, stages))

    def _current_states(self) -> Floats:
        states = self.cells.state.copy()
        if self.cells.stamp.min() < self.steps:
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
        self.cells = cells._replace(rate=self._field(step / of_cells(network.tau), empty=1.0))
        cells.stamp[:] = cells.arrival[:] = cells.stirred[:] = 0
        cells.alarm[:] = cells.row_alarm[:] = 0
        self._stage = 0
        self._sweep(1, False)

    def _start(self, x0: ArrayLike) -> Floats:
        tiling, swing = self.tiling, self.network.swing
        try:
            x = np.broadcast_to(x0, (tiling.count, tiling.height, tiling.width)).astype(self.dtype)
        except ValueError:
            raise InputError(
                f"the state has shape {np.shape(x0)} but the network {self.network.bias.shape}"
            ) from None
        if not (
            np.isfinite(x).all() and np.isfinite(self.network.bias).all() and self._norm < 1e30
        ):
            raise InputError("the state, the weights and the bias must be finite numbers")
        return x if swing == math.inf else np.clip(x, -swing, swing, out=x)

    def _field(self, values: Any, empty: float = 0.0) -> Floats:
        values = of_cells(values)
        if values.min() == values.max():
            return np.full(CELLS, values.flat[0], self.dtype)
        packed = self.tiling.pack(values, self.dtype)
        if empty:
            packed[packed == 0] = empty
        return packed

    def _pack(self, x: Floats, prompt: Taps, late: Taps) -> kernel.Cells:
        network, tiling, dtype = self.network, self.tiling, self.dtype
        sheets, rows, columns = tiling.tile_shape

        def compressed(y: Any) -> Any:
            k = float(network.compression)
            return y * (1 - k * y * y) / (1 - k) if k else y

        boundary = network.boundary
        signals = aligned((4 if late else 2, *tiling.plane_shape), dtype)
        outside = boundary if isinstance(boundary, str) else compressed(boundary)
        tiling.paint(signals[0], compressed(output_of(network, x)), outside)
        signals[1:] = signals[0]

        def place(offset: Offset) -> int:
            return offset[0] * tiling.pitch + offset[1] * tiling.lanes

        offsets = [*map(place, prompt), *(place(at) + 2 * signals[0].size for at in late)]
        level: Any = network.level
        segments: Any = []
        if network.knots is not None:
            knot_x, knot_y = network.knots.T
            pieces = np.stack([knot_x[:-1], knot_x[1:], np.diff(knot_y) / np.diff(knot_x)], axis=1)
            level, segments = (knot_x[-1] - knot_x[0]) / 2, np.append(knot_y[0], pieces)

        # The kernel wakes only the next tile, and none across a periodic edge.
        sleepless = np.full((rows, columns), tiling.margin > WIDTH)
        if boundary == "periodic":
            sleepless[:1] = sleepless[-2:] = sleepless[:, :1] = sleepless[:, -2:] = True
        ghosts, copies = tiling.ghosts(boundary)
        existing = tiling.words(np.ones((1, columns), bool))
        free = True if network.frozen is None else ~of_cells(network.frozen).astype(bool)
        return kernel.Cells(
            state=tiling.pack(x, dtype),
            target=aligned((sheets * rows * columns * CELLS,), dtype),
            stamp=np.zeros(sheets * rows * columns, np.int64),
            bias=tiling.pack(network.bias, dtype),
            weights=self._weights([*prompt.values(), *late.values()]),
            rate=np.zeros(0, dtype),
            level=self._field(level),
            drift=self._field(network.drift),
            free=bits(tiling.pack(free, bool)),
            signals=signals.ravel(),
            offsets=np.array(offsets, np.int64),
            ghosts=ghosts,
            copies=copies,
            segments=np.array(segments, dtype),
            stirred=np.zeros(2 * sheets * (rows + 2) * 3 * len(existing), np.uint64),
            columns=existing,
            sleepless=tiling.words(sleepless),
            alarm=np.zeros(sheets * rows * columns, np.int64),
            row_alarm=np.zeros(sheets * rows, np.int64),
            restless=np.zeros(sheets * rows, np.uint64),
            arrival=aligned((sheets * rows * CELLS,), dtype),
        )

    def _weights(self, weights: list[Any]) -> Floats:
        tiling = self.tiling
        if all(math.prod(np.shape(weight)[-2:]) == 1 for weight in weights):
            lanes = np.zeros((len(weights), tiling.sheets * WIDTH), self.dtype)
            for tap, weight in enumerate(weights):
                lanes[tap, : tiling.count * WIDTH // tiling.lanes] = np.ravel(weight)
            packed = aligned((tiling.sheets, len(weights), WIDTH), self.dtype)
            packed[:] = lanes.reshape(len(weights), tiling.sheets, WIDTH).swapaxes(0, 1)
        else:
            packed = aligned((*tiling.tile_shape, len(weights), CELLS), self.dtype)
            for tap, weight in enumerate(weights):
                tiling.pack_into(packed[..., tap, :], weight)
        return packed.ravel()

    def _describe(self, taps: Taps, lags: bool, weights: int) -> kernel.Law:
        network, tiling = self.network, self.tiling
        row, column = np.divmod(np.arange(CELLS), WIDTH)
        down, right = np.array([CENTRE, *taps]).T
        slope = float(network.slope) or _SIGN_SLOPE
        k = float(network.compression)
        return kernel.Law(
            sheets=tiling.sheets,
            rows=tiling.rows,
            columns=tiling.columns,
            pitch=tiling.pitch,
            corner=tiling.radius * tiling.pitch + tiling.margin,
            sheet_size=math.prod(tiling.plane_shape[1:]),
            north=bits(row < down.max())[0],
            south=bits(row >= HEIGHT + down.min())[0],
            west=bits(column < right.max() * tiling.lanes)[0],
            east=bits(column >= WIDTH + right.min() * tiling.lanes)[0],
            shared=weights == tiling.sheets * len(self.cells.offsets) * WIDTH,
            euler=network.discrete is not None,
            drifts=bool(np.any(network.drift)),
            origin=0.0,
            step=0.0,
            middle=0.0 if network.knots is None else float(network.knots[[0, -1], 0].mean()),
            slope=slope,
            # Rounded up, so that a state on the edge gives a saturated output.
            gain=1.0 if slope == 1 else (1 + 2 * float(np.finfo(self.dtype).eps)) / slope,
            linear=1 / (1 - k),
            cubic=-k / (1 - k),
            swing=float(network.swing),
            tie=TIE * self._norm,
            rest=0.0,
            lag_decay=0.0,
            lag_ramp=float(lags),
        )


def _split(taps: Taps, network: Network | NetworkBatch) -> tuple[Taps, Taps]:
    """The weights of the connections that are prompt, and of those that lag."""
    if not network.lag or network.lagged is None:
        return taps, {}
    lagged = {at: mask for at, mask in taps_of(network.lagged).items() if at in taps}
    prompt = {at: weight * ~lagged[at] if at in lagged else weight for at, weight in taps.items()}
    return prompt, {at: taps[at] * mask for at, mask in lagged.items()}
