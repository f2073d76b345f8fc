"""A serial port or pyserial URL as a `Transport`."""

import errno
import hashlib
import os
import select
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import serial

from cennkit.gmc.link.protocol import BAUD
from cennkit.gmc.link.transport import LATENCY
from cennkit.model.errors import DeviceError, InputError

_POLL_SECONDS = 0.001


class SerialTransport:
    """Opens the port at once, and for this process alone."""

    def __init__(self, port: str, baud: int = BAUD, latency: float = LATENCY) -> None:
        self.name, self.byte_seconds, self.latency = port, 10 / baud, latency
        with ExitStack() as stack:
            try:
                if "://" in port:
                    _lock_url(port, stack)
                self._port = serial.serial_for_url(port, baud, timeout=0, exclusive=True)
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                raise InputError(f"cannot open {port} at {baud} baud: {error}") from None
            except OSError as error:
                raise _cannot_open(port, error) from None
            stack.callback(self._port.close)
            # pyserial's RFC 2217 client refuses to have a write timeout.
            if not port.lower().startswith("rfc2217://"):
                self._port.write_timeout = 2.0
            if port.lower().startswith("socket://"):
                stack.callback(self._close_socket)
                self._socket: socket.socket = self._port._socket  # type: ignore[attr-defined]
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            try:
                self._descriptor: int | None = self._port.fileno()
            except OSError:
                self._descriptor = None
            self._opened = stack.pop_all()

    def send(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except OSError as error:
            raise self._lost(error) from None

    def receive(self, seconds: float) -> bytes:
        # Setting pyserial's own timeout would configure the port anew for every frame.
        deadline = self.now() + seconds
        try:
            while not (data := self._port.read(4096)) and (left := deadline - self.now()) > 0:
                if self._descriptor is None:
                    time.sleep(min(left, _POLL_SECONDS))
                else:
                    select.select([self._descriptor], [], [], left)
        except OSError as error:
            raise self._lost(error) from None
        return data

    def now(self) -> float:
        return time.monotonic()

    def close(self) -> None:
        with suppress(OSError):
            self._opened.close()

    def _close_socket(self) -> None:
        """Without the 0.3 s that pyserial sleeps."""
        self._port.is_open = False
        self._socket.close()

    def _lost(self, error: OSError) -> DeviceError:
        return DeviceError(
            f"lost {self.name} ({error}); check the cable, and that no other program uses the port"
        )


def _lock_url(url: str, stack: ExitStack) -> None:
    """pyserial locks only devices, and a port server may well let a second client in."""
    if sys.platform != "win32":
        import fcntl

        address = url.lower().partition("?")[0].replace("//localhost:", "//127.0.0.1:")
        digest = hashlib.sha256(address.encode()).hexdigest()[:16]
        path = Path(tempfile.gettempdir(), f"cennkit-{os.getuid()}-{digest}.lock")
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        stack.callback(path.unlink, missing_ok=True)


def _cannot_open(port: str, error: OSError) -> DeviceError:
    if error.errno in (errno.EAGAIN, errno.EBUSY):
        return DeviceError(f"{port} is in use by another program; close that one first")
    if error.errno == errno.EACCES:
        return DeviceError(f"no permission to open {port}; join the group that owns it (dialout)")
    cause = os.strerror(error.errno) if error.errno else str(error).rpartition(f"{port}: ")[2]
    return DeviceError(f"cannot open {port} ({cause}); check its name, and that it is connected")
