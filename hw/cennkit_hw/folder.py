"""Output that is a folder of files."""

from collections.abc import Mapping
from pathlib import Path

from cennkit.model.errors import InputError
from cennkit.storage.atomic import write_text
from cennkit.storage.text import PathName


def make_folder(path: PathName) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
    return Path(path)


def write_folder(path: PathName, files: Mapping[str, str]) -> list[Path]:
    folder = make_folder(path)
    for name, text in files.items():
        write_text(folder / name, text)
    return [folder / name for name in files]
