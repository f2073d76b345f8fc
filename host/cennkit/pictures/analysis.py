"""The plots of `analyze`: states against time, and robustness against speed."""

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import PercentFormatter

from cennkit.design.analysis.transient import Trajectories
from cennkit.design.synthesis.speed import TradeOff
from cennkit.pictures.figures import drawing
from cennkit.storage.text import PathName


def plot_trajectories(path: PathName, paths: Trajectories, title: str = "") -> None:
    with drawing(path, (8.5, 4.5)) as figure:
        axes = figure.add_subplot()
        axes.axhspan(-1, 1, color="0.93", label="linear region")
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(paths.cells)))
        for cell, states, colour in zip(paths.cells, paths.states.T, colours, strict=True):
            axes.plot(paths.times, states, color=colour, label="row {}, column {}".format(*cell))
        if paths.settling_time is not None:
            label = f"settled at {paths.settling_time:.3g} τ"
            axes.axvline(paths.settling_time, color="0.3", linestyle=":", label=label)
        axes.set(xlabel="time (τ)", ylabel="state x", xlim=(0, paths.times[-1]))
        axes.set_title(title, parse_math=False)
        figure.legend(loc="outside right upper", fontsize="small", frameon=False)


def plot_trade_off(path: PathName, curve: TradeOff, title: str = "") -> None:
    with drawing(path, (6.5, 4.5)) as figure:
        axes = figure.add_subplot()
        label = f"the quickest found with the same rules, at norm {curve.norm:.4g}"
        axes.plot(curve.robustness, curve.settling_time, "o-", markersize=4, label=label)
        axes.plot(*curve.own, "*", markersize=14, label="this template")
        axes.set(xlabel="rule robustness", ylabel="settling time on the standard images (τ)")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(title, parse_math=False)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
