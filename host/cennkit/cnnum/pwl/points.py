"""Tables of (x, y) points, as instruments and spreadsheets save them."""

import csv
import math
import re

import numpy as np

from cennkit.cnnum.pwl.formula import Values
from cennkit.model.errors import InputError
from cennkit.storage.text import PathName, naming, read_text

_COMMA_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def load_points(path: PathName) -> Values:
    """The (n, 2) points of a CSV file: x, then y. Titles, a header and `#` comments are skipped."""
    text = read_text(path)
    with naming(path):
        return _points(text.replace("−", "-"))


def _points(text: str) -> Values:
    lines = [line.partition("#")[0] for line in text.split("\n")]
    last = next((line.strip() for line in reversed(lines) if re.search(r"\d", line)), "")
    delimiter = next((mark for mark in ";\t," if mark in last), " ")
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(lines, 1):
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"line {number}: {error}") from None
        cells = [cell.strip() for cell in cells if cell.strip()]
        # Above the data, a line that starts with a word is a title or the header.
        if (cells and (rows or re.fullmatch(r"[-+]?([\d.,][-+\d.,e]*|nan|inf)", cells[0].lower()))) or (len(cells) == 2 and re.match(r"[-+]?\.?\d", cells[0])):
            rows[number] = cells
    with_comma = [cell for cells in rows.values() for cell in cells if "," in cell]
    if with_comma and all(map(_COMMA_OR_THOUSANDS.fullmatch, with_comma)):
        raise InputError(
            f"the comma in {with_comma[0]} may mark decimals or thousands; "
            "save the numbers with a decimal point and no grouping"
        )
    return np.array([_point(number, cells) for number, cells in rows.items()]).reshape(-1, 2)


def _point(line: int, cells: list[str]) -> list[float]:
    try:
        point = [float(cell.replace(",", ".")) for cell in cells]
        if len(point) == 2 and all(map(math.isfinite, point)):
            return point
    except ValueError:
        pass
    raise InputError(
        f"line {line}: expected two finite numbers, x and y, not {' | '.join(cells)[:60]!r}"
    )
