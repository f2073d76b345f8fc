"""A SCPI conversation on pyvisa, in which errors raise and a reply cannot go astray."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import pyvisa
from pyvisa.constants import BufferOperation, ControlFlow, StatusCode, StopBits
from pyvisa.resources import MessageBasedResource, SerialInstrument, TCPIPSocket

from cennkit.bench.instruments.protocols import Overload
from cennkit.model.errors import DeviceError, InputError

TIMEOUT = 2.0
"""Seconds. With a command's start-up, a dead instrument is then reported within 5 s."""

_NEXT_ERROR = ":SYST:ERR?"
_QUEUE_DEPTH = 20
_RESET_SECONDS = 15
"""Other drivers wait up to 8 s after resetting a DS1000Z."""
_OVERLOAD = 9.9e37
"""SCPI's infinity. Its not-a-number is a little larger."""
_LONGEST_LINE = 1 << 16
_LARGEST_BLOCK = 1 << 26


class Scpi:
    """An open instrument whose identity matches the pattern `model`, with no old errors queued.

    `timeout` is in seconds. `library` chooses the VISA implementation, as in pyvisa. A serial
    instrument gets the settings that HP's leave the factory with: 8N2 and DTR/DSR.
    """

    def __init__(
        self,
        resource: str,
        model: str,
        *,
        timeout: float = TIMEOUT,
        library: str = "@py",
        baud: int = 9600,
    ) -> None:
        check_number("timeout", timeout, 0.001, 3600)
        check_number("baud", baud, 50, 1e7)
        self.name, self.timeout = str(resource), timeout
        self._library, self._baud = str(library), int(baud)
        self._visa: MessageBasedResource | None = None
        self._closed = False
        with self.closing_on_failure():
            with self._talking("*IDN?") as visa:
                if isinstance(visa, SerialInstrument):
                    visa.write("SYST:REM")
                visa.write("*IDN?")
                self.identity = self._line(visa)
            if not re.search(model, self.identity):
                raise DeviceError(
                    f"{self.name} is {self.identity[:60]!r}, which this driver does not know; "
                    "correct the resource or the driver in the bench file"
                )
            self.write("*CLS")

    def reset(self) -> None:
        with self.allowing(_RESET_SECONDS):
            self.write("*RST")

    def write(self, *commands: str) -> None:
        """Send each command in turn, and raise at the first that the instrument objects to."""
        for command in commands:
            with self._talking(command) as visa:
                if isinstance(visa, TCPIPSocket):
                    # In one packet, or the second would wait 40 ms for the first one's ACK.
                    visa.write(f"{command}\n{_NEXT_ERROR}")
                else:
                    visa.write(command)
                    visa.write(_NEXT_ERROR)
                errors = self._errors(visa)
            self._raise(command, errors)

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """A longer timeout, for a block whose commands keep the instrument busy."""
        usual, self.timeout = self.timeout, max(self.timeout, seconds)
        try:
            yield
        finally:
            self.timeout = usual

    def query(self, command: str) -> str:
        with self._talking(command) as visa:
            visa.write(command)
            reply = self._line(visa)
            visa.write(_NEXT_ERROR)
            errors = self._errors(visa)
        self._raise(command, errors)
        return reply

    def numbers(self, command: str, count: int) -> list[float]:
        """The `count` numbers that answer a query."""
        reply = self.query(command)
        try:
            values = [float(field) for field in reply.strip('"').split(",")]
        except ValueError:
            values = []
        if len(values) != count:
            raise DeviceError(
                f"{self.name} answered {command} with {reply[:60]!r}; check the model"
            )
        if not all(abs(value) < _OVERLOAD for value in values):
            raise Overload(f"{self.name} read an overload ({reply}); check its range and leads")
        return values

    def number(self, command: str) -> float:
        return self.numbers(command, 1)[0]

    def block(self, command: str) -> bytes:
        """The bytes of the IEEE 488.2 block that answers a query."""
        with self._talking(command) as visa:
            visa.write(command)
            with visa.read_termination_context(None):
                if isinstance(visa, TCPIPSocket | SerialInstrument):
                    # The block's final newline may never come; `_line` skips it if it does.
                    message = visa.read_bytes(2)
                    message += visa.read_bytes(_block_start(message) - 2)
                    message += visa.read_bytes(_block_length(message))
                else:
                    message = visa.read_raw()
            data = message[_block_start(message) :][: _block_length(message)]
            if len(data) != _block_length(message):
                raise ValueError("the block is cut short")
            visa.write(_NEXT_ERROR)
            errors = self._errors(visa)
        self._raise(command, errors)
        return data

    def close(self) -> None:
        self._closed = True
        self._drop()

    @contextmanager
    def closing_on_failure(self) -> Iterator[None]:
        """For a driver's set-up, whose caller has nothing to close yet."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _talking(self, command: str) -> Iterator[MessageBasedResource]:
        """After a failure or an interrupt a reply may still come, so the connection is dropped."""
        if self._closed:
            raise DeviceError(f"{self.name} has been closed; open the bench again")
        try:
            self._visa = self._visa or self._open()
            # Setting it configures a serial port anew.
            if self._visa.timeout != round(1000 * self.timeout):
                self._visa.timeout = round(1000 * self.timeout)
            yield self._visa
        except BaseException as error:
            self._drop()
            if (
                isinstance(error, pyvisa.VisaIOError)
                and error.error_code == StatusCode.error_timeout
            ):
                cause = f"no reply within {self.timeout:g} s"
            elif isinstance(error, InputError):
                raise
            elif isinstance(error, pyvisa.Error | OSError | ValueError):
                cause = str(error)
            else:
                raise
            raise DeviceError(
                f"{self.name} failed at {command} ({cause}); check that it is on and connected"
            ) from None

    def _open(self) -> MessageBasedResource:
        try:
            manager = pyvisa.ResourceManager(self._library)
            visa = manager.open_resource(self.name, open_timeout=round(1000 * self.timeout))
        except Exception as error:  # pyvisa-py raises the base class itself.
            cause = str(error).partition("\n")[0]
            if getattr(error, "error_code", None) == StatusCode.error_invalid_resource_name:
                raise InputError(
                    f"{self.name!r} is no VISA resource; write one like TCPIP::host::5025::SOCKET"
                ) from None
            raise DeviceError(f"cannot open {self.name} ({cause}); check the resource") from None
        if not isinstance(visa, MessageBasedResource):
            visa.close()
            raise InputError(f"{self.name!r} takes no SCPI; write one like GPIB0::5::INSTR")
        self._visa = visa
        visa.timeout = round(1000 * self.timeout)
        visa.read_termination = visa.write_termination = "\n"
        if isinstance(visa, SerialInstrument):
            visa.baud_rate, visa.stop_bits = self._baud, StopBits.two
            visa.flow_control = ControlFlow.dtr_dsr
            visa.write_raw(b"\x03")  # Device clear; what is already on the wire must then arrive.
            time.sleep(0.05)
            visa.flush(BufferOperation.discard_read_buffer)
        elif not isinstance(visa, TCPIPSocket):
            with suppress(pyvisa.VisaIOError, NotImplementedError):  # Not every interface has it.
                visa.clear()
        return visa

    def _drop(self) -> None:
        visa, self._visa = self._visa, None
        if visa:
            with suppress(pyvisa.Error, OSError):
                visa.close()

    def _line(self, visa: MessageBasedResource) -> str:
        for _ in range(2):
            line = visa.read_bytes(_LONGEST_LINE, break_on_termchar=True)
            if len(line) == _LONGEST_LINE:
                raise ValueError("its reply never ends")
            if line.strip():
                return line.decode("ascii", "replace").strip()
        raise ValueError("its reply is empty")

    def _errors(self, visa: MessageBasedResource) -> list[str]:
        """The error queue, whose first entry has been asked for."""
        errors: list[str] = []
        while float((entry := self._line(visa)).partition(",")[0]):
            errors.append(entry)
            if len(errors) > _QUEUE_DEPTH:
                break
            visa.write(_NEXT_ERROR)
        return errors

    def _raise(self, command: str, errors: list[str]) -> None:
        if len(errors) > _QUEUE_DEPTH:
            raise DeviceError(
                f"the error queue of {self.name} never empties ({errors[0]}); switch it off and on"
            )
        if errors:
            listed = "; ".join(dict.fromkeys(errors))
            raise DeviceError(f"{self.name} reported {listed} after {command}")


def _block_start(message: bytes) -> int:
    if not re.match(rb"#[1-9]", message):
        raise ValueError(f"{message[:12]!r} does not start a block of known length")
    return 2 + int(message[1:2])


def _block_length(message: bytes) -> int:
    length = int(message[2 : _block_start(message)])
    if not 0 <= length <= _LARGEST_BLOCK:
        raise ValueError(f"a block of {length} bytes is announced")
    return length


def setting(value: float) -> str:
    """A number as SCPI takes it, in ten digits however small it is."""
    return f"{value:.10G}"


def check_number(name: str, value: object, low: float, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise InputError(f"{name} is {value!r}; give a number from {low:g} to {high:g}")


def check_choice(name: str, value: object, choices: Sequence[float]) -> None:
    if isinstance(value, bool) or value not in choices:
        raise InputError(f"{name} is {value!r}; use one of {', '.join(map(str, choices))}")
