"""Rules as linear inequalities k·p̃ > 0, where p̃ has ã = a − c in place of the self-feedback."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from cennkit.model.errors import InputError
from cennkit.model.image import Mask
from cennkit.model.template import Weights

Rows = NDArray[np.intp]

MOST_TO_REDUCE = 2048

_TINY = 1e-7
_ROWS_A_ROUND = 200
_FAVOUR = 1e-6
"""What the first variable is worth beside the margin: only enough to settle a draw."""


@dataclass(frozen=True, eq=False)
class Inequalities:
    matrix: Weights
    """K: a row for each rule, and a column for each variable."""
    counts: Weights
    """How many entries each variable stands for, which is its weight in the norm."""
    signs: Weights
    """+1 for a variable that cannot be negative, −1 for one that cannot be positive, else 0."""

    @classmethod
    def of(cls, matrix: ArrayLike) -> Self:
        """With every variable one entry, of either sign."""
        rows = np.array(matrix, float)
        return cls(rows, np.ones(rows.shape[1]), np.zeros(rows.shape[1]))

    def only(self, rows: Rows) -> Self:
        return replace(self, matrix=self.matrix[rows])

    def norm(self, variables: Weights) -> float:
        return float(self.counts @ np.abs(variables))

    def margin(self, variables: Weights) -> float:
        return float((self.matrix @ variables).min())

    def mother(self) -> Weights | None:
        """Ψ, which has a margin of 1 and the least norm; or None if the rules conflict."""
        best = self.widest(1000.0)
        if best is None or self.margin(best) < 1000 * _TINY:
            return None
        return np.asarray((best / self.margin(best)).round(12) + 0.0)

    def widest(
        self,
        norm: float,
        *,
        pushed: Mask | None = None,
        share: float = 0.0,
        offset: float = 0.0,
        choices: Sequence[Weights | None] = (),
    ) -> Weights | None:
        """The variables that give the `pushed` rules the most to spare, or None if there are none.

        Every rule needs a margin of `share` × (‖p̃‖ + `offset`), and ‖p̃‖ is at most `norm`. The
        first variables take one of their `choices`, where these are given.
        """
        program = _Program(self, norm, pushed, share, offset)
        low = np.where(self.signs > 0, 0, -np.inf)
        high = np.where(self.signs < 0, 0, np.inf)
        listed = {k: values for k, values in enumerate(choices) if values is not None}
        for k, values in listed.items():
            low[k], high[k] = max(low[k], values[0]), min(high[k], values[-1])

        # Branch and bound. HiGHS' own writes to standard output, which would break --json.
        best, floor, boxes = None, -np.inf, [(low, high)]
        while boxes:
            low, high = boxes.pop()
            found = program.solve(low, high) if (low <= high).all() else None
            if found is None or found[1] <= floor + _TINY:
                continue
            x = found[0]
            nearest = {k: values[np.abs(values - x[k]).argmin()] for k, values in listed.items()}
            between = [k for k in listed if abs(nearest[k] - x[k]) > _TINY]
            if not between:
                x[[*nearest]] = [*nearest.values()]
                best, floor = x, found[1]
                continue
            k = max(between, key=lambda k: self.counts[k])
            values, this = listed[k], np.arange(len(x)) == k
            below = low, np.where(this, values[values < x[k]][-1], high)
            above = np.where(this, values[values > x[k]][0], low), high
            boxes += [below, above] if nearest[k] > x[k] else [above, below]
        return best

    def conflict(self) -> Rows:
        """Rules that cannot hold together, although they can without any one of them."""
        # Farkas: some mean of the rules is a sum that no variables can make positive.
        columns, bounded = self.matrix.T, self.signs != 0
        solution = linprog(
            np.abs(self.matrix @ self.matrix.mean(axis=0)),
            A_ub=columns[bounded] * self.signs[bounded, None],
            b_ub=np.zeros(bounded.sum()),
            A_eq=np.r_[columns[~bounded], np.ones((1, len(self.matrix)))],
            b_eq=np.r_[np.zeros((~bounded).sum()), 1],
        )
        assert solution.x is not None, "it is asked only of rules that have no mother template"
        rows = np.flatnonzero(solution.x > _TINY)
        for row in rows.tolist():
            if len(rest := rows[rows != row]) and self.only(rest).mother() is None:
                rows = rest
        return rows

    def essential(self) -> Rows:
        """The rules that are left when each that follows from the others has been dropped."""
        if len(self.matrix) > MOST_TO_REDUCE:
            raise InputError(
                f"the task has {len(self.matrix)} different rules, and redundant ones are removed "
                f"from at most {MOST_TO_REDUCE}; tie or drop entries with --free"
            )
        rows = np.arange(len(self.matrix))
        for row in rows[::-1].tolist():
            rest = rows[rows != row]
            least = linprog(
                self.matrix[row], -self.matrix[rest], -np.ones(len(rest)), bounds=(None, None)
            )
            if least.fun is not None and least.status == 0 and least.fun > 1 - _TINY:
                rows = rest
        return rows

    def least_squares(self) -> Weights:
        """The thesis' p̃ = (KᵀK)⁻¹Kᵀ1 on the essential rules. It can break some of them."""
        rows = self.matrix[self.essential()]
        variables = np.linalg.lstsq(rows, np.ones(len(rows)))[0]
        # Where a constant start makes ã a second bias, the solution is not unique.
        if variables[0] * self.signs[0] < 0:
            variables = np.r_[0, np.linalg.lstsq(rows[:, 1:], np.ones(len(rows)))[0]]
        return np.asarray(variables.round(12) + 0.0)


class _Program:
    """The linear program of `widest`, over the variables, their magnitudes and what is to spare."""

    def __init__(
        self, system: Inequalities, norm: float, pushed: Mask | None, share: float, offset: float
    ) -> None:
        size = len(system.counts)
        columns = np.eye(2 * size + 1)
        value, magnitude, spare = columns[:size], columns[size:-1], columns[-1]
        total = system.counts @ magnitude
        pushed = np.ones(len(system.matrix), bool) if pushed is None else pushed
        self.rows = system.matrix @ value - share * total - np.outer(pushed, spare)
        self.least = share * offset
        self.fixed = [
            LinearConstraint(np.r_[magnitude - value, magnitude + value], 0),
            LinearConstraint(total[None], ub=norm),
        ]
        self.gain = spare + _FAVOUR * system.signs[0] * value[0]
        # Few rules of a large set are tight, so most join the program only once they are broken.
        guess = system.matrix @ system.matrix.mean(axis=0)
        self.active = np.union1d(np.argsort(guess, kind="stable")[:_ROWS_A_ROUND], pushed.argmax())

    def solve(self, low: Weights, high: Weights) -> tuple[Weights, float] | None:
        """The best variables within these bounds, and their gain."""
        rest = np.zeros(len(low) + 1)
        bounds = Bounds(np.r_[low, rest], np.r_[high, rest + np.inf])
        while True:
            obeyed = LinearConstraint(self.rows[self.active], self.least)
            x = milp(-self.gain, constraints=[*self.fixed, obeyed], bounds=bounds).x
            if x is None:
                return None
            slack = self.rows @ x - self.least
            worst = np.argsort(slack, kind="stable")[:_ROWS_A_ROUND]
            broken = np.setdiff1d(worst[slack[worst] < -_TINY], self.active)
            if not len(broken):
                return x[: len(low)], float(self.gain @ x)
            self.active = np.union1d(self.active, broken)
