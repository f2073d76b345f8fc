"""What carries frames: a serial port, the firmware model or the HDL simulator."""

from typing import Protocol


class Transport(Protocol):
    """A byte stream that may lose or corrupt bytes, but never reorders them.

    It owns time: every wait is in its seconds, which need not be the wall clock's. A fault of the
    stream itself is a `DeviceError`.
    """

    name: str
    """What an error calls the other end."""
    byte_seconds: float
    """The time of one byte on the wire."""
    latency: float
    """How late a reply may be before the request is sent again. 60 of these make a link dead."""

    def send(self, data: bytes) -> None:
        """Queue all of `data`."""

    def receive(self, seconds: float) -> bytes:
        """Some bytes that have arrived, or none once `seconds` have passed without any."""

    def now(self) -> float:
        """Seconds since some fixed moment."""

    def close(self) -> None:
        """Closing twice is harmless."""
