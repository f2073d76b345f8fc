"""The local rules that a given template follows, the edge of the array included."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cennkit.design.rules import (
    ANY_STATE,
    CENTRE,
    Pairs,
    Rules,
    all_situations,
    as_vector,
    assumed_pairs,
    dynamics,
    one_way_start,
    outcomes,
    support_of,
)
from cennkit.model.errors import NotRealisable
from cennkit.model.image import Mask
from cennkit.model.template import Template, Weights

_MOST_ZONES = 64

_SPANS = [(1, 1, 1), (0, 1, 1), (1, 1, 0), (0, 1, 0)]
_INSIDE = np.array([[*np.tile(np.outer(v, h).ravel(), 2), 1] for v in _SPANS for h in _SPANS], bool)
"""The entries that lie within the array, for each set of edges that a cell can touch."""


@dataclass(frozen=True, eq=False)
class Behaviour:
    """One set of rules for each distinct vector of a template, on black-and-white images."""

    vectors: Weights
    rules: tuple[Rules, ...]
    start: Pairs

    @classmethod
    def of(cls, template: Template, start: Pairs, also: Mask | None = None) -> Self:
        """Raises `NotRealisable` with the reason if there are no such rules.

        `also` names further entries, whose neighbours the situations then tell apart.
        """
        vectors = np.unique(as_vector(template).reshape(-1, 19), axis=0)
        _check_conditions(template, start, len(vectors))
        views = _INSIDE if template.boundary == 0 else _INSIDE[:1]
        own, around, one_way = start, ANY_STATE, False
        if template.coupled:
            seen = np.unique((vectors[:, None] * views).reshape(-1, 19), axis=0)
            motion = dynamics(list(seen), start, template.boundary)
            one_way = bool(motion.direction)
            own, around = start if one_way else motion.reached, motion.around
        rules = []
        for vector in vectors:
            support = support_of(vector) | (False if also is None else also)
            masks = np.unique(views & support, axis=0)
            table = np.concatenate([all_situations(mask, own, around) for mask in masks])
            try:
                rules.append(Rules(table, outcomes(vector, table), support, one_way))
            except NotRealisable:
                raise NotRealisable(
                    "some black-and-white neighbourhoods leave a cell grey, or on a knife edge"
                ) from None
        return cls(vectors, tuple(rules), start)

    @property
    def one_way(self) -> bool:
        """Whether cells are coupled, but provably only ever change to one colour."""
        return self.rules[0].one_way

    @property
    def margin(self) -> float:
        """γ: the least drive of any rule."""
        return min(map(_margin, self.vectors, self.rules))

    @property
    def robustness(self) -> float:
        """D = γ/‖T‖."""
        return min(_margin(v, r) / float(np.abs(v).sum()) for v, r in self.zones())

    @property
    def absolute_robustness(self) -> float:
        """γ/m: what can be added to or taken from each of the m non-zero entries."""
        return min(_margin(v, r) / int(np.count_nonzero(v)) for v, r in self.zones())

    @property
    def tolerance(self) -> float:
        """As `robustness`, but a rule is not charged for entries that multiply a zero in it."""
        least = np.inf
        for vector, rules in self.zones():
            for seen in [rules] if self.one_way else [rules, _arrived(rules)]:
                exposed = np.abs(seen.situations) @ np.abs(vector)
                least = min(least, (seen.margins(vector) / exposed.clip(1e-30)).min())
        return max(0.0, round(float(least), 12))

    def zones(self) -> list[tuple[Weights, Rules]]:
        return list(zip(self.vectors, self.rules, strict=True))


def usual_start(template: Template, seen: Pairs = frozenset()) -> Pairs:
    """The (u, x(0)) to reckon with. Where the state is an image that holds the pairs `seen`, it is
    the widest usual set with which cells change only one way, if there is one."""
    start = assumed_pairs(template.state)
    if start == ANY_STATE and template.coupled and template.radius == 1:
        vectors = np.unique(template.vector.reshape(-1, 19), axis=0)[:_MOST_ZONES]
        return one_way_start(vectors, template.boundary, seen) or start
    return start


def _check_conditions(template: Template, start: Pairs, zones: int) -> None:
    if zones > _MOST_ZONES:
        raise NotRealisable(f"its cells have {zones} different templates, over {_MOST_ZONES}")
    if template.boundary not in (-1, 0, 1, "zero-flux", "periodic"):
        raise NotRealisable(
            f"the boundary is grey ({template.boundary}), and rules need -1, 0 or 1"
        )
    if not start <= ANY_STATE and (template.coupled or any(y for _, y in start)):
        raise NotRealisable("it starts from grey, where no black-and-white rule decides the result")


def _arrived(rules: Rules) -> Rules:
    """The rules that hold each cell once it has got where it was going."""
    situations = rules.situations.copy()
    situations[:, CENTRE] = rules.signs
    return Rules(situations, rules.signs, rules.support)


def _margin(vector: Weights, rules: Rules) -> float:
    # With a self-feedback below 1, the drive falls on the way, and is least on arrival.
    return max(0.0, float((rules if vector[CENTRE] >= 1 else _arrived(rules)).margin(vector)))
