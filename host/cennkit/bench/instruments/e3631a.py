"""The Keysight E3631A supply: its ±25 V outputs are the rails, and its 6 V output stays at 0."""

from cennkit.bench.instruments.protocols import Rails
from cennkit.bench.instruments.scpi import TIMEOUT, Scpi, check_number, setting
from cennkit.model.errors import DeviceError

MAX_VOLTS, MAX_AMPERES = 25.75, 1.03
_CONSTANT_CURRENT, _FAILURE = 1, 3


class E3631A:
    """A `Supply`. The options are those of `Scpi`."""

    def __init__(
        self, resource: str, *, timeout: float = TIMEOUT, library: str = "@py", baud: int = 9600
    ) -> None:
        self._scpi = scpi = Scpi(resource, "E3631A", timeout=timeout, library=library, baud=baud)
        self.identity = scpi.identity
        with scpi.closing_on_failure():
            # A reset leaves the limits at their highest, and all three outputs go on together.
            scpi.reset()
            scpi.write("APPL P6V,0,0", "APPL P25V,0,0", "APPL N25V,0,0", "OUTP:TRAC ON")

    def configure(self, volts: float, amperes: float) -> None:
        check_number("the supply's voltage", volts, 0, MAX_VOLTS)
        check_number("the supply's current limit", amperes, 0, MAX_AMPERES)
        # Tracking moves both rails at once, so the chips never see one without the other.
        limits = (f"INST:SEL {rail};:CURR {setting(amperes)}" for rail in ("N25V", "P25V"))
        self._scpi.write(*limits, f"VOLT {setting(volts)}")

    def on(self) -> None:
        self._scpi.write("OUTP ON")

    def off(self) -> None:
        self._scpi.write("OUTP OFF")

    def measure(self) -> Rails:
        number = self._scpi.number
        modes = [number(f"STAT:QUES:INST:ISUM{output}:COND?") for output in (2, 3)]
        if _FAILURE in modes:
            raise DeviceError(f"{self._scpi.name} reports a hardware failure; have it serviced")
        return Rails(
            number("MEAS:VOLT? P25V"),
            number("MEAS:VOLT? N25V"),
            abs(number("MEAS:CURR? P25V")),
            abs(number("MEAS:CURR? N25V")),
            limiting=_CONSTANT_CURRENT in modes,
        )

    def close(self) -> None:
        self._scpi.close()
