"""A real Dask scheduler and its workers, on the loopback interface."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from cennkit.model.progress import show_progress


class Cluster:
    def __init__(self, folder):
        self._folder, self._file = folder, folder / "scheduler.json"
        self.processes = []
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", self._file)

    def _start(self, role, *words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, *local, *words]
        self.processes.append(
            subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]

    def _client(self):
        from distributed import Client

        return Client(scheduler_file=str(self._file), timeout=120, set_as_default=False)

    @property
    def address(self):
        with self._client():
            return json.loads(self._file.read_text())["address"]

    @contextmanager
    def losing_a_worker(self):
        """Starts two workers, and kills one at the first answer within the block."""
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", self._folder]
        doomed, _ = (self._start("worker", self.address, *options) for _ in range(2))
        with self._client() as client:
            client.wait_for_workers(2, timeout=120)

        @contextmanager
        def kill_at_first_answer(label, total):
            yield lambda amount: doomed.kill()

        with show_progress(kill_at_first_answer):
            yield
        assert doomed.wait(10) < 0


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    for process in started.processes:
        process.kill()
        process.wait()
