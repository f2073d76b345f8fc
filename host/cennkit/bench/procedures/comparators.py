"""Finding dead groups with nothing but the cells' comparators, on all cells at once.

A live group, alone, takes its cell from 0 to either side. Self-feedback cannot do that, and neither
can a bias of one sign. Those show in the time that a weak current takes to pull the cell through 0.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cennkit.bench.procedures.stimulus import (
    BIAS,
    CONSTANT,
    SELF,
    Group,
    all_off,
    holding,
    listeners,
    load,
    lone_codes,
    strength,
)
from cennkit.gmc.board import BoardDriver
from cennkit.gmc.chip import Chip, Codes
from cennkit.model.image import Mask

Numbers = NDArray[np.float64]

_LOOK_AFTER = 1.5
"""In τ. A neighbour that fails to hold its output still drives the cell by then."""
_LONGEST_CROSSING = 12
"""In τ."""
_RESOLUTION = 1.02
_CURRENTS_TRIED = 3
_LOPSIDED = 1.5
"""A ratio of falling and rising times that takes an offset of about half the current."""


def swings_both_ways(chip: Chip, group: Group) -> bool:
    weight, index = group
    return weight != SELF and (weight != BIAS or len(lone_codes(chip.sources[BIAS], index)) == 2)


def swings(board: BoardDriver, group: Group) -> Mask:
    """The cells that this group alone makes black, and then white."""
    weight, index = group
    lone = lone_codes(board.chip.sources[weight], index)
    # Groups take the signs in turn, which tests the sign switch at no cost.
    sign = list(lone)[index % len(lone)]
    works = np.ones(board.cells, bool)
    for listening, level in product(listeners(board.cells, weight), (1, -1)):
        codes = np.where(listening[..., None], all_off(board), holding(board.chip))
        codes[listening, weight] = lone[sign * level if weight == BIAS else sign]
        load(board, codes, level, np.where(listening, 0, level))
        black = board.capture(board.timing(_LOOK_AFTER, 0))[0]
        works &= ~listening | (black == (sign * level > 0))
    return works


class Stopwatch:
    """Times cells from x(0) = ±1 to 0, under one of the weakest groups that `works` in each.

    A cell is compared only with itself, so its τ and its gains need not be known.
    """

    def __init__(self, board: BoardDriver, works: dict[Group, Mask]) -> None:
        self._board = board
        usable = (g for g in works if g[0] in CONSTANT and 1 in self._lone(g))
        self._pulls = {g: works[g] for g in sorted(usable, key=lambda g: strength(board.chip, g))}
        self._timed: dict[tuple[int, int, bool], Numbers] = {}

    def lopsided(self, cells: Mask) -> Mask:
        """Those of `cells` whose offset rivals their weakest working group."""
        times = np.array([self._reference(0, start, False, cells)[2] for start in (1, -1)])
        even = times.max(axis=0) < _LOPSIDED * (times.min(axis=0) + 1)
        return np.asarray(cells & ~even)

    def feels(self, group: Group, cells: Mask) -> tuple[Mask, Mask]:
        """Those of `cells` whose time this group changes, and those where that could be seen."""
        board, weight = self._board, group[0]
        felt, tried = np.zeros((2, *board.cells), bool)
        trials = product(range(_CURRENTS_TRIED), (1, -1), self._lone(group).items())
        for rank, start, (sign, code) in trials:
            if not (cells & ~felt).any():
                break
            codes, pull, cycles = self._reference(rank, start, weight == BIAS, cells & ~felt)
            value = sign * strength(board.chip, group)
            feedback, push = (value, 0.0) if weight == SELF else (0.0, start * value)
            with np.errstate(invalid="ignore"):
                ratio = np.clip(_time(feedback, pull - push) / _time(0, pull), 1 / 4, 4)
                # Look a quarter of the way from the time without the group to that with it.
                later, soonest = ratio > 1, np.minimum(cycles - 1, cycles / _RESOLUTION)
                look = np.where(
                    later, np.ceil(cycles * ratio**0.25), np.floor(soonest * ratio**0.25)
                )
                clear = np.where(later, soonest * ratio**0.75 > look, cycles * ratio**0.75 < look)
            asked = cells & ~felt & clear & np.isfinite(cycles)
            codes[..., weight] = code
            load(board, codes, -start, start)
            felt |= asked & (self._crossed(start, look, asked) != later)
            tried |= asked
        return felt, tried

    def _lone(self, group: Group) -> dict[int, int]:
        return lone_codes(self._board.chip.sources[group[0]], group[1])

    def _reference(
        self, rank: int, start: int, spare_bias: bool, cells: Mask
    ) -> tuple[Codes, Numbers, Numbers]:
        """The codes of each cell's pull of this rank, its current, and its time in cycles."""
        board = self._board
        codes, pull, seen = all_off(board), np.full(board.cells, np.nan), np.zeros(board.cells, int)
        for group, works in self._pulls.items():
            if not (spare_bias and group[0] == BIAS):
                chosen = works & (seen == rank)
                codes[chosen, group[0]] = self._lone(group)[-start if group[0] == BIAS else 1]
                pull[chosen] = strength(board.chip, group)
                seen += works
        cycles = self._timed.setdefault((rank, start, spare_bias), np.full(board.cells, np.nan))
        if (new := cells & np.isnan(cycles) & np.isfinite(pull)).any():
            load(board, codes, -start, start)
            cycles[new] = self._bisect(start, new)[new]
        return codes, pull, cycles

    def _bisect(self, start: int, cells: Mask) -> Numbers:
        """Cycles after which each cell has just crossed; infinite if it never does."""
        late = np.full(cells.shape, float(self._board.timing(_LONGEST_CROSSING, 0).first))
        early, crosses = np.zeros(cells.shape), self._crossed(start, late, cells)
        while (unsure := crosses & (late > np.maximum(early + 1, early * _RESOLUTION))).any():
            middle = (early + late) // 2
            crossed = self._crossed(start, middle, unsure)
            early, late = (
                np.where(unsure & ~crossed, middle, early),
                np.where(crossed, middle, late),
            )
        return np.where(crosses, late, np.inf)

    def _crossed(self, start: int, cycles: Numbers, cells: Mask) -> Mask:
        """Those of `cells` that have crossed, each after its own `cycles`. A run looks twice."""
        board, crossed = self._board, np.zeros(cells.shape, bool)
        times = np.unique(cycles[cells]).astype(int).tolist()
        for first, second in zip(times[::2], [*times[1::2], None], strict=False):
            timing = replace(board.timing(0, 0), first=first, gap=second - first if second else 1)
            for time, black in zip((first, second), board.capture(timing), strict=True):
                crossed |= cells & (cycles == time) & (black != (start > 0))
        return crossed


def _time(feedback: float, pull: Numbers) -> Numbers:
    """In τ, from x = 1 to 0 under dx/dt = (feedback − 1)·x − pull."""
    speed = np.multiply.outer(np.linspace(0, 1, 17), np.full_like(pull, 1 - feedback)) + pull
    return np.asarray((1 / np.maximum(speed, 1e-9)).mean(axis=0))
