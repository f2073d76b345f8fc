"""A job as text for a person, and as plain values for a script."""

from typing import Any, Protocol, cast

import numpy as np

from cennkit.files.native import format_function, tidy
from cennkit.files.tem import format_matrix
from cennkit.model.backend import Job
from cennkit.model.function import BooleanFunction
from cennkit.model.size import Size
from cennkit.model.template import Template, Weights


class _Program(Protocol):
    def describe(self) -> str: ...

    def summary(self) -> dict[str, Any]: ...


def summarise(job: Job) -> dict[str, Any]:
    """What `cennkit show --json` prints."""
    if isinstance(job, BooleanFunction):
        values = {"function": format_function(job), "boundary": job.boundary}
    elif isinstance(job, Template):
        keys = ("A", "B", "z", "state", "boundary", "binary", "notes")
        values = {key: np.asarray(getattr(job, key)).tolist() for key in keys}
    else:
        return cast(_Program, job).summary()
    return {"name": job.name, "description": job.description} | values


def describe(job: Job) -> str:
    """What `cennkit show` prints."""
    if isinstance(job, BooleanFunction):
        rows = {"function": format_function(job), "boundary": _text(job.boundary)}
    elif isinstance(job, Template):
        matrices = {"A": job.A, "B": job.B}
        rows = {
            k: format_matrix(m) + "\n" if m.ndim == 2 else _text(m) for k, m in matrices.items()
        }
        rows |= {key: _text(getattr(job, key)) for key in ("z", "state", "boundary")}
        if rows["state"] == "image":
            rows["state"] = "image (give it with --state)"
        rows["binary"] = "yes (images are thresholded at mid-grey)" if job.binary else "no"
    else:
        return cast(_Program, job).describe()
    lines = [": ".join(filter(None, [job.name, job.description])), ""]
    for key, text in rows.items():
        lines += [f"{'' if i else key:10}{row}".rstrip() for i, row in enumerate(text.split("\n"))]
    return "\n".join(lines)


def _text(value: str | float | Weights) -> str:
    if not isinstance(value, np.ndarray):
        return value if isinstance(value, str) else str(tidy(value))
    return f"{Size(*value.shape[:2])} cells, from {value.min():g} to {value.max():g}"
