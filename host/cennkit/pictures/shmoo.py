"""The shmoo plot: where a job passes, and by how many pixels it fails elsewhere."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from cennkit.pictures.figures import drawing
from cennkit.storage.text import PathName

Labels = tuple[str, Sequence[str]]
"""An axis' name, and its values as text."""

_COLOURS = {"ok": "#4393c3", "unsettled": "#b2abd2", "silent": "#bdbdbd"}
_MOST_TICKS = 20


def draw_shmoo(
    path: PathName, title: str, x: Labels, y: Labels, marks: Sequence[Sequence[str]]
) -> None:
    """`marks` has a row for each of `y`, of counts of wrong pixels, ok, unsettled or silent."""
    worst = max((int(mark) for row in marks for mark in row if mark.isdigit()), default=1)
    reds = colormaps["Oranges"]

    def colour(mark: str) -> tuple[float, float, float, float]:
        return reds(0.25 + 0.4 * int(mark) / worst) if mark.isdigit() else to_rgba(_COLOURS[mark])

    with drawing(path, (7.5, 5.5)) as figure:
        axes = figure.add_subplot()
        colours = np.array([[colour(mark) for mark in row] for row in marks])
        edges = (np.arange(len(labels) + 1) - 0.5 for _, labels in (x, y))
        numbered = max(colours.shape[:2]) <= _MOST_TICKS
        axes.pcolormesh(*edges, colours, edgecolors="white", linewidth=float(numbered))
        for row, col in np.ndindex(colours.shape[:2]) if numbered else ():
            if marks[row][col].isdigit():
                axes.text(col, row, marks[row][col], ha="center", va="center", fontsize=9)
        for axis, (name, labels) in ((axes.xaxis, x), (axes.yaxis, y)):
            every = -(-len(labels) // _MOST_TICKS)
            axis.set_ticks(range(0, len(labels), every), labels[::every])
            axis.set_label_text(name.replace("-", " "))
        axes.tick_params(axis="x", labelrotation=45)
        axes.set_title(title, parse_math=False)
        shown = {mark for row in marks for mark in row}
        keys = [Patch(color=colour("ok"), label="pass")]
        keys.append(Patch(color=colour(str(worst)), label="wrong pixels"))
        keys += [Patch(color=c, label=m) for m, c in _COLOURS.items() if m in shown - {"ok"}]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
