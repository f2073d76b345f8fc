"""Shift registers in which moving n bits costs n, however long the register."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from cennkit.gmc.pins import Bits


class _Ring:
    def __init__(self, bits: Bits) -> None:
        self._bits, self._oldest = bits.copy(), 0

    @property
    def out(self) -> int:
        return int(self._bits[self._oldest]) if len(self._bits) else 0

    @property
    def bits(self) -> Bits:
        return np.concatenate([self._bits[self._oldest :], self._bits[: self._oldest]])

    def shift(self, bits: Bits) -> Bits:
        count, length = len(bits), len(self._bits)
        if count >= length:
            joined = np.concatenate([self.bits, bits])
            self._bits, self._oldest = joined[count:].copy(), 0
            return joined[:count]
        before_wrap = self._bits[self._oldest : self._oldest + count]
        after_wrap = self._bits[: count - len(before_wrap)]
        out = np.concatenate([before_wrap, after_wrap])
        before_wrap[:], after_wrap[:] = bits[: len(before_wrap)], bits[len(before_wrap) :]
        self._oldest = (self._oldest + count) % length
        return out


class ShiftRegister:
    """Holds `bits`, oldest first. A break at n cuts the oldest n off, and they take in zeros."""

    def __init__(self, bits: Bits, breaks: Iterable[int] = ()) -> None:
        self.length = len(bits)
        ends = [0, *sorted(set(breaks)), len(bits)]
        self._pieces = [_Ring(bits[start:end]) for start, end in pairwise(ends)]

    @property
    def out(self) -> int:
        return self._pieces[0].out

    @property
    def bits(self) -> Bits:
        return np.concatenate([piece.bits for piece in self._pieces])

    def shift(self, bits: Bits) -> Bits:
        """Take `bits` in, and return those that leave."""
        out = self._pieces[-1].shift(bits)
        for piece in self._pieces[-2::-1]:
            out = piece.shift(np.zeros_like(bits))
        return out
