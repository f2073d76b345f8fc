from .assembler import Assembly, assemble
from .builder import Builder, Memory
from .jobs import as_program
from .language import load_program, parse_program, save_program
from .machine import Machine, load_machine
from .program import Program
from .pwl.compiler import CompiledPwl, compile_pwl
from .pwl.fit import Fit, fit_pwl
from .pwl.plot import plot_pwl

__all__ = [
    "Assembly",
    "Builder",
    "CompiledPwl",
    "Fit",
    "Machine",
    "Memory",
    "Program",
    "as_program",
    "assemble",
    "compile_pwl",
    "fit_pwl",
    "load_machine",
    "load_program",
    "parse_program",
    "plot_pwl",
    "save_program",
]
