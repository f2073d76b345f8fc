"""Where the example of a second chip lies, and the tables of its datasheet."""

import re
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
WREN = EXAMPLES / "other-chip"


def datasheet_table(heading):
    """The rows, as lists of text, of the table whose first column has this heading."""
    text = (WREN / "datasheet.md").read_text()
    (body,) = re.findall(rf"^\| {heading} \|.*\n[-|]+\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in body.splitlines()]
