"""A network or a batch, translated into the kernel's arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cennkit.model.errors import InputError
from cennkit.model.image import Floats
from cennkit.model.template import TIE
from cennkit.solver.layout import Cells, Law
from cennkit.solver.network import Network, NetworkBatch, of_cells
from cennkit.solver.simd import CELLS, HEIGHT, WIDTH
from cennkit.solver.taps import CENTRE, Offset, Taps, radius_of, taps_of
from cennkit.solver.tiling import Tiling, aligned, bits

_SIGN_SLOPE = 1e-20
"""Stands for slope 0."""


def pack(
    network: Network | NetworkBatch, taps: Taps, norm: float, x0: ArrayLike, dtype: np.dtype[Any]
) -> tuple[Tiling, Cells, Law]:
    """All that the kernel needs, except for what depends on the step."""
    count, height, width = (1, *network.bias.shape)[-3:]
    lanes = 1 if isinstance(network, Network) else WIDTH
    tiling = Tiling(count, height, width, lanes, radius_of(taps))
    sheets, rows, columns = tiling.sheets, tiling.rows, tiling.columns
    tiles, swing, boundary = math.prod(tiling.tile_shape), float(network.swing), network.boundary
    x = _start(network, x0, (count, height, width), dtype)

    # A signal is y·unit, so that the kernel need not divide by the slope.
    unit, middle, bias = float(network.slope) or _SIGN_SLOPE, 0.0, network.bias
    if network.knots is None:
        edge: Any = np.minimum(of_cells(network.level) * unit, swing).astype(dtype)
        signal, segments = np.clip(x, -edge, edge), np.zeros(0)
    else:
        knot_x = np.unique(np.clip(network.knots[:, 0], -swing, swing))
        knot_y = np.interp(knot_x, *network.knots.T)
        middle, edge = float(knot_x[0] + knot_x[-1]) / 2, (knot_x[-1] - knot_x[0]) / 2
        pieces = [knot_x[:-1] - middle, knot_x[1:] - middle, np.diff(knot_y) / np.diff(knot_x)]
        signal, segments = np.interp(x, knot_x, knot_y), np.append(knot_y[0], np.transpose(pieces))
        x, bias = x - middle, bias - middle
    cubic = -float(network.compression) / unit**2

    def compressed(s: Any) -> Any:
        return s * (1 + cubic * s * s) if cubic else s

    prompt, late = _split(taps, network)
    signals = aligned((4 if late else 2, *tiling.plane_shape), dtype)
    outside = boundary if isinstance(boundary, str) else compressed(boundary * unit)
    tiling.paint(signals[0], compressed(signal), outside)
    signals[1:] = signals[0]

    def place(offset: Offset) -> int:
        return offset[0] * tiling.pitch + offset[1] * lanes

    shared = all(math.prod(np.shape(weight)[-2:]) == 1 for weight in prompt.values()) and not late
    square = shared and lanes == tiling.radius == 1 and len(taps) > 4
    if square:
        prompt = {(row, column): 0.0 for row in (-1, 0, 1) for column in (-1, 0, 1)} | prompt
    # One order of summation on every path, so that they all round alike.
    prompt = dict(sorted(prompt.items(), key=lambda tap: tap[0][::-1]))
    offsets = [*map(place, prompt), *(place(at) + 2 * signals[0].size for at in late)]
    weights = [*prompt.values(), *late.values()]

    # The kernel wakes only the next tile, and none across a periodic edge.
    sleepless = np.full((rows, columns), tiling.margin > WIDTH)
    if boundary == "periodic":
        sleepless[:1] = sleepless[-2:] = sleepless[:, :1] = sleepless[:, -2:] = True
    ghosts, copies = tiling.ghosts(boundary)
    if late:
        ghosts, copies = (
            2 * ghosts,
            np.hstack([copies, copies + 2 * signals[0].size]).reshape(-1, 2),
        )
    existing = tiling.words(np.ones((1, columns), bool))
    free = True if network.frozen is None else ~of_cells(network.frozen).astype(bool)
    cells = Cells(
        state=tiling.pack(x, dtype),
        target=aligned((tiles * CELLS,), dtype),
        stamp=np.zeros(tiles, np.int64),
        bias=tiling.pack(bias, dtype),
        weights=_weights(tiling, weights, 1 / (unit * (1 - network.compression)), shared, dtype),
        rate=np.zeros(0, dtype),
        edge=tiling.field(edge, dtype),
        drift=tiling.field(of_cells(network.drift), dtype),
        free=bits(tiling.pack(free, bool)),
        signals=signals.ravel(),
        offsets=np.array(offsets, np.int64),
        ghosts=ghosts,
        copies=copies,
        segments=segments.astype(dtype),
        stirred=np.zeros(2 * sheets * (rows + 2) * 3 * len(existing), np.uint64),
        columns=existing,
        sleepless=tiling.words(sleepless),
        alarm=np.zeros(tiles, np.int64),
        row_alarm=np.zeros(sheets * rows, np.int64),
        restless=np.zeros(sheets * rows, np.uint64),
        arrival=aligned((sheets * rows * CELLS,), dtype),
    )
    if not (math.isfinite(norm) and np.isfinite(cells.bias).all() and np.isfinite(x).all()):
        raise InputError("the state, the weights and the bias must be finite numbers")
    row, column = np.divmod(np.arange(CELLS), WIDTH)
    down, right = np.array([CENTRE, *taps]).T
    law = Law(
        sheets=sheets,
        rows=rows,
        columns=columns,
        stride=tiling.stride,
        pitch=tiling.pitch,
        corner=tiling.radius * tiling.pitch + tiling.margin,
        sheet_size=math.prod(tiling.plane_shape[1:]),
        north=bits(row < down.max())[0],
        south=bits(row >= HEIGHT + down.min())[0],
        west=bits(column < right.max() * lanes)[0],
        east=bits(column >= WIDTH + right.min() * lanes)[0],
        shared=shared,
        square=square,
        linear=False,
        euler=network.discrete is not None,
        drifts=bool(np.any(network.drift)),
        origin=0.0,
        step=0.0,
        middle=middle,
        cubic=cubic,
        floor=-swing - middle,
        ceiling=swing - middle,
        tie=TIE * norm,
        rest=0.0,
        lag_decay=0.0,
        lag_ramp=float(bool(late)),
    )
    return tiling, cells, law


def _start(
    network: Network | NetworkBatch, x0: ArrayLike, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Floats:
    try:
        x = np.broadcast_to(np.asarray(x0, dtype), shape)
    except ValueError:
        raise InputError(
            f"the state has shape {np.shape(x0)} but the network {network.bias.shape}"
        ) from None
    swing = float(network.swing)
    return x if swing == math.inf else np.clip(x, -swing, swing)


def _split(taps: Taps, network: Network | NetworkBatch) -> tuple[Taps, Taps]:
    """The weights of the connections that are prompt, and of those that lag."""
    if not network.lag or network.lagged is None:
        return taps, {}
    lagged = {at: mask for at, mask in taps_of(network.lagged).items() if at in taps}
    prompt = {at: weight * ~lagged[at] if at in lagged else weight for at, weight in taps.items()}
    return prompt, {at: taps[at] * mask for at, mask in lagged.items()}


def _weights(
    tiling: Tiling, weights: list[Any], scale: float, shared: bool, dtype: np.dtype[Any]
) -> Floats:
    if shared:
        lanes = np.zeros((len(weights), tiling.sheets * WIDTH))
        for tap, weight in enumerate(weights):
            lanes[tap, : tiling.count * WIDTH // tiling.lanes] = np.ravel(weight)
        packed = aligned((tiling.sheets, len(weights), WIDTH), dtype)
        packed[:] = lanes.reshape(len(weights), tiling.sheets, WIDTH).swapaxes(0, 1)
    else:
        packed = aligned((*tiling.tile_shape, len(weights), CELLS), dtype)
        for tap, weight in enumerate(weights):
            tiling.pack_into(packed[..., tap, :], weight)
    if scale != 1:
        packed *= scale
    return packed.ravel()
