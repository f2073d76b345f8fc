"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cennkit.model.errors import InputError
from cennkit.storage.text import PathName


def check_writable(path: PathName, *in_use: PathName | None) -> None:
    """Refuse a name before long work is spent on it. It must not replace a file `in_use`."""
    # These os.path functions, unlike Path's, do not raise on an over-long name.
    target = os.path.realpath(path)
    folder = os.path.dirname(target)  # noqa: PTH120
    if not os.path.isdir(folder):  # noqa: PTH112
        problem = f"there is no folder {Path(path).parent}"
    elif os.path.isdir(target):  # noqa: PTH112
        problem = "it is a folder"
    elif not os.access(folder, os.W_OK):
        problem = "its folder is read-only"
    elif target in [os.path.realpath(other) for other in in_use if other]:
        problem = "the command uses that file; give another name"
    else:
        return
    raise InputError(f"cannot write {path}: {problem}")


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    scratch = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        scratch.touch(exist_ok=False)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: PathName, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
