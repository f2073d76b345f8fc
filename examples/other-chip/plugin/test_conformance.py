"""cennkit's own suites, on the emulated board. For a real one, return `open_bench(LAB)`."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cennkit_wren.board import rehearse

from cennkit.bench import load_bench, open_bench
from cennkit.conformance import controller

LAB = Path(__file__).parents[1] / "bench.toml"


class TestWren(
    controller.ControllerSuite,
    controller.ReadBackSuite,
    controller.IdentifiesSuite,
    controller.ProbesSuite,
):
    @contextmanager
    def open_bench(self):
        with (
            rehearse(load_bench(LAB)) as served,
            TemporaryDirectory() as folder,
            open_bench(served.write_bench(Path(folder, "virtual.toml"))) as bench,
        ):
            yield bench
