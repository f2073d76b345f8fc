"""The programs that simulate and build the RTL."""

import shutil

from cennkit.model.errors import DeviceError

_PACKAGES = {
    "iverilog": "iverilog",
    "vvp": "iverilog",
    "yosys": "yosys",
    "nextpnr-ice40": "nextpnr-ice40",
    "icepack": "fpga-icestorm",
}


def require(*programs: str) -> None:
    """Refuse at once if any program is missing, and name the packages to install."""
    if missing := [program for program in programs if not shutil.which(program)]:
        packages = " ".join(dict.fromkeys(_PACKAGES[program] for program in missing))
        raise DeviceError(
            f"cannot find {' or '.join(missing)}; on Debian or Ubuntu, run: apt install {packages}"
        )


def first_error(log: str) -> str:
    """The line of a tool's output that best says what went wrong."""
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["it printed nothing"]
    signs = ("error", "not found", "sorry", "fatal")
    return next((line for line in lines if any(s in line.lower() for s in signs)), lines[-1])
