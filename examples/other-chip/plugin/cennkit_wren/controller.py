"""The host's side: each operation that cennkit asks for, as requests to the board."""

from secrets import token_hex

import numpy as np

from cennkit import DeviceError, InputError
from cennkit.bench import BoardSetup
from cennkit.gmc.controller import BoardRestarted, Identity, Timing
from cennkit.gmc.pins import Bits, Chain
from cennkit.model.size import Size
from cennkit_wren.lines import SCAN_BITS, LineReader, line, to_bits, to_text

FINGERPRINTS = {"WREN-A": 0x1D124C2B}
"""`load_chip("wren.toml").fingerprint`, by the name that the board gives its silicon."""


class Controller:
    """What every firmware can do."""

    def __init__(self, setup: BoardSetup) -> None:
        self._link, self._clock_hz = setup.open_link(), setup.clock_hz
        self._replies = LineReader()

    def reset(self) -> None:
        self._ask("RESET")

    def shift(self, chain: Chain, bits: Bits) -> Bits | None:
        pieces = np.split(bits, range(SCAN_BITS, len(bits), SCAN_BITS))
        echo = "".join(word for piece in pieces for word in self._ask("SCAN", to_text(piece)))
        return to_bits(echo) if echo else None

    def latch(self, chain: Chain) -> None:
        self._ask("LOAD")

    def set_boundary(self, level: int) -> None:
        self._ask("RING", level)

    def run(self, timing: Timing) -> None:
        cycles = timing.sample, timing.first, timing.gap
        self._ask("RUN", *cycles, cycles=sum(cycles))

    def read(self, cells: int) -> tuple[Bits, Bits]:
        first, second = map(to_bits, self._ask("PIXELS"))
        if len(first) != cells:
            raise DeviceError(f"the board has {len(first)} cells, not {cells}; correct chips")
        return first, second

    def probe(self, cell: int, sample: int) -> None:
        self._ask("PROBE", cell, sample, cycles=sample)

    def close(self) -> None:
        self._link.close()

    def _ask(self, command: str, *arguments: object, cycles: int = 0) -> list[str]:
        """The reply's data. A request is never sent again, as the board would act on it twice."""
        # The tag tells this reply from a late one; the newline ends any half line before ours.
        link, tag = self._link, token_hex(4)
        link.send(b"\n" + line(tag, command, *arguments))
        busy = 2 * SCAN_BITS * link.byte_seconds + cycles / self._clock_hz
        deadline = link.now() + busy + 50 * link.latency
        while link.now() < deadline:
            for reply in self._replies.feed(link.receive(link.latency)):
                match reply[1:] if reply[0] == tag else None:
                    case ["OK", *data]:
                        return data
                    case ["ERR", "RESTARTED"]:
                        raise BoardRestarted(f"{link.name} has restarted; reset it")
                    case ["ERR", *cause]:
                        raise DeviceError(f"{link.name} refused {command}: {' '.join(cause)}")
        raise DeviceError(f"{link.name} did not answer {command}; check its power and cable")


class IdentifyingController(Controller):
    """For firmware that has `ID`. cennkit finds an optional ability by its method."""

    def identify(self) -> Identity:
        silicon, chips, state = self._ask("ID")
        if silicon not in FINGERPRINTS:
            raise DeviceError(f"the board has {silicon} chips; update cennkit-wren")
        return Identity(FINGERPRINTS[silicon], Size.parse(chips), state == "RESTARTED")


def open_controller(setup: BoardSetup, *, identify: bool = True) -> Controller:
    """The entry point. `identify = false` in the bench file is for early firmware."""
    if not isinstance(identify, bool):
        raise InputError("identify: write true or false, without quotes")
    return IdentifyingController(setup) if identify else Controller(setup)
