"""The simulator's processes and folder end with their owner, however that ends."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import cennkit
from cennkit_hw.dut.verification import verify
from tests.hw.shells import PAIR, pair_dut


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch with spaces"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


def simulators_in(folder):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # the process has just ended
            found += [int(command.parent.name)] * (bytes(folder) in command.read_bytes())
    return found


def wait_until_clean(folder):
    for _ in range(600):
        if not simulators_in(folder) and not list(folder.iterdir()):
            return
        time.sleep(0.1)
    pytest.fail(f"left behind: {simulators_in(folder)}, {list(folder.iterdir())}")


def test_closing_ends_the_simulator(scratch):
    with cennkit.connect("rtl", chip=PAIR, chips="1x1") as device:
        controller = device.board.controller
        assert simulators_in(scratch)
    wait_until_clean(scratch)
    with pytest.raises(cennkit.DeviceError, match="closed"):
        controller.reset()


def test_killed_host_leaves_nothing_even_in_a_long_run(scratch):
    script = (
        "import cennkit; from cennkit.gmc.controller import Timing\n"
        f"device = cennkit.connect('rtl', chip={PAIR!r}, chips='1x1')\n"
        "print(flush=True); device.board.controller.run(Timing(1, 2**31, 1))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        time.sleep(0.3)
        running = simulators_in(scratch)
        host.kill()
    assert running
    wait_until_clean(scratch)


def test_dead_simulator_is_a_device_error(scratch):
    with cennkit.connect("rtl", chip=PAIR, chips="1x1") as device:
        for process in simulators_in(scratch):
            os.kill(process, signal.SIGKILL)
        with pytest.raises(cennkit.DeviceError, match="the simulator stopped"):
            device.read_codes()
    wait_until_clean(scratch)


def test_loop_without_delay_is_given_up(scratch, tmp_path, monkeypatch):
    monkeypatch.setattr("cennkit_hw.sim.simulator.STALL_SECONDS", 0.5)
    loop = ("genvar i;", "genvar i; reg spin = 0; always @(posedge ck) while (!go) spin = !spin;")
    with pytest.raises(cennkit.DeviceError, match="loop with no delay"):
        verify(pair_dut(tmp_path / "dut", shell=loop), cycles=0)
    wait_until_clean(scratch)


@pytest.mark.parametrize("missing", ["iverilog", "cocotb"])
def test_missing_tool_is_named_by_package(cli, monkeypatch, missing):
    if missing == "cocotb":
        monkeypatch.setitem(sys.modules, "cocotb", None)
    else:
        monkeypatch.setenv("PATH", "")
    Path("dot.txt").write_text("#\n")
    result = cli("run", "edges", "dot.txt", "-o", "out.txt", "--on", "rtl")
    remedy = {"iverilog": "apt install iverilog", "cocotb": "pip install 'cennkit[rtl]'"}[missing]
    assert (result.exit_code, remedy in result.stderr) == (3, True)
