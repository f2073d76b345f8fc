"""Refusing the name of a picture before a long run is spent on it."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from cennkit.model.errors import InputError
from cennkit.storage.text import PathName

ANIMATIONS = (".gif",)
PLOTS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_picture_path(path: PathName, suffixes: Sequence[str], *in_use: PathName | None) -> None:
    """`in_use` are the run's other files, which the picture must not replace."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: end its name in {' or '.join(suffixes)}")
    try:
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if any(other and Path(other).resolve() == target for other in in_use):
        raise InputError(f"cannot write {path}: the run uses that file; give another name")
