"""Reading and writing template, task and program files. The extension gives the format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cennkit.files import native
from cennkit.model.backend import Job
from cennkit.model.errors import InputError
from cennkit.model.function import BooleanFunction
from cennkit.model.template import Template
from cennkit.storage.atomic import write_text
from cennkit.storage.text import PathName, naming, read_text


def read_job(path: PathName, overrides: Mapping[str, Any], find: Any) -> Job:
    text = read_text(path)
    with naming(path):
        return native.parse_document(text, Path(path).parent, find, overrides)


def save_template(path: PathName, template: Template | BooleanFunction) -> None:
    """Write a `.toml`, `.tem` or `.npz` file that loads as an equal template."""
    if Path(path).suffix.lower() == ".npz" and isinstance(template, Template):
        native.write_archive(path, template)
    elif Path(path).suffix.lower() == ".toml":
        write_text(path, native.format_document(template))
    else:
        raise InputError(f"cannot write {path}: name a .toml or .npz file")
