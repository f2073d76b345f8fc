"""The firmware model as a `Transport`, in this process and in simulated time."""

from collections.abc import Callable

from cennkit.gmc.link.protocol import BAUD


class ModelTransport:
    """Hands bytes to `feed`, such as `Firmware.feed`, and returns what that answers.

    Waiting only moves a counter, so no outcome depends on the machine's speed or load.
    """

    name = "the emulated board"
    byte_seconds = 10 / BAUD
    latency = 0.05

    def __init__(
        self, feed: Callable[[bytes], bytes], on_close: Callable[[], None] | None = None
    ) -> None:
        self._feed, self._on_close = feed, on_close
        self._waiting = b""
        self._time = 0.0

    def send(self, data: bytes) -> None:
        self._time += len(data) * self.byte_seconds
        self._waiting += self._feed(data)

    def receive(self, seconds: float) -> bytes:
        data, self._waiting = self._waiting, b""
        self._time += len(data) * self.byte_seconds if data else seconds + self.byte_seconds
        return data

    def now(self) -> float:
        return self._time

    def close(self) -> None:
        on_close, self._on_close = self._on_close, None
        if on_close:
            on_close()
