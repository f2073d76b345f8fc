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
    target = Path(os.path.realpath(path))
    with _writing(path):
        if not target.parent.is_dir():
            problem = f"there is no folder {Path(path).parent}"
        elif target.exists() and not target.is_file():
            problem = "it is a folder" if target.is_dir() else "it is not a regular file"
        elif not os.access(target.parent, os.W_OK):
            problem = "its folder is read-only"
        elif any(other and os.path.realpath(other) == str(target) for other in in_use):
            problem = "the command uses that file; give another name"
        else:
            return
    raise InputError(f"cannot write {path}: {problem}")


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    with _writing(path):
        scratch.touch(exist_ok=False)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: PathName, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@contextmanager
def _writing(path: PathName) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
