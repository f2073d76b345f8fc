"""One cell's state, as the meter or the scope sees it on the probe connector."""

from collections.abc import Callable
from typing import Literal, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from cennkit.bench.bench import Bench
from cennkit.bench.instruments.protocols import Meter, Scope
from cennkit.bench.procedures.stimulus import all_off, holding, load
from cennkit.gmc.board import BoardDriver
from cennkit.gmc.chip import Codes
from cennkit.gmc.controller import BoardRestarted, Probes
from cennkit.model.errors import DeviceError

T = TypeVar("T")
Cell = tuple[int, int]

_ATTEMPTS = 3
_WINDOW = 8
"""In nominal τ."""
_LEAST_SIGNAL = 0.5
"""In units. A saturated cell shows 1 or more."""


def lacking(bench: Bench, role: Literal["meter", "scope"]) -> str | None:
    """Why this instrument cannot see a cell, if it cannot."""
    if not isinstance(bench.controller, Probes):
        return "the controller has no probe"
    return None if getattr(bench, role) else f"the bench has no {role}"


class Probe:
    """For the instruments that the bench is not `lacking`."""

    def __init__(self, bench: Bench, board: BoardDriver) -> None:
        self._board, self._analog = board, board.chip.analog
        self._meter, self._scope = cast(Meter, bench.meter), cast(Scope, bench.scope)

    def volts(
        self, cell: Cell, codes: Codes, u: int, x0: ArrayLike, sample: int | None = None
    ) -> float:
        """Where the cell settles, after `sample` cycles of sampling or else a full phase."""
        return self._watch(cell, codes, u, x0, sample, lambda: None, self._meter.read_volts)

    def check_meter(self) -> float:
        """The volts of a saturated cell. A loose lead must not pass for a dead group."""
        board = self._board
        codes = np.tile(holding(board.chip), (*board.cells, 1))
        for index in range(board.cells.area):
            volts = self.volts(divmod(index, board.cells.cols), codes, 1, 1)
            if volts > _LEAST_SIGNAL * self._analog.unit_volts:
                return volts
        raise DeviceError(
            f"the meter reads {volts:.3g} V where a black cell gives {self._analog.unit_volts:g} V "
            "or more; check its leads on the probe connector, and their polarity"
        )

    def tau_seconds(self, cell: Cell, offset: float = 0.0) -> float | None:
        """From the decay of x(0) with every group off. None if that is no clean exponential."""
        from scipy.optimize import minimize_scalar

        analog = self._analog
        # An offset that is not cancelled can take the state anywhere within the swing.
        span = (
            1.25 * analog.unit_volts * (analog.swing if np.isnan(offset) else max(1, abs(offset)))
        )
        trace = self._watch(
            cell,
            all_off(self._board),
            0,
            -1 if offset > 0 else 1,
            None,
            lambda: self._scope.arm(_WINDOW * analog.tau_seconds, span),
            self._scope.fetch,
        )

        def fit(log_tau: float) -> tuple[float, float]:
            decay = np.exp(-trace.seconds / (analog.tau_seconds * np.exp(log_tau)))
            terms = np.column_stack([decay, np.ones_like(decay)])
            solution = np.linalg.lstsq(terms, trace.volts)[0]
            return float(np.std(terms @ solution - trace.volts)), abs(float(solution[0]))

        reach = np.log(20)
        best = float(minimize_scalar(lambda t: fit(t)[0], bounds=(-reach, reach)).x)
        scatter, height = fit(best)
        clean = height > max(10 * scatter, 0.2 * analog.unit_volts) and abs(best) < 0.99 * reach
        return float(analog.tau_seconds * np.exp(best)) if clean else None

    def _watch(
        self,
        cell: Cell,
        codes: Codes,
        u: int,
        x0: ArrayLike,
        sample: int | None,
        arm: Callable[[], None],
        read: Callable[[], T],
    ) -> T:
        board = self._board
        index, cycles = cell[0] * board.cells.cols + cell[1], sample or board.timing(0, 0).sample
        for _ in range(_ATTEMPTS):
            load(board, codes, u, x0)
            board.write_data(u, x0, u)
            try:
                arm()
                cast(Probes, board.controller).probe(index, cycles)
                reading = read()
                # Ends the free run, and shows that the board was still there while it was read.
                board.controller.set_boundary(u)
                return reading
            except BoardRestarted:
                board.reset()
        raise DeviceError("the board restarts whenever it is probed; check its power")
