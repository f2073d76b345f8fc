"""cocotb tests of the UART at 12 cycles a bit, against another party's model of a serial port."""

import cocotb
from cocotb.triggers import Timer
from cocotbext.uart import UartSink, UartSource

from cennkit.gmc.link.protocol import Command, encode
from tests.hw.link_rig import PERIOD_NS, Rig

BIT_NS = 12 * PERIOD_NS
REQUEST = encode(bytes([0x55, Command.IDENTIFY, 0x00, 0xFF, 0x80, 0x7F]))


async def connect(bench, error=0.0):
    rig = Rig(bench)
    await rig.restart()
    baud = 1e9 / BIT_NS * (1 + error)
    return rig, UartSource(bench.rx, baud=baud), UartSink(bench.tx, baud=baud)


async def reply(source, sink, data):
    await source.write(data)
    await source.wait()
    await Timer(30 * 10 * BIT_NS, "ns")
    return bytes(sink.read_nowait())


@cocotb.test()
@cocotb.parametrize(error=[-0.02, 0.02, -0.08, 0.08])
async def link_bears_a_baud_error_of_two_per_cent_but_not_of_eight(bench, error):
    rig, source, sink = await connect(bench, error)
    answered = await reply(source, sink, REQUEST) == rig.model.feed(REQUEST)
    assert answered == (abs(error) < 0.05)


@cocotb.test()
@cocotb.parametrize(low_ns=[BIT_NS // 4, 12 * BIT_NS])
async def glitch_or_byte_without_a_stop_bit_is_dropped(bench, low_ns):
    rig, source, sink = await connect(bench)
    assert await reply(source, sink, REQUEST[:4]) == b""
    for level, nanoseconds in ((0, low_ns), (1, 12 * BIT_NS)):
        bench.rx.value = level
        await Timer(nanoseconds, "ns")
    heard = await reply(source, sink, REQUEST[4:])
    assert heard == rig.model.feed(REQUEST)
