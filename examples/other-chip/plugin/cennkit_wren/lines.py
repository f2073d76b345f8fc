"""The board's lines of text, which both ends write and read."""

from binascii import crc_hqx

import numpy as np

from cennkit.gmc.pins import Bits

SCAN_BITS = 512
"""The most that one line may shift."""


def line(*words: object) -> bytes:
    return _sealed(" ".join(map(str, words)).encode()) + b"\n"


class LineReader:
    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> list[list[str]]:
        """The words of each intact line that `data` completes."""
        *lines, self._pending = (self._pending + data).split(b"\n")
        intact = (text[:-5] for text in lines if text == _sealed(text[:-5]))
        return [text.decode().split(" ") for text in intact]


def to_text(bits: Bits) -> str:
    return "".join(map(str, bits.tolist()))


def to_bits(text: str) -> Bits:
    return np.array(list(text), np.uint8)


def _sealed(text: bytes) -> bytes:
    return b"%s*%04X" % (text, crc_hqx(text, 0))
