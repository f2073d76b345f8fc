"""The final output alone, by the fastest method that is proved to give it."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cennkit.model.image import Floats
from cennkit.solver.certificate import certify
from cennkit.solver.grid import Grid
from cennkit.solver.linear import diffusion_equilibrium
from cennkit.solver.network import Network, output_of
from cennkit.solver.settling import settle, unstable
from cennkit.solver.uncoupled import closed_form


def final_output(network: Network, x0: ArrayLike, *, dtype: DTypeLike = np.float32) -> Floats:
    """The output at which `network` settles from `x0`. Raises `NotSettled` if there is none."""
    return solve(network, x0, dtype=dtype)[0]


def solve(network: Network, x0: ArrayLike, *, dtype: DTypeLike = np.float32) -> tuple[Floats, str]:
    """The final output, and the name of the method that gave it."""
    x0 = np.broadcast_to(x0, network.bias.shape)
    if (output := closed_form(network, x0)) is not None:
        if np.isnan(output).any():
            raise unstable(np.isnan(output))
        return output.astype(dtype, copy=False), "closed form"
    if (state := diffusion_equilibrium(network, x0)) is not None:
        return output_of(network, state).astype(dtype, copy=False), "linear equilibrium"
    if (output := certify(network, x0)) is not None:
        return output.astype(dtype, copy=False), "certificate"
    grid = Grid(network, x0, None, dtype)
    grid, _ = settle(grid, x0, None, refine=network.discrete is None, timed=False)
    return grid.outputs()[0].astype(dtype, copy=False), "integration"
