"""The instruments as procedures see them. Units are SI, and every fault is a `DeviceError`."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cennkit.model.errors import DeviceError


class Overload(DeviceError):
    """The signal lay outside the instrument's range, so there is no reading."""


@dataclass(frozen=True)
class Rails:
    """What a supply measures. Both currents are magnitudes."""

    positive_volts: float
    negative_volts: float
    positive_amperes: float
    negative_amperes: float
    limiting: bool
    """Whether either rail is held at its current limit."""


@dataclass(frozen=True, eq=False)
class Trace:
    seconds: NDArray[np.float64]
    """From the start of the run phase."""
    volts: NDArray[np.float64]


class Instrument(Protocol):
    identity: str
    """Maker, model and whatever else it tells, for the records."""

    def close(self) -> None:
        """Closing twice is harmless."""


class Supply(Instrument, Protocol):
    """Two rails of equal and opposite voltage, which are off when it has been opened."""

    def configure(self, volts: float, amperes: float) -> None:
        """Set the rails to ±`volts`, each limited to `amperes`, without switching on or off."""

    def on(self) -> None: ...

    def off(self) -> None:
        """Must work even after another call was interrupted or has failed."""

    def measure(self) -> Rails: ...


class Meter(Instrument, Protocol):
    """A voltmeter on the probe connector, which must not load it."""

    def read_volts(self) -> float:
        """A new reading, or `Overload`."""


class Scope(Instrument, Protocol):
    """An oscilloscope on the probe connector, triggered as the run phase starts."""

    def arm(self, seconds: float, volts: float) -> None:
        """Return once the next run will be captured, for at least `seconds` and ±`volts`."""

    def fetch(self) -> Trace:
        """Wait for that capture, and return it from the trigger on. `Overload` if it clipped."""
