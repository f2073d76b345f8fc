"""The equilibrium of diffusion, which takes of the order of (side)² τ to reach by integration."""

import numpy as np

from cennkit.model.boundary import pad
from cennkit.model.image import Floats
from cennkit.solver.network import REST, Network, feedback_taps
from cennkit.solver.taps import CENTRE, correlate, radius_of

_MAX_CELLS = 1 << 20
"""The sparse factors of an array of this size take about 2 GB."""

_SLOW = 0.05
"""Where each cell leaks more than this in a τ, integration is quicker."""

_LEAP = 1e8


def diffusion_equilibrium(network: Network, x0: Floats) -> Floats | None:
    """The final state of a slow diffusion; None for any other network.

    With no negative weight between cells, and a bias that takes no cell out of the linear range
    even when all its neighbours are at that range's end, the network is linear for all time and
    its distance from equilibrium never grows.
    """
    taps = feedback_taps(network)
    links = {at: weight for at, weight in taps.items() if at != CENTRE}
    if not (links and network.plain) or network.discrete is not None:
        return None
    leak = network.slope - sum(taps.values())
    if not -REST <= np.min(leak) < _SLOW or any(np.min(weight) < 0 for weight in links.values()):
        return None
    shape = network.bias.shape
    x0 = np.broadcast_to(x0, shape)
    if np.abs(x0).max() > network.slope or (np.abs(network.bias) > leak + REST).any():
        return None
    if _conserves_mean(network, leak):
        return np.full(shape, np.mean(x0, dtype=np.float64))
    return _solve(network, x0) if x0.size <= _MAX_CELLS else None


def _conserves_mean(network: Network, leak: Floats) -> bool:
    """Whether the cells are alike and lose nothing, and all are joined by symmetric links."""
    feedback, boundary = network.feedback, network.boundary
    if feedback.ndim > 2 or np.ndim(network.tau) or network.frozen is not None or leak > REST:
        return False
    taps = feedback_taps(network)
    mirrored = (feedback == feedback[::-1]).all() and (feedback == feedback[:, ::-1]).all()
    joined = (0, 1) in taps and (1, 0) in taps
    return bool(mirrored and joined) and (
        boundary == "periodic" or (boundary == "zero-flux" and radius_of(taps) == 1)
    )


def _solve(network: Network, x0: Floats) -> Floats | None:
    """Leap ahead by implicit Euler steps, which also keep whatever the network conserves."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    taps, (rows, columns), count = feedback_taps(network), x0.shape, x0.size
    radius, boundary = radius_of(taps), network.boundary
    cell = np.arange(count).reshape(x0.shape)
    framed = pad(cell, radius, boundary if isinstance(boundary, str) else -1)
    jacobian = -sparse.eye_array(count, format="csr")
    for (row, column), weight in taps.items():
        source = framed[radius + row :, radius + column :][:rows, :columns]
        inside = source >= 0
        gain = np.broadcast_to(weight / network.slope, x0.shape)[inside]
        jacobian += sparse.csr_array((gain, (cell[inside], source[inside])), (count, count))
    free = True if network.frozen is None else ~network.frozen
    leap = np.broadcast_to(_LEAP * free / np.asarray(network.tau), x0.shape).ravel()
    constant = correlate(taps, np.zeros(x0.shape), boundary, network.bias).ravel()
    system = sparse.eye_array(count) - sparse.diags_array(leap) @ jacobian
    factors = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
    x = x0.astype(np.float64).ravel()
    for _ in range(20):
        x, before = factors.solve(x + leap * constant), x
        if np.abs(x - before).max() < 1e-6:
            return np.clip(x, -network.slope, network.slope).reshape(x0.shape)
    return None
