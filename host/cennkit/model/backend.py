"""The seam between a job and whatever runs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from numpy.typing import ArrayLike

from cennkit.model.image import Floats
from cennkit.model.state import StateLike
from cennkit.model.template import Template


@dataclass(frozen=True, eq=False)
class Result:
    output: Floats
    """The final y of every cell, in [−1, 1]."""
    settling_time: float | None = None
    """In τ, or None where it was not measured."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What else the backend knows of the run, as plain JSON values."""
    notes: tuple[str, ...] = ()
    """What the user should be told along with the image."""


class Routine(Protocol):
    """A job that is not one template: a Boolean function, or a program for some machine."""

    @property
    def name(self) -> str: ...

    def replace(self, **changes: Any) -> Self:
        """A copy with another `state`, `boundary` or `binary`, or an error that says why not."""

    def run_ideal(self, ideal: "Backend", image: ArrayLike, state: StateLike = None) -> Result:
        """What the job gives with no errors at all. It runs any templates on `ideal`."""


Job = Template | Routine


class Backend(Protocol):
    """Runs jobs on images. By default it returns what `ideal` returns, or raises.

    A backend may take further keyword options in `run`. Inherit to get `with` support.
    """

    def run(self, job: Job, image: ArrayLike, *, state: StateLike = None) -> Result:
        """Run `job` on bools, or on floats in [−1, 1]. `state` overrides the job's own."""

    def close(self) -> None:
        """Release ports, simulators and supplies. Closing twice is harmless."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
