"""Local workers, and a real Dask scheduler with workers on the loopback interface."""

import itertools
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import cennkit
from cennkit.model.progress import show_progress
from cennkit.solver import workers
from cennkit.solver.workers import open_workers
from cennkit_emulator.yields import estimate_yield


def test_local_work_comes_back_in_order_and_is_taken_only_as_needed():
    def slow_when_even(number):
        time.sleep(0.002 * (number % 2 == 0))
        return -number

    numbers = itertools.count()
    with open_workers(3) as pool:
        answers = list(itertools.islice(pool.map(slow_when_even, numbers), 20))
    assert answers == [-number for number in range(20)]
    assert next(numbers) < 30


@pytest.fixture
def dask(tmp_path):
    processes = []

    def start(role, *words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, *local, *words]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_local_result_and_survives_losing_a_worker(dask, tmp_path, monkeypatch):
    from distributed import Client

    file = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", "0", "--scheduler-file", file)
    with Client(scheduler_file=str(file), timeout=120, set_as_default=False) as client:
        address = json.loads(file.read_text())["address"]
        with monkeypatch.context() as patch:
            patch.setattr(workers, "PATIENCE_SECONDS", 2)
            with (
                pytest.raises(cennkit.DeviceError, match="no workers"),
                open_workers(None, address),
            ):
                pass
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        doomed, _ = (dask("worker", address, *options) for _ in range(2))
        client.wait_for_workers(2, timeout=120)

    @contextmanager
    def kill_at_first_answer(label, total):
        yield lambda amount: doomed.kill()

    job, image = cennkit.load_template("hole-filling"), np.eye(6)[::-1] + np.eye(6) > 0
    with show_progress(kill_at_first_answer):
        remote = estimate_yield(job, image, dies=1500, mismatch=8, scheduler=address)
    local = estimate_yield(job, image, dies=1500, mismatch=8, jobs=1)
    assert doomed.poll() is not None
    assert 0 < remote.passed == local.passed < 1500
    assert (remote.failing_seeds, remote.blame) == (local.failing_seeds, local.blame)
    assert np.array_equal(remote.wrong, local.wrong)

    def lose_the_scheduler():
        with open_workers(scheduler=address) as pool:
            for _ in pool.map(time.sleep, [0.1] * 100):
                scheduler.kill()

    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 2)
    with pytest.raises(cennkit.DeviceError, match="lost the scheduler"):
        lose_the_scheduler()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*ours.getsockname())
        with pytest.raises(cennkit.DeviceError, match=address), open_workers(scheduler=address):
            pass


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:port", "nonsense://127.0.0.1:1"])
def test_what_is_not_an_address_is_refused(address):
    with pytest.raises(cennkit.InputError, match="such as"), open_workers(scheduler=address):
        pass


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(cennkit.InputError, match=r"cennkit\[cluster\]"), open_workers(None, "x:1"):
        pass
