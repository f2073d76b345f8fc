"""What every transport must do. Subclass `TransportSuite`, under pytest."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np
import pytest

from cennkit.gmc.link.framed import FramedController
from cennkit.gmc.link.protocol import END, MAX_DATA, Command, Deframer, encode
from cennkit.gmc.link.transport import Transport
from cennkit.gmc.pins import Chain


def _identify(nonce: bytes) -> bytes:
    return encode(bytes([7, Command.IDENTIFY]) + nonce)


def _echoed_nonce(transport: Transport) -> bytes | None:
    frames, deadline = Deframer(), transport.now() + 50 * transport.latency
    while (left := deadline - transport.now()) > 0:
        for body in frames.feed(transport.receive(left)):
            return body and body[3:7]
    return None


class TransportSuite:
    def open_transport(self) -> AbstractContextManager[Transport]:
        """Open the transport under test, to a powered board that speaks the framed protocol."""
        raise NotImplementedError

    @pytest.fixture
    def transport(self) -> Iterator[Transport]:
        with self.open_transport() as transport:
            yield transport

    def test_every_byte_value_passes_both_ways(self, transport: Transport) -> None:
        for first in range(0, 256, 4):
            nonce = bytes(range(first, first + 4))
            transport.send(_identify(nonce))
            assert _echoed_nonce(transport) == nonce

    def test_longest_frames_pass_intact(self, transport: Transport) -> None:
        controller = FramedController(transport)
        controller.reset()
        damaged = controller.status().damaged
        all_escapes = np.unpackbits(np.full(MAX_DATA, END, np.uint8))
        assert len(controller.shift(Chain.WEIGHTS, all_escapes)) == len(all_escapes)
        assert controller.status().damaged == damaged

    def test_frame_may_be_sent_in_pieces(self, transport: Transport) -> None:
        for byte in _identify(b"abcd"):
            transport.send(bytes([byte]))
        assert _echoed_nonce(transport) == b"abcd"

    def test_silence_returns_nothing_once_the_time_has_passed(self, transport: Transport) -> None:
        start = transport.now()
        assert transport.receive(transport.latency) == b""
        assert transport.now() - start >= 0.99 * transport.latency

    def test_it_describes_itself(self, transport: Transport) -> None:
        assert transport.name
        assert transport.latency > 0
        assert transport.byte_seconds > 0

    def test_closing_twice_is_harmless(self, transport: Transport) -> None:
        transport.close()
        transport.close()
