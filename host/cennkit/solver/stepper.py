"""A network in motion."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cennkit.model.errors import InputError
from cennkit.model.image import Floats
from cennkit.model.progress import progress
from cennkit.solver.grid import Grid, default_step
from cennkit.solver.linear import decays_smoothly, longest_step
from cennkit.solver.network import Network
from cennkit.solver.settling import settle

MAX_STEPS = 1 << 53

_CHEAP_CELL_STEPS = 1e7


class Stepper:
    """Integrates a network from `x0` by Heun's method, a step at a time.

    `step` is in τ, and by default follows from the weights. The state after n steps is the same
    to the last bit however they are split between calls, and on any number of `threads`.
    """

    def __init__(
        self,
        network: Network,
        x0: ArrayLike,
        *,
        step: float | None = None,
        dtype: DTypeLike = np.float32,
        threads: int | None = None,
    ) -> None:
        self.network = network
        self._grid = Grid(network, x0, step, dtype, threads=threads)
        start = np.asarray(x0)
        self._x0 = np.broadcast_to(
            start.copy() if start.flags.writeable else start, network.bias.shape
        )
        self._dtype = self._grid.dtype
        self._step = self._grid.law.step
        self._own_step = step is None and network.discrete is None
        self._smooth = self._own_step and decays_smoothly(network, self._x0)

    @property
    def step(self) -> float:
        return self._step

    @property
    def time(self) -> float:
        return self._grid.time

    @property
    def state(self) -> Floats:
        """A copy of x."""
        return np.asarray(self._grid.states()[0], self._dtype)

    @property
    def output(self) -> Floats:
        """A copy of y."""
        return np.asarray(self._grid.outputs()[0], self._dtype)

    @property
    def final(self) -> bool:
        """Whether every cell is held in saturation or at rest, so that only drift can change an
        output. It is `settle` that tells a stable rest from an unstable one."""
        return self._grid.at_rest

    def advance(self, steps: int) -> None:
        """Take `steps` whole steps."""
        if not 0 <= steps <= MAX_STEPS:
            raise InputError(f"cannot take {steps} steps; give a number from 0 to 2^53")
        self._grid.retime(self._step)
        self._grid.advance(int(steps))

    def advance_to(self, time: float) -> None:
        """Go on to `time`, in τ, with a shorter last step if need be.

        A discrete-time network stops at its last step that is not later. Unless a step was given,
        a diffusion takes longer ones as its fast modes die away.
        """
        steps = (time - self.time) / self._step
        if not -1e-6 <= steps <= MAX_STEPS:
            raise InputError(
                f"cannot run to {time:g} τ; give a finite time from {self.time:g} τ on"
            )
        with progress("integrating, in τ", time - self.time) as report:
            if self._smooth:
                self._grid.glide(time, self._step, longest_step(self.network), report)
                return
            whole = math.floor(steps + 1e-6)
            self._grid.retime(self._step)
            self._grid.advance(whole, report=report)
        if steps - whole > 1e-6 and self.network.discrete is None:
            self._grid.retime(time - self.time)
            self._grid.advance(1)

    def settle(self, limit: float | None = None) -> float:
        """Run until the output is final, and return the time at which it became so, in τ.

        A grey output has settled once it stays within 10⁻³ of its equilibrium. Raises `NotSettled`
        if the network oscillates, rests on an unstable equilibrium, or has not settled by the time
        `limit`. Unless a step was given, the run is checked against one with another step.
        """
        if limit is not None and not limit >= 0:
            raise InputError(f"the time limit is {limit:g}; give a time of 0 τ or more")
        now, grid, x0, refine = self.time, self._grid, self._x0, self._own_step
        if now and np.any(self.network.drift):
            # Such a network may have settled before, and been woken.
            x0, refine = self.state, False
        elif now:
            grid = Grid(self.network, x0, self._step, self._dtype, threads=grid.threads)
        self._grid, time = settle(grid, x0, limit, refine=refine)
        if self.time < now:
            self.advance_to(now)
        return time


def output_at(network: Network, x0: ArrayLike, time: float, dtype: DTypeLike) -> Floats:
    """The output at `time`, in τ, with a step up to 8 times finer where that costs little."""
    step = default_step(network)
    finer = min(8, _CHEAP_CELL_STEPS * step // (max(network.bias.size, 64) * max(time, step)))
    refined = finer > 1 and network.discrete is None
    stepper = Stepper(network, x0, step=step / finer if refined else None, dtype=dtype)
    stepper.advance_to(time)
    return stepper.output
