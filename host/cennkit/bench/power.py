"""The rules that keep any supply from harming the chips."""

import atexit
import math
import time
from contextlib import suppress

from cennkit.bench.instruments.protocols import Rails, Supply
from cennkit.bench.shutdown import exit_on_signals, uninterrupted
from cennkit.gmc.chip import Chip
from cennkit.model.errors import DeviceError, InputError
from cennkit.model.size import Size

_SETTLING_SECONDS = 1.0
"""An unloaded rail can take 0.4 s to fall."""
_LIMITING_SECONDS = 0.2
"""Long enough to charge a board's capacitors."""
_POLL_SECONDS = 0.02


class PowerFault(DeviceError):
    """The rails did not reach their setting, and have been switched off."""

    def __init__(self, message: str, rails: Rails, *, short: bool = False) -> None:
        super().__init__(message)
        self.rails, self.short = rails, short
        """`short`: whether they reached a current limit that a sound board would stay below."""


def rated_amperes(chip: Chip, chips: int, volts: float) -> float:
    """What each rail feeds to so many sound chips at ±`volts`."""
    analog = chip.analog
    watts = chips * (chip.cells.area * analog.cell_watts + analog.tuning_watts)
    return volts / analog.supply_volts * watts / (2 * analog.supply_volts)


class Power:
    """A supply that gets its limits first, stays within the chip's rating, and goes off at exit.

    `volts` is the magnitude of both rails, by default the chip's nominal one. `max_volts` can only
    lower the chip's rating.
    """

    def __init__(
        self,
        supply: Supply,
        chip: Chip,
        *,
        amperes: float,
        volts: float | None = None,
        max_volts: float | None = None,
    ) -> None:
        if not 0 < amperes < math.inf:
            raise InputError(f"the current limit is {amperes} A; give a positive number")
        if not chip.supply_stated and None in (volts, max_volts):
            raise InputError(
                f"{chip.name} only inherits its supply from its base, which may be too high; state "
                "analog.supply_volts and max_supply_volts there, or supply.volts and max_volts here"
            )
        self.supply, self.amperes, self._chip = supply, amperes, chip
        self.max_volts = min(chip.analog.max_supply_volts, max_volts or math.inf)
        self.volts = chip.analog.supply_volts if volts is None else volts
        self.check_volts(self.volts)
        self.is_on = False
        self.chips: Size | None = None
        """The board's size, once known, which tells a short from a limit that is too low."""

    def check_volts(self, volts: float) -> None:
        """Refuse a voltage that `set_volts` would, as a sweep should before it starts."""
        if not 0 <= volts <= self.max_volts:
            rated = self.max_volts == self._chip.analog.max_supply_volts
            limit = f"the rating of {self._chip.name}" if rated else "the bench's max_volts"
            raise InputError(
                f"a supply of ±{volts:g} V is refused; give 0 to {self.max_volts:g} V, {limit}"
            )

    def on(self) -> Rails:
        """Set the limits, switch on, and wait for the rails. Any failure leaves them off."""
        exit_on_signals()
        atexit.unregister(self.off)
        atexit.register(self.off)
        self.is_on = True
        return self._apply()

    def set_volts(self, volts: float) -> Rails | None:
        """Move the rails if they are on, and return what they then measure."""
        self.check_volts(volts)
        self.volts = float(volts)
        return self._apply() if self.is_on else None

    def off(self) -> None:
        with uninterrupted():
            # A connection that broke unnoticed fails once, and is then opened afresh.
            with suppress(DeviceError):
                return self._off()
            try:
                self._off()
            except DeviceError as error:
                atexit.unregister(self.off)
                raise DeviceError(f"THE SUPPLY MAY STILL BE ON; switch it off. {error}") from None

    def _off(self) -> None:
        self.supply.off()
        self.is_on = False
        atexit.unregister(self.off)

    def _apply(self) -> Rails:
        try:
            self.supply.configure(self.volts, self.amperes)
            self.supply.on()
            return self._settle()
        except BaseException:
            self.off()
            raise

    def _settle(self) -> Rails:
        start, tolerance = time.monotonic(), 0.03 + 0.01 * self.volts
        while True:
            waited = time.monotonic() - start
            rails = self.supply.measure()
            errors = rails.positive_volts - self.volts, rails.negative_volts + self.volts
            if not rails.limiting and max(map(abs, errors)) <= tolerance:
                return rails
            reached = f"{rails.positive_volts:+.3g} and {rails.negative_volts:+.3g} V"
            if rails.limiting and waited > _LIMITING_SECONDS:
                raise self._limited(rails, reached)
            if waited > _SETTLING_SECONDS:
                raise PowerFault(
                    f"the rails stay at {reached}, not ±{self.volts:g} V, and were switched off; "
                    "check the supply and its wiring",
                    rails,
                )
            time.sleep(_POLL_SECONDS)

    def _limited(self, rails: Rails, reached: str) -> PowerFault:
        limit = f"the supply is at its current limit of {self.amperes:g} A, at {reached}"
        sound = rated_amperes(self._chip, self.chips.area if self.chips else 1, self.volts)
        short = self.chips is not None and sound < self.amperes
        if short:
            ohms = (rails.positive_volts - rails.negative_volts) / self.amperes
            advice = f"look for a short of about {ohms:.2g} Ω, by its heat or by unplugging chips"
        elif self.chips:
            advice = f"{self.chips} sound chips take {sound:.3g} A, so raise supply.amperes"
        else:
            advice = f"a sound chip takes {sound:.3g} A, so check supply.amperes, then for a short"
        return PowerFault(f"{limit}, and was switched off; {advice}", rails, short=short)
