"""The `cennkit` process: what it sets up for itself before the command line takes over."""

import atexit
import gc
import os
import sys

from cennkit.cli.main import main


def start() -> None:
    # Importing SciPy and numba makes no garbage, yet collections took a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _reserve_stdout()
    main(prog_name="cennkit")


def _reserve_stdout() -> None:
    """Send what C libraries print, as SciPy's integer solver does, to standard error.

    Standard output then holds nothing but the result, which scripts parse.
    """
    if sys.stdout and sys.stderr:
        encoding = sys.stdout.encoding
        sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding=encoding, errors="replace")
        os.dup2(2, 1)


if __name__ == "__main__":
    start()
