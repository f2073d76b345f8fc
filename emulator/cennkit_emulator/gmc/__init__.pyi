from .board import Board
from .core import Core, Phase
from .die import Die, make_die
from .effects import Effects
from .faults import FAULT_KINDS, Fault
from .silicon import true_profile
from .stepping import start_run
from .switches import Switches
from .waveform import Waveform

__all__ = [
    "FAULT_KINDS",
    "Board",
    "Core",
    "Die",
    "Effects",
    "Fault",
    "Phase",
    "Switches",
    "Waveform",
    "make_die",
    "start_run",
    "true_profile",
]
