"""The Keysight 34401A and 34461A multimeters."""

from cennkit.bench.instruments.scpi import TIMEOUT, Scpi, check_choice, check_number, setting

_SLOWEST_MAINS_HZ = 50


class Hp34401A:
    """A `Meter` that integrates for `nplc` mains cycles. The other options are those of `Scpi`.

    Only the ranges up to 10 V have the high input resistance that the probe needs.
    """

    def __init__(
        self,
        resource: str,
        *,
        nplc: float = 1,
        range_volts: float = 10,
        timeout: float = TIMEOUT,
        library: str = "@py",
        baud: int = 9600,
    ) -> None:
        check_choice("nplc", nplc, (0.02, 0.2, 1, 10, 100))
        check_choice("range_volts", range_volts, (0.1, 1, 10))
        check_number("timeout", timeout, 0.001, 3000)
        timeout += 2 * nplc / _SLOWEST_MAINS_HZ  # Autozero takes a second reading.
        self._scpi = scpi = Scpi(resource, "344[06]1A", timeout=timeout, library=library, baud=baud)
        self.identity = scpi.identity
        impedance = "INP:IMP:AUTO ON" if "34401A" in self.identity else "VOLT:IMP:AUTO ON"
        with scpi.closing_on_failure():
            scpi.reset()
            # CONF and MEAS? go back to 10 MΩ, so the first comes before this and the second never.
            configure = f"CONF:VOLT:DC {setting(range_volts)},DEF"
            scpi.write(configure, f"VOLT:DC:NPLC {setting(nplc)}", impedance)

    def read_volts(self) -> float:
        return self._scpi.number("READ?")

    def close(self) -> None:
        self._scpi.close()
