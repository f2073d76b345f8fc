"""What the benchmarks share. Each `bench_*.py` has a `figures()` that yields `Figure`s."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        return not (too_low or too_high)

    def __str__(self) -> str:
        limits = {"≥": self.at_least, "≤": self.at_most}
        target = " ".join(f"{sign} {v:g}" for sign, v in limits.items() if v is not None)
        verdict = ("yes" if self.met else "NO") if target else ""
        value = f"{float(f'{self.value:.3g}'):g} {self.unit}"
        return f"| {self.name} | {value} | {target} | {verdict} | {self.detail} |"


def seconds(work: Callable[[], object], repeats: int = 5, *, warm: bool = True) -> float:
    """The best wall time of `repeats` calls, after one unmeasured call unless `warm` is off."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(*works: Callable[[], object], rounds: int = 15) -> list[float]:
    """The best wall time of each, taken in turns so that a machine's drift hits all alike."""
    times = [[seconds(work, 1, warm=not turn) for work in works] for turn in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]
