"""Finding a backend by name, port or file, through the `cennkit.backends` entry points."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any

from cennkit.model.backend import Backend
from cennkit.model.errors import InputError
from cennkit.storage.schema import parse_toml
from cennkit.storage.text import PathName, naming, read_text

_GROUP = "cennkit.backends"
_OPENED_BY_PATH = ("bench", "dut")


def connect(target: PathName = "ideal", **options: Any) -> Backend:
    """Open a backend: one by name, a serial port or pyserial URL, or a bench or DUT file.

    `options` go to that backend. `seed` is accepted by all, and dropped where nothing is random.
    """
    target = os.fspath(target)
    name = backend_for(target)
    factory = entry_points(group=_GROUP)[name].load()
    if _unknown(factory, {"seed": 0}):
        options.pop("seed", None)
    check_options(factory, options, target)
    arguments = [target] if name in _OPENED_BY_PATH else []
    backend: Backend = factory(*arguments, **options)
    return backend


def backend_for(target: str) -> str:
    """The name of the backend that `target` means: "bench" for a port, and "dut" for a shell."""
    names = sorted(entry_points(group=_GROUP).names.difference(_OPENED_BY_PATH))
    if target in names:
        return target
    if target.lower().endswith(".toml"):
        text = read_text(target)
        with naming(target):
            return "dut" if "top" in parse_toml(text) else "bench"
    if re.search(r"[/\\]|^COM\d+$", target, re.IGNORECASE) or os.path.lexists(target):
        return "bench"
    raise InputError(
        f"no backend is called {target!r}; use {', '.join(names)}, a serial port, "
        "a pyserial URL or a bench file"
    )


def preferring(chip: object, target: PathName, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` with a stored program's `chip`, for where neither they nor a file name one."""
    key = {"gmc": "chip", "rtl": "chip", "bench": "default_chip"}.get(
        backend_for(os.fspath(target))
    )
    return {key: chip, **options} if key else dict(options)


def check_options(function: Callable[..., object], options: Mapping[str, Any], where: str) -> None:
    """Refuse an option that `function` would not take, rather than ignore it."""
    if unknown := _unknown(function, options):
        raise InputError(f"the option {unknown[0].replace('_', '-')!r} does not apply to {where}")


def _unknown(function: Callable[..., object], options: Mapping[str, Any]) -> list[str]:
    parameters = inspect.signature(function).parameters
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return []
    return [name for name in options if name not in parameters]
