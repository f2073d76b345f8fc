"""A job as the driver would run it on a die, for tools that work without pins or a link."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cennkit.gmc.board import BoardDriver
from cennkit.gmc.chip import Chip
from cennkit.gmc.compiler.front import compile_for_run
from cennkit.gmc.compiler.target import Target
from cennkit.gmc.controller import Timing
from cennkit.gmc.execute import Load, cells_needed, execute
from cennkit.gmc.pins import Bits, Chain
from cennkit.gmc.program import Program
from cennkit.gmc.repair import avoid_dead_groups
from cennkit.model.backend import Job
from cennkit.model.errors import InputError, NotSettled
from cennkit.model.image import Floats, Mask
from cennkit.model.size import Size
from cennkit.model.state import StateLike
from cennkit_emulator.gmc.die import Die, make_die


@dataclass(frozen=True, eq=False)
class Plan:
    die: Die
    chips: Size
    program: Program
    u: Floats
    x0: Floats

    @classmethod
    def of(
        cls,
        job: Job,
        image: ArrayLike,
        *,
        state: StateLike = None,
        chips: Size | tuple[int, int] | str | None = None,
        exact: bool = False,
        min_robustness: Fraction | float | str | None = None,
        **die_options: Any,
    ) -> Self:
        """Takes the options of `connect("gmc")` and of its `run`."""
        if isinstance(job, Program):
            die_options.setdefault("chip", job.chip)
        die = make_die(**die_options)
        if die.faults_of("chain-break"):
            raise InputError(
                "no codes can pass a broken chain; plant that fault in `run` or `serve`"
            )
        program, u, x0 = compile_for_run(
            job, image, state, die.chip, exact=exact, min_robustness=min_robustness
        )
        needed = cells_needed(program, u.shape)
        board = die.chip.chips_for(needed) if chips is None else Size.parse(chips)
        die.check_board(board)
        if die.profile:
            used = Size(*map(min, die.chip.cells_on(board), needed))
            least = Target.of(die.chip, min_robustness).least
            program = avoid_dead_groups(program, die.profile, least, within=used)
        return cls(die, board, program, u, x0)

    @property
    def cells(self) -> Size:
        return self.die.chip.cells_on(self.chips)

    def execute(self, run: Callable[[Load], Mask]) -> Floats:
        return execute(self.program, self.u, self.x0, self.cells, run)


def attempts(chip: Chip, load: Load) -> list[list[Timing]]:
    """The driver's ever longer attempts at a load. It accepts the first whose runs all hold still.

    They are found by letting the driver rehearse, so that its policy lives in one place.
    """
    cells = np.zeros(chip.cells, np.int8)
    blank = replace(load, weights=chip.reset_codes[:-2], u=cells, x0=cells, active=np.s_[:, :])

    def rehearse(*, settles: bool) -> list[Timing]:
        board = _Rehearsal(settles)
        with suppress(NotSettled):
            BoardDriver(chip, board, Size(1, 1)).run_until_settled(blank)
        return board.runs

    gaps = [timing.gap for timing in rehearse(settles=True)]
    return [[replace(timing, gap=gap) for gap in gaps] for timing in rehearse(settles=False)]


class _Rehearsal:
    """A controller that only notes the runs it is asked for."""

    def __init__(self, settles: bool) -> None:
        self.runs: list[Timing] = []
        self._settles = settles

    def run(self, timing: Timing) -> None:
        self.runs.append(timing)

    def read(self, cells: int) -> tuple[Bits, Bits]:
        return np.ones(cells, np.uint8), np.full(cells, self._settles, np.uint8)

    def reset(self) -> None: ...
    def shift(self, chain: Chain, bits: Bits) -> None: ...
    def latch(self, chain: Chain) -> None: ...
    def set_boundary(self, level: int) -> None: ...
    def close(self) -> None: ...
