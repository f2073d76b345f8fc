"""A trial of whether a coupled template's result depends on which cell moves first.

It is for templates that the rules alone cannot vouch for, such as the component detector. It is
evidence, not proof: seeded images, first through the cells' logic and then through the solver.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cennkit.design.rules import ANY_STATE, BIAS, CENTRE, CONTROL, FEEDBACK, Pairs, outcome
from cennkit.model.boundary import Boundary, pad
from cennkit.model.errors import NotRealisable
from cennkit.model.image import Floats
from cennkit.model.template import Template, Weights
from cennkit.solver.batch import settle_batch
from cennkit.solver.certificate import certify
from cennkit.solver.network import Network

_SHAPES = {(4, 4): 96, (16, 16): 32}
_CELLS_OF_A_PER_CELL_TRIAL = 20_000
_ROUNDS = 48
_TIME_PER_SIDE = 40.0


@dataclass(frozen=True, eq=False)
class _Cases:
    """Images of one shape, along the first axis."""

    u: Floats
    x0: Floats
    expected: Floats


@dataclass(frozen=True, eq=False)
class Trial:
    boundary: Boundary
    cases: tuple[_Cases, ...]

    @classmethod
    def of(cls, original: Template, start: Pairs) -> Self:
        """Run a 3 × 3 template ideally. Refuses one that races, oscillates or ends grey."""
        rng = np.random.default_rng(0)
        size = original.size
        shapes = {size: max(_CELLS_OF_A_PER_CELL_TRIAL // size.area, 4)} if size else _SHAPES
        cases = []
        for shape, count in shapes.items():
            u, x0 = _images(start, (count, *shape), rng)
            networks = [Network.of(original, image) for image in u]
            free = start <= ANY_STATE and not _has_hazard(original, u, x0, rng)
            if not (
                free or all(certify(n, x) is not None for n, x in zip(networks, x0, strict=True))
            ):
                raise NotRealisable(
                    "the result depends on a race between cells, which mismatch would decide"
                )
            expected = _settle(networks, x0)
            if np.isnan(expected).any():
                raise NotRealisable("the template does not settle on some images")
            if (np.abs(expected) < 1 - 1e-3).any():
                raise NotRealisable("the output is grey on some images")
            cases.append(_Cases(u, x0, np.sign(expected)))
        return cls(original.boundary, tuple(cases))

    def confirm(
        self,
        vectors: Callable[[tuple[int, ...]], Weights],
        *,
        weight_error: float,
        tau_error: float,
        swing: float,
    ) -> None:
        """Refuse per-cell `vectors(shape)` unless they give the original's images.

        They run as they are, and then with each weight and each cell's τ off by up to the errors.
        """
        rng = np.random.default_rng(1)
        for scale in (0, 1):
            for cases in self.cases:
                nominal = vectors(cases.u.shape[1:])
                networks = []
                for u in cases.u:
                    errors = scale * weight_error * rng.uniform(-1, 1, nominal.shape)
                    tau = 1 + scale * tau_error * rng.choice([-1.0, 1.0], u.shape)
                    template = Template.from_vector(nominal * (1 + errors), boundary=self.boundary)
                    networks.append(Network.of(template, u, tau=tau, swing=swing))
                if np.array_equal(np.sign(_settle(networks, cases.x0)), cases.expected):
                    continue
                raise NotRealisable(
                    "the result depends on a race between cells, which mismatch would decide"
                    if scale
                    else "the result of the optimised template differs from the original's, "
                    "although their local rules are equal"
                )


def _images(
    start: Pairs, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each image mixes the possible pairs in proportions of its own, from sparse to even."""
    pairs = np.array(sorted(start), dtype=float)
    shares = rng.dirichlet(np.full(len(pairs), 0.8), shape[0]).cumsum(axis=1)[:, None, None, :-1]
    chosen = (rng.random(shape)[..., None] > shares).sum(axis=-1)
    return pairs[chosen, 0], pairs[chosen, 1]


def _settle(networks: Sequence[Network], x0: Floats) -> Floats:
    """The final outputs, or NaN for a network that has none."""
    result = settle_batch(networks, x0, limit=_TIME_PER_SIDE * sum(x0.shape[1:]))
    return np.where(np.isnan(result.settling_time)[:, None, None], np.nan, result.output)


def _has_hazard(template: Template, u: Floats, x0: Floats, rng: np.random.Generator) -> bool:
    """Whether a cell that is about to change can be stopped by neighbours that also are.

    If none can, the cells form a speed-independent circuit, whose end state is unique.
    """

    def terms(weights: Weights, images: Floats, boundary: Boundary) -> Floats:
        around = sliding_window_view(pad(images, 1, boundary), (3, 3), axis=(1, 2))
        return np.asarray(around.reshape(*images.shape, 9) * weights)

    vector = template.vector
    a, coupling = vector[..., CENTRE], vector[..., FEEDBACK] * (np.arange(9) != CENTRE)
    bias = terms(vector[..., CONTROL], u, template.boundary).sum(axis=-1) + vector[..., BIAS]
    y = x0.copy()
    for _ in range(_ROUNDS):
        w = bias + terms(coupling, y, template.boundary).sum(axis=-1)
        eager = outcome(a, w, y) != y
        if not eager.any():
            break
        restraint = (terms(coupling, -2 * y * eager, 0.0) * y[..., None]).clip(min=0).sum(axis=-1)
        if (eager & (outcome(a, w + y * restraint, y) != -y)).any():
            return True
        y[eager & (rng.random(y.shape) < 0.5)] *= -1
    return False
