"""The frames of the page's two arrays. All motion is the solver's, through its `Stepper`."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from cennkit.backends.ideal import Ideal
from cennkit.gui.form import Experiment, pack, unpack
from cennkit.model.errors import InputError
from cennkit.model.image import Floats
from cennkit.pictures.stages import Playback
from cennkit.solver.network import Network
from cennkit.solver.stepper import Stepper

_SAMPLE_SPACING = 0.2
"""In τ. A frame that spans more holds several states, so that the oscilloscope stays smooth."""

_MOST_SAMPLES = 4
_CELLS_A_FRAME = 1 << 14
_CELL_STEPS_A_FRAME = 1 << 22
"""Some milliseconds of work. A network that needs more runs slower than the page asks."""


def ideal_frame(
    experiment: Experiment, state: str | None, time: float, until: float
) -> dict[str, Any]:
    """Take the ideal array from `state` at `time` towards `until`; with no state, from x(0).

    The page holds the state, so that whatever is drawn on it simply goes on from there.
    """
    network, x0 = _network(experiment)
    stepper = Stepper(network, x0 if state is None else unpack(state, x0.shape))
    affordable = stepper.step * (_CELL_STEPS_A_FRAME // max(x0.size, 1024))
    span = min(max(until - time, 0), affordable)
    samples = []
    for moment in _moments(0, span, x0.size):
        stepper.advance_to(moment)
        samples.append({"time": time + stepper.time, "state": pack(stepper.state)})
    return {
        "samples": samples,
        "output": pack(stepper.output),
        "final": stepper.final,
        "step": stepper.step,
        "clock": time + span,
    }


def die_frame(playback: Playback, until: float) -> dict[str, Any]:
    """Take a die on to `until`, in τ since the start of its first run."""
    end = min(until, playback.rehearsal.duration)
    if end < 0:
        raise InputError("a die cannot be shown before its start")
    samples = []
    for moment in _moments(min(playback.time, end), end, playback.state.size):
        playback.seek(moment)
        samples.append({"time": playback.time, "state": pack(playback.state)})
    return {
        "samples": samples,
        "output": pack(playback.output),
        "final": until >= playback.rehearsal.duration,
        "pass": playback.stage.number,
        "caption": playback.caption,
    }


@lru_cache(maxsize=4)
def _network(experiment: Experiment) -> tuple[Network, Floats]:
    stepper = Ideal(**experiment.cell).start(experiment.perturbed, experiment.image)
    return stepper.network, stepper.state


def _moments(start: float, end: float, cells: int) -> list[float]:
    wanted = math.ceil((end - start) / _SAMPLE_SPACING)
    count = max(1, min(wanted, _MOST_SAMPLES, _CELLS_A_FRAME // cells))
    return list(map(float, np.linspace(start, end, count + 1)[1:]))
