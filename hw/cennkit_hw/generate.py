"""The generated files that the repository holds. Renew them from its root with this module."""

from pathlib import Path

from cennkit.storage.atomic import write_text
from cennkit_hw.bitstream import plan_build
from cennkit_hw.register_map import register_map
from cennkit_hw.verilog import generated


def checked_in() -> dict[Path, str]:
    """Those of the default build, for readers and editors. Each real build generates its own."""
    build = plan_build()
    files = {Path("hw/generated", name): text for name, text in generated(build).items()}
    return files | {Path("docs/registers.md"): register_map(build.chip)}


if __name__ == "__main__":
    for path, text in checked_in().items():
        write_text(path, text)
