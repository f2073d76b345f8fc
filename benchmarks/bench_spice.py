"""The emulator's transient against ngspice's, on the same programmed die."""

from collections.abc import Iterator

import numpy as np

import cennkit
from benchmarks.measure import Figure, seconds
from cennkit_emulator.spice import make_circuit, simulate

TAUS = 20
RELTOL = 1e-3
"""ngspice's default, at which it is several times faster than at our netlists' own."""


def figures() -> Iterator[Figure]:
    image = np.random.default_rng(0).random((48, 32)) < 0.4
    circuit = make_circuit(cennkit.load_template("hole-filling"), image, time=TAUS)
    finals = []
    ours = seconds(lambda: circuit.emulate([circuit.run_cycles]))
    theirs = seconds(lambda: finals.append(simulate(circuit, RELTOL)[1][-1]), 1, warm=False)
    analog = circuit.die.chip.analog
    error = np.abs(finals[0] / analog.unit_volts - circuit.emulate([circuit.run_cycles])[0])
    yield Figure(
        f"emulator against ngspice: {image.size} cells for {TAUS} τ",
        theirs / ours,
        at_least=1000,
        detail=f"{ours * 1e3:.1f} ms, with drawing the die, against {theirs:.1f} s; final states "
        f"differ by up to {error.max() / analog.swing:.2%} of the swing",
    )
