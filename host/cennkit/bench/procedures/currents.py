"""A cell's offsets, gains and level, from where its state settles.

The cell's own resistor turns currents into the state, so x is their sum. Each group is measured
alone, with groups already measured as a counterweight wherever x would leave the swing.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from cennkit.bench.procedures.probe import Cell
from cennkit.bench.procedures.stimulus import (
    BIAS,
    CONSTANT,
    SELF,
    Group,
    all_off,
    group_name,
    groups_of,
    holding,
    listeners,
    lone_codes,
    strength,
)
from cennkit.gmc.board import BoardDriver
from cennkit.gmc.chip import Chip, Codes
from cennkit.gmc.profile import DieProfile, Measured
from cennkit.model.image import Mask

DEAD = 0.1
"""A gain below this is stored as 0."""

_USABLE_SWING = 0.9
_SATURATED = 1.15
"""A state beyond any level."""
_LINEAR_STATES = (0.35, 0.7)
_BEST_FEEDBACK = -2


class ReadStates(Protocol):
    def __call__(
        self,
        name: tuple[str, str],
        cells: Mask,
        codes: Codes,
        u: int,
        x0: ArrayLike,
        *,
        sample: int | None = None,
        gain: Callable[[Cell, float], float] | None = None,
    ) -> Measured:
        """The settled state of `cells`, in units, and NaN for the rest.

        `name` is the measurement and its group. `gain` says what a cell's state means.
        """


def readings_needed(chip: Chip) -> int:
    """For each cell."""
    return 2 + len(groups_of(chip)) + len(_LINEAR_STATES)


def measure_cells(board: BoardDriver, read: ReadStates, profile: DieProfile) -> None:
    """Fill in all of `profile` but τ. What cannot be measured stays NaN."""
    chip = board.chip
    _offsets(board, read, profile)
    for group in sorted(groups_of(chip), key=lambda g: (g[0] not in CONSTANT, strength(chip, g))):
        for cells in listeners(board.cells, group[0]):
            _gain(board, read, profile, group, cells)
    _levels(board, read, profile)


def _in_swing(chip: Chip, state: Measured) -> Measured:
    return np.where(np.abs(state) < _USABLE_SWING * chip.analog.swing, state, np.nan)


def _offsets(board: BoardDriver, read: ReadStates, profile: DieProfile) -> None:
    chip, everywhere, off = board.chip, np.ones(board.cells, bool), all_off(board)
    barely = _in_swing(chip, read(("raw-offset", ""), everywhere, off, 0, 0, sample=1))
    profile.offset[:] = _in_swing(chip, read(("offset", ""), everywhere, off, 0, 0))
    # The shortest sample phase is one cycle, which has already cancelled a little.
    left = math.exp(-1 / (board.clock_hz * chip.analog.acquire_seconds))
    if left > 0.5:
        profile.raw_offset[:] = profile.offset + (barely - profile.offset) / left


def _gain(
    board: BoardDriver, read: ReadStates, profile: DieProfile, group: Group, cells: Mask
) -> None:
    chip, (weight, index) = board.chip, group
    sign, code = next(iter(lone_codes(chip.sources[weight], index).items()))

    def nominal(u: int) -> float:
        return sign * strength(chip, group) * (1 if weight in (SELF, BIAS) else u)

    # Self-feedback gives its full current only while the cell itself is saturated.
    swing = chip.analog.swing
    aim, slack = (1 + 0.4 * (swing - 1), 0.25) if weight == SELF else (0, swing / 2)
    u, codes, rest = _counterweight(board, profile, lambda u: aim - nominal(u), slack, weight)
    codes[..., weight] = code
    codes[~cells] = holding(chip)
    x0 = np.where(cells, int(weight == SELF), u)

    def gain(cell: Cell, state: float) -> float:
        found = float(state - rest[cell]) / nominal(u)
        unsaturated = weight == SELF and state < _SATURATED and abs(found) >= DEAD
        return math.nan if unsaturated or abs(state) >= _USABLE_SWING * swing else found

    states = read(("gain", group_name(group)), cells, codes, u, x0, gain=gain)
    for row, col in np.argwhere(cells).tolist():
        found = gain((row, col), states[row, col])
        profile.gains[weight][row, col, index] = 0 if found < DEAD else found


def _currents(profile: DieProfile, weight: int) -> Measured:
    """For each cell and code of a source, its measured current; NaN if a group of it is unknown."""
    strengths = profile.chip.sources[weight].strengths
    terms = np.where(strengths, profile.gains[weight][..., None, :] * strengths, 0)
    return np.asarray(terms.sum(axis=-1))


def _counterweight(
    board: BoardDriver,
    profile: DieProfile,
    wanted: Callable[[int], ArrayLike],
    slack: float,
    spared: int,
) -> tuple[int, Codes, Measured]:
    """An input level u, and codes whose current with the offset is within `slack` of `wanted(u)`.

    Returns that current too, which is as near as the measured groups allow.
    """
    plans = []
    for u in (1, -1):
        codes, current = all_off(board), profile.offset.copy()
        for weight in CONSTANT:
            lack = np.asarray(wanted(u)) - current
            if weight != spared and (short := np.abs(lack) > slack).any():
                choices = _currents(profile, weight)[short] * (1 if weight == BIAS else u)
                best = np.nanargmin(np.abs(choices - lack[short][:, None]), axis=-1)
                codes[short, weight] = best
                current[short] += choices[np.arange(len(best)), best]
        beyond = np.nansum(np.maximum(np.abs(np.asarray(wanted(u)) - current) - 2 * slack, 0))
        plans.append((float(beyond), u, codes, current))
    return min(plans, key=lambda plan: plan[0])[1:]


def _levels(board: BoardDriver, read: ReadStates, profile: DieProfile) -> None:
    """Below the level, self-feedback gives a·x − b·x³. At the level, that is its full current."""
    currents = _currents(profile, SELF)
    stable = (currents < 0.9) & (np.abs(currents) > DEAD)
    chosen = np.where(stable, np.abs(currents - _BEST_FEEDBACK), np.inf).argmin(axis=-1)
    cells = np.asarray(stable.any(axis=-1))
    full = np.take_along_axis(currents, chosen[..., None], axis=-1)[..., 0]

    def settle(aim: float) -> tuple[Measured, Measured]:
        u, codes, rest = _counterweight(board, profile, lambda u: aim * (1 - full), 0.1, SELF)
        codes[..., SELF] = chosen
        state = read((f"linear-{aim}", ""), cells, codes, u, 0)
        return state, (state - rest) / state

    with np.errstate(all="ignore"):
        (low, low_slope), (high, high_slope) = map(settle, _LINEAR_STATES)
        b = (low_slope - high_slope) / (high**2 - low**2)
        a = low_slope + b * low**2
        level = np.ones(board.cells)
        for _ in range(20):
            level -= (a * level - b * level**3 - full) / (a - 3 * b * level**2)
        solved = np.abs(a * level - b * level**3 - full) < 1e-6
        usable = solved & (low > 0.1) & (high > low + 0.1) & (level > 1.05 * high)
    profile.level[:] = np.where(usable, level, np.nan)
