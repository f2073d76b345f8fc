"""Long work reports its progress here. Nothing shows unless a display is installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def progress(label: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Use as `with progress("dies", 1000) as advance: advance(1)`; `total` may be unknown."""
    display = _display.get()
    return display(label, total) if display else nullcontext(lambda amount: None)


@contextmanager
def show_progress(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
