"""Locating faulty chains, cells, links and groups from the pins alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cennkit.bench.power import PowerFault
from cennkit.bench.procedures.chains import cells_that_obey, chain_passes_bits, cut_off, state_chain
from cennkit.bench.procedures.comparators import Stopwatch, swings, swings_both_ways
from cennkit.bench.procedures.stimulus import Group, all_off, group_name, groups_of, load
from cennkit.bench.procedures.target import On, opening
from cennkit.gmc.board import BoardDriver
from cennkit.gmc.pins import Chain
from cennkit.model.image import Mask
from cennkit.model.progress import progress
from cennkit.model.template import NEIGHBOURS, WEIGHTS

Cell = tuple[int, int]


@dataclass(frozen=True)
class Finding:
    kind: str
    """One of the kinds that `--fault` plants, or "offset" for a cell whose offset hides groups."""
    row: int | None
    col: int | None
    """Both are None for a fault that cannot be placed."""
    detail: str = ""
    """As `--fault` takes it: a colour, a weight and group, a neighbour or a chain."""

    def __str__(self) -> str:
        cell = "?,?" if self.row is None else f"{self.row},{self.col}"
        return f"{self.kind}:{cell}:{self.detail}".removesuffix(":")


@dataclass(frozen=True)
class SelfTest:
    faults: tuple[Finding, ...]
    unchecked: tuple[str, ...]
    """What could not be tested, and why."""


def selftest(on: On, **options: Any) -> SelfTest:
    """Test every chain, cell, link and group. `options` are those of `connect` for this target."""
    with opening(on, options, virtual=False) as target:
        try:
            board = target.start()
        except PowerFault as fault:
            if not fault.short:
                raise
            unchecked = f"everything else, and which cell is shorted, as {fault}"
            return SelfTest((Finding("supply-short", None, None),), (unchecked,))
        return examine(board)


def examine(board: BoardDriver) -> SelfTest:
    """As `selftest`, on a board that has power."""
    passes = {chain: chain_passes_bits(board, chain) for chain in board.chip.chains}
    obeys = {chain: cells_that_obey(board, chain, whole=bool(passes[chain])) for chain in passes}
    unchecked = []
    if blind := None in passes.values():
        unchecked.append("the chains' length and padding, as the controller has no read-back")
    if faults := list(_breaks(board, passes, obeys)):
        unchecked.append("cells, links and groups, as a broken chain cannot be trusted with codes")
        return SelfTest(tuple(faults), tuple(unchecked))

    groups = groups_of(board.chip)
    works: dict[Group, Mask] = {}
    with progress("groups", len(groups)) as advance:
        for group in groups:
            if swings_both_ways(board.chip, group):
                works[group] = swings(board, group)
                advance(1)

        mute = ~np.asarray(obeys[state_chain(board)])
        faults += _mute_cells(board, mute, works, blind)
        stopwatch = Stopwatch(board, works)
        offset = stopwatch.lopsided(~mute & ~np.all(list(works.values()), axis=0))
        faults += [Finding("offset", *cell) for cell in _cells(offset)]
        sound = ~(mute | offset)
        if not sound.all():
            unchecked.append("the groups and links of the faulty cells, whose comparators mislead")

        for group in groups:
            if group not in works:
                felt, tried = stopwatch.feels(group, sound)
                works[group] = felt | ~tried
                if missed := int((sound & ~tried).sum()):
                    reason = "as its effect is too small to time at this clock"
                    unchecked.append(f"the group {group_name(group)} in {missed} cells, {reason}")
                advance(1)
    board.reset()
    for cell in _cells(sound & ~np.all(list(works.values()), axis=0)):
        faults += _dead_sources(cell, {group: works[group][cell] for group in groups})
    return SelfTest(tuple(faults), tuple(unchecked))


def _cells(mask: Mask) -> list[Cell]:
    return [(row, col) for row, col in np.argwhere(mask).tolist()]


def _breaks(
    board: BoardDriver, passes: dict[Chain, bool | None], obeys: dict[Chain, Mask | None]
) -> Iterator[Finding]:
    main = state_chain(board)
    for chain, obedient in obeys.items():
        deaf = [] if obedient is None else cut_off(board, obedient)
        last = deaf[-1] if deaf else None
        obeys_another = last and any(o is not None and o[last] for o in obeys.values())
        # Other chains are tested with the help of the main one, whose break would show in them.
        placed = last if chain is main or obeys_another else None
        # Without read-back, one cell that obeys nothing may only have a stuck comparator.
        evident = placed and (len(deaf) > 1 or obeys_another)
        if evident if passes[chain] is None else not passes[chain]:
            row, col = placed or (None, None)
            yield Finding("chain-break", row, col, chain.name.lower())


def _mute_cells(
    board: BoardDriver, mute: Mask, works: dict[Group, Mask], blind: bool
) -> Iterator[Finding]:
    """Ask the neighbours why a comparator does not show x(0), and clear them in `works`."""
    load(board, all_off(board), 0, -1)
    black = board.capture(board.timing(0, 0))[0]
    far_end = cut_off(board, ~mute)[:1]
    for cell in _cells(mute):
        output, stored = (_hearers(cell, matrix, mute, works) for matrix in "AB")
        lost_output, lost_input = (
            bool(hearers) and not any(works[group][at] for group, at in hearers)
            for hearers in (output, stored)
        )
        if blind and cell in far_end and (lost_input or (lost_output and not stored)):
            yield Finding("chain-break", *cell, state_chain(board).name.lower())
        elif lost_output:
            yield Finding("supply-short", *cell)
        else:
            yield Finding("stuck-output", *cell, "black" if black[cell] else "white")
        for group, at in output * lost_output + stored * lost_input:
            works[group][at] = True


def _hearers(
    cell: Cell, matrix: str, mute: Mask, works: dict[Group, Mask]
) -> list[tuple[Group, Cell]]:
    """The groups of A or B, in cells that can speak, which this cell drives."""
    found = []
    for group in works:
        down, right = divmod(group[0] % 9, 3)
        at = cell[0] + 1 - down, cell[1] + 1 - right
        inside = all(0 <= place < size for place, size in zip(at, mute.shape, strict=True))
        if WEIGHTS[group[0]][0] == matrix and inside and not mute[at]:
            found.append((group, at))
    return found


def _dead_sources(cell: Cell, works: dict[Group, bool]) -> Iterator[Finding]:
    dead = [group for group, alive in works.items() if not alive]
    for side in NEIGHBOURS:
        wired = [group for group in works if WEIGHTS[group[0]][2:] == side]
        if side != "c" and len(wired) > 1 and set(wired) <= set(dead):
            yield Finding("open-link", *cell, side)
            dead = [group for group in dead if group not in wired]
    for group in dead:
        yield Finding("dead-group", *cell, group_name(group))
