"""`make bench`, or `make bench ONLY="solver gmc"`: every `bench_*.py` here, as one table."""

import importlib
import sys
from pathlib import Path

names = sys.argv[1:] or sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
print("| Benchmark | Measured | Target | Met | Detail |\n|---|---|---|---|---|")
missed = False
for name in names:
    for figure in importlib.import_module(f"benchmarks.bench_{name}").figures():
        print(figure, flush=True)
        missed |= not figure.met
sys.exit(missed)
