"""What the kernel works on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cennkit.model.image import Floats

Integers = NDArray[np.int64]
Bits = NDArray[np.uint64]


class Cells(NamedTuple):
    """Flat arrays, tile after tile. One that is a single tile long holds for all tiles."""

    state: Floats
    """x less `Law.middle`, as it was at the step in `stamp`."""
    target: Floats
    """w, at that same step; x itself for a cell that does not move."""
    stamp: Integers
    bias: Floats
    weights: Floats
    """By tile and tap; or, if `Law.shared`, one row of a tile by sheet and tap."""
    rate: Floats
    """h/τ."""
    edge: Floats
    """The output is constant beyond ±edge."""
    drift: Floats
    free: Bits
    """For each tile, the cells that exist and are not frozen."""
    signals: Floats
    """Planes of s·(1 + cubic·s²) for s = clip(x, ±edge), which the weights scale to g(y); with
    their boundary, row by row: two, and then two lagged ones if needed."""
    offsets: Integers
    """Where in the planes each tap looks."""
    ghosts: Integers
    """For each tile of a sheet, where its entries in `copies` begin."""
    copies: Integers
    """Pairs of places in a plane: a cell, and its image in the boundary."""
    segments: Floats
    """An output function: its first y, and then (first x, last x, gain) for each piece."""
    stirred: Bits
    """By stage parity, row of tiles and word: tiles above, beside and below to be visited next."""
    columns: Bits
    """For each word, the tiles that exist."""
    sleepless: Bits
    """For each row of a sheet and word, the tiles that are always visited."""
    alarm: Integers
    """For each tile, the step at which drift may wake it."""
    row_alarm: Integers
    restless: Bits
    """For each row of tiles, the lanes in which an output was not final at the last whole step."""
    arrival: Floats
    """For each row of tiles and lane, when a cell last entered saturation, in steps."""


class Law(NamedTuple):
    """The numbers that hold for all cells."""

    sheets: int
    """Independent arrays, one after another."""
    rows: int
    """Of tiles, in a sheet."""
    columns: int
    stride: int
    """From a row of tiles to the next."""
    pitch: int
    """From a row of a plane to the next."""
    corner: int
    """Where a sheet's first cell lies in its part of a plane."""
    sheet_size: int
    north: np.uint64
    """The cells of a tile that the tile to the north can see."""
    south: np.uint64
    west: np.uint64
    east: np.uint64
    shared: bool
    square: bool
    """Whether the taps are a shared 3 × 3, column by column."""
    linear: bool
    """Whether no cell can saturate, so that a stage may leave out all that deals with it."""
    euler: bool
    drifts: bool
    origin: float
    """The time of step 0."""
    step: float
    middle: float
    """The middle of an output function's range of states."""
    cubic: float
    floor: float
    """The swing limits."""
    ceiling: float
    tie: float
    rest: float
    lag_decay: float
    """The share of a lagged signal that is left after a step."""
    lag_ramp: float
    """The share of a steady change during a step that it has followed; 0 if nothing lags."""
