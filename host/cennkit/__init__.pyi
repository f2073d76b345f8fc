from .backends.registry import connect
from .files.images import load_image, save_image
from .files.templates import save_template
from .gmc.chip import Chip
from .gmc.chip_file import load_chip
from .gmc.compare import WrongImage
from .gmc.compiler.front import compile
from .gmc.program import Program
from .gmc.program_file import save_program
from .handoff.decoding import decode
from .handoff.exporting import export
from .library.lookup import builtin_templates, load_template
from .model.backend import Backend, Result
from .model.errors import (
    CennkitError,
    CheckFailed,
    DeviceError,
    InputError,
    NoResult,
    NotRealisable,
    NotSettled,
)
from .model.function import BooleanFunction
from .model.template import Template

__all__ = [
    "Backend",
    "BooleanFunction",
    "CennkitError",
    "CheckFailed",
    "Chip",
    "DeviceError",
    "InputError",
    "NoResult",
    "NotRealisable",
    "NotSettled",
    "Program",
    "Result",
    "Template",
    "WrongImage",
    "builtin_templates",
    "compile",
    "connect",
    "decode",
    "export",
    "load_chip",
    "load_image",
    "load_template",
    "save_image",
    "save_program",
    "save_template",
]
