"""The network with no errors at all: what every other backend is held to."""

import math
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cennkit.model.backend import Backend, Job, Result
from cennkit.model.errors import InputError
from cennkit.model.image import Floats, check_image
from cennkit.model.state import StateLike, parse_state
from cennkit.model.template import Template
from cennkit.solver.network import Network, check_cell

if TYPE_CHECKING:
    from cennkit.solver.stepper import Stepper


class OutputFunction(Protocol):
    @property
    def knots(self) -> ArrayLike:
        """(x, y) pairs, joined by straight lines and held constant beyond the ends."""


class Ideal(Backend):
    """Runs templates on perfect cells.

    `slope` is the state c at which the output saturates, and `output_function` replaces that
    output altogether. `discrete` is the step h of the (δ, c) network, and `swing` limits the state.
    """

    def __init__(
        self,
        *,
        slope: float = 1.0,
        discrete: float | None = None,
        swing: float = math.inf,
        dtype: DTypeLike = np.float32,
        output_function: OutputFunction | None = None,
    ) -> None:
        knots = None if output_function is None else np.array(output_function.knots, np.float64)
        check_cell(slope, swing, discrete, knots)
        if dtype not in (np.float32, np.float64, float, "float32", "float64"):
            raise InputError(f"dtype is {dtype!r}; give float32 or float64")
        self.dtype = np.dtype(dtype)
        self._cell: dict[str, Any] = {
            "slope": slope,
            "discrete": discrete,
            "swing": swing,
            "knots": knots,
        }

    def run(
        self,
        job: Job,
        image: ArrayLike,
        *,
        state: StateLike = None,
        transient: bool = False,
        time: float | None = None,
    ) -> Result:
        """The final output of `job`, by the fastest method that is provably right.

        `transient` integrates in any case, and measures the settling time. `time` stops at that
        time, in τ, whether or not the output is final.
        """
        if not isinstance(job, Template):
            if transient or time is not None:
                raise InputError(
                    f"{job.name or 'this job'} is not a single template, so it has no transient; "
                    "run it without --transient and --time"
                )
            return job.run_ideal(self, image, state)
        settling_time, method = None, "integration"
        if time is not None:
            if not 0 <= time < math.inf:
                raise InputError(f"the time is {time:g}; give a finite time of 0 τ or more")
            from cennkit.solver.stepper import output_at

            output = output_at(*self._network(job, image, state), time, self.dtype)
        elif transient:
            stepper = self.start(job, image, state=state)
            settling_time = stepper.settle()
            output = stepper.output
        elif (found := self._look_up(job, image, state)) is not None:
            output, method = found, "closed form"
        else:
            from cennkit.solver.final import solve

            output, method = solve(*self._network(job, image, state), dtype=self.dtype)
        return Result(output, settling_time, {"method": method}, job.notes)

    def start(self, template: Template, image: ArrayLike, *, state: StateLike = None) -> "Stepper":
        """The network at time 0, to be stepped and watched."""
        from cennkit.solver.stepper import Stepper

        return Stepper(*self._network(template, image, state), dtype=self.dtype)

    def _network(
        self, template: Template, image: ArrayLike, state: StateLike
    ) -> tuple[Network, Floats]:
        u, x0 = template.prepare(image, state)
        return Network.of(template, u, **self._cell), x0

    def _look_up(self, template: Template, image: ArrayLike, state: StateLike) -> Floats | None:
        """The output of an uncoupled 3 × 3 template on a binary image, from its truth table."""
        from cennkit.solver.uncoupled import NEIGHBOURHOODS, closed_form, look_up

        pixels, boundary = check_image(image), template.boundary
        start = template.state if state is None else parse_state(state)
        if (
            template.size
            or template.coupled
            or template.radius > 1
            or not (template.binary or pixels.dtype == bool)
            or boundary not in (-1, 1, "zero-flux", "periodic")
            or isinstance(start, np.ndarray)
            or start == "image"
        ):
            return None
        bias = NEIGHBOURHOODS @ template.B.ravel() + template.z
        x0 = NEIGHBOURHOODS[:, 4] if start == "input" else start
        table = closed_form(Network(template.A, bias[None], **self._cell), x0)
        if table is None or np.isnan(table).any():
            return None
        black = pixels if pixels.dtype == bool else pixels > 0
        outside = boundary if isinstance(boundary, str) else boundary > 0
        return look_up(table[0].astype(self.dtype), black, outside)
