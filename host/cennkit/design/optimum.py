"""The most robust template that obeys given rules and takes its entries from given values."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from cennkit.design.rules import CENTRE, COUPLING, Rules
from cennkit.model.template import Weights

ValueSets = tuple[tuple[Fraction, ...], ...]
"""For each of the 19 entries, the values that it can take, in rising order."""

_RULES_A_ROUND = 40


@dataclass(frozen=True, eq=False)
class Optimum:
    vector: Weights
    robustness: Fraction
    margin: Fraction


def most_robust(rules: Rules, values: ValueSets, above: Fraction = Fraction()) -> Optimum | None:
    """The exact optimum of D = γ/‖T‖, or None if no template has a D greater than `above`.

    This is Dinkelbach's iteration: a template beats D exactly when its γ − D·‖T‖ is positive,
    and an integer program maximises that. Rules join the program only once they are violated.
    """
    entries = np.flatnonzero(rules.support).tolist()
    allowed = [_allowed(rules, entry, values[entry]) for entry in entries]
    if not all(allowed):
        return None
    program = _Program(allowed)
    rows = (rules.situations[:, entries] * rules.signs[:, None]).astype(float)
    leak = (rules.situations[:, CENTRE] * rules.signs).astype(float)

    # The mean rule is a fair guess at the template, and so at which rules will be tight.
    active = np.argsort(rows @ rows.mean(axis=0), kind="stable")[:_RULES_A_ROUND]
    best = None
    while True:
        vector = np.zeros(19)
        vector[entries] = program.solve(rows[active], leak[active], above)
        margins = rules.margins(vector)
        hoped = margins[active].min()
        if hoped - above * np.abs(vector).sum() < 1e-9:
            return best
        if (robustness := rules.robustness(vector)) > above:
            best, above = Optimum(vector, robustness, rules.margin(vector)), robustness
        worst = np.argsort(margins, kind="stable")[:_RULES_A_ROUND]
        active = np.union1d(active, worst[margins[worst] < hoped - 1e-9])


def _allowed(rules: Rules, entry: int, values: Sequence[Fraction]) -> list[Fraction]:
    if entry == CENTRE:  # below 1, a cell that leaves saturation may never reach it again
        return [value for value in values if value >= 1]
    if rules.one_way and entry in COUPLING:
        return [value for value in values if value >= 0]
    return list(values)


class _Program:
    """Variables: the integers that choose each entry, each entry's magnitude, and γ.

    Evenly spaced values take one integer. Others take one 0/1 variable for each step up.
    """

    def __init__(self, allowed: Sequence[Sequence[Fraction]]) -> None:
        self.lowest = np.array([values[0] for values in allowed], dtype=float)
        steps: list[tuple[int, Fraction, int]] = []
        ordered: list[int] = []
        for entry, values in enumerate(allowed):
            gaps = [high - low for low, high in pairwise(values)]
            if len(set(gaps)) == 1:
                steps.append((entry, gaps[0], len(gaps)))
            else:
                ordered += range(len(steps), len(steps) + len(gaps) - 1)
                steps += [(entry, gap, 1) for gap in gaps]
        self.integers, entries = len(steps), len(allowed)
        variables = np.eye(self.integers + entries + 1)
        self.magnitudes, self.margin = variables[self.integers : -1], variables[-1]
        self.rise = np.zeros((entries, len(variables)))
        for column, (entry, gap, _) in enumerate(steps):
            self.rise[entry, column] = gap
        self.bounds = Bounds(
            [0] * (len(variables) - 1) + [-np.inf],
            [count for _, _, count in steps] + [np.inf] * (entries + 1),
        )
        self.fixed = [
            LinearConstraint(self.magnitudes - self.rise, self.lowest),
            LinearConstraint(self.magnitudes + self.rise, -self.lowest),
            *(LinearConstraint(variables[[k]] - variables[[k + 1]], 0) for k in ordered),
        ]

    def solve(self, rows: Weights, leak: Weights, price: Fraction) -> Weights:
        """The entries that maximise γ − price·‖T‖."""
        obeyed = LinearConstraint(rows @ self.rise - self.margin, leak - rows @ self.lowest)
        solution = milp(
            float(price) * self.magnitudes.sum(axis=0) - self.margin,
            constraints=[*self.fixed, obeyed],
            integrality=(np.arange(len(self.margin)) < self.integers).astype(int),
            bounds=self.bounds,
            options={"mip_rel_gap": 0},
        )
        assert solution.x is not None, "γ is free, so the program is always feasible"
        return np.asarray((self.lowest + self.rise @ solution.x.round()).round(9))
