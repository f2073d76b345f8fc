"""What commands print: results on standard output, notes and progress on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

from cennkit.model.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress


def report(as_json: bool, data: Mapping[str, Any], text: str) -> None:
    """Print a command's result: `data` as one JSON object, or `text` for a person."""
    click.echo(json.dumps(data, default=_plain, allow_nan=False) if as_json else text)


def note(*lines: str) -> None:
    for line in lines:
        click.echo(f"note: {line}", err=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Left-aligned columns that never wrap or cut a cell, so that they survive a pipe."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _plain(value: Any) -> Any:
    if isinstance(value, Fraction):
        return float(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


class ProgressBars:
    """A display for `show_progress`: bars on a terminal, which vanish when the work is done."""

    def __init__(self) -> None:
        self._bars: Progress | None = None

    @contextmanager
    def __call__(self, label: str, total: float | None) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield lambda amount: None
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._bars is None:
            self._bars = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
        bars = self._bars
        bars.start()
        task = bars.add_task(escape(label), total=total)
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
