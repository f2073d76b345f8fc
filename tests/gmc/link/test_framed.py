"""The host's end of the link, in simulated time."""

from contextlib import closing

import numpy as np
import pytest
import sliplib

from cennkit.conformance.transport import TransportSuite
from cennkit.gmc.controller import BoardRestarted, Timing
from cennkit.gmc.link.framed import FramedController
from cennkit.gmc.link.transport import ModelTransport
from cennkit.gmc.pins import Chain
from cennkit.model.errors import DeviceError, InputError
from cennkit_firmware import Noise
from tests.firmware.rig import emulated_firmware, frame

LENGTH = 24 * 79


class TestModelTransport(TransportSuite):
    def open_transport(self):
        return closing(ModelTransport(emulated_firmware().feed))


def connected(feed):
    controller = FramedController(ModelTransport(feed))
    controller.reset()
    return controller


def random_bits(count):
    return np.random.default_rng(0).integers(0, 2, count, np.uint8)


def test_noise_never_makes_a_frame_act_twice_and_costs_little_time():
    firmware, inward, outward = emulated_firmware(), Noise(1 / 2000, 1), Noise(1 / 2000, 2)
    controller = connected(lambda data: outward(firmware.feed(inward(data))))
    bits = random_bits(2000 * 2048)
    assert np.array_equal(controller.shift(Chain.WEIGHTS, bits)[LENGTH:], bits[:-LENGTH])
    assert controller.retries > 400
    on_a_clean_wire = 2000 * 2 * 265 * 1e-5
    assert controller.transport.now() < 1.4 * on_a_clean_wire


def test_new_connection_is_not_answered_from_the_last_one():
    firmware = emulated_firmware()
    for _ in range(3):
        controller = connected(firmware.feed)
        assert not controller.shift(Chain.WEIGHTS, np.ones(LENGTH, np.uint8)).any()
    assert controller.status().repeats == 0


def test_late_reply_does_not_answer_the_request_that_reuses_its_number():
    firmware, held = emulated_firmware(), []

    def feed(data):
        if cut:
            held.append(firmware.feed(data) if not held else b"")
            return b""
        late, held[:] = b"".join(held), []
        return late + firmware.feed(data)

    for failures in (254, 255, 256):
        cut = False
        controller = connected(feed)
        cut = True
        for _ in range(failures):
            with pytest.raises(DeviceError, match="did not answer"):
                controller.shift(Chain.WEIGHTS, np.ones(LENGTH, np.uint8))
        cut = False
        assert controller.shift(Chain.WEIGHTS, np.zeros(LENGTH, np.uint8)).all()


def test_restart_in_mid_chain_raises_until_a_reset():
    firmware = emulated_firmware()
    controller = connected(firmware.feed)
    firmware.restart()
    assert controller.identify().restarted
    assert controller.status().damaged == 0
    for call in (lambda: controller.latch(Chain.DATA), lambda: controller.read(24)):
        with pytest.raises(BoardRestarted):
            call()
    controller.reset()
    assert not controller.identify().restarted


def test_deadline_allows_for_a_long_run():
    firmware, alive = emulated_firmware(), True
    controller = connected(lambda data: firmware.feed(data) if alive else b"")
    alive = False
    with pytest.raises(DeviceError, match="did not answer run"):
        controller.run(Timing(1, 120_000_000, 1))
    assert 10 < controller.transport.now() < 25


def test_other_protocol_version_is_refused_by_name():
    def version_two(data):
        request = sliplib.decode(data.strip(b"\xc0"))
        return frame(bytes([request[0], 0x81, 0x80]) + request[2:6] + b"\2 and more")

    with pytest.raises(DeviceError, match="protocol version 2"):
        connected(version_two)


def test_echo_is_not_taken_for_a_board():
    with pytest.raises(DeviceError, match="no reply"):
        connected(lambda data: data)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.run(Timing(0, 1, 1)),
        lambda c: c.run(Timing(1, 2**32, 1)),
        lambda c: c.set_boundary(0.5),
        lambda c: c.latch(Chain.OUTPUTS),
        lambda c: c.probe(-1, 1),
    ],
)
def test_impossible_arguments_are_refused_before_sending(call):
    with pytest.raises(InputError):
        call(FramedController(ModelTransport(pytest.fail)))
