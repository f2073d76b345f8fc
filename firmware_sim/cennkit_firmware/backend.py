"""The `gmc` backend: the driver, the link and the firmware model, on an emulated board."""

from collections.abc import Iterable

from cennkit.gmc.chip import Chip
from cennkit.gmc.driver import GmcDevice
from cennkit.gmc.link.framed import FramedController
from cennkit.gmc.link.recording import Recorder
from cennkit.gmc.link.transport import ModelTransport
from cennkit.gmc.profile import DieProfile
from cennkit.model.size import Size
from cennkit.storage.text import PathName
from cennkit_emulator.gmc import Board, Fault, make_die
from cennkit_firmware.firmware import Firmware


def connect(
    *,
    chip: Chip | PathName | None = None,
    chips: Size | str | None = None,
    seed: int = 0,
    mismatch: float = 1.0,
    distribution: str = "normal",
    offset_compensation: bool = True,
    faults: Iterable[Fault | str] = (),
    profile: DieProfile | PathName | None = None,
    vcd: PathName | None = None,
    record: PathName | None = None,
    compare: bool = False,
) -> GmcDevice:
    """A board of the die that `make_die` gives, by default just large enough for each image.

    `vcd` is a waveform file to write, and `record` a recording of the link. With `compare`, a
    result that differs from the ideal one raises.
    """
    die = make_die(
        chip=chip,
        seed=seed,
        mismatch=mismatch,
        distribution=distribution,
        offset_compensation=offset_compensation,
        faults=faults,
        profile=profile,
    )
    recorder = None if record is None else Recorder(record)

    def open_controller(size: Size) -> FramedController:
        board = Board(die, size, vcd=vcd)
        transport = ModelTransport(Firmware(die.chip, size, board).feed, board.close)
        return FramedController(recorder.tap(transport) if recorder else transport)

    return GmcDevice(die.chip, open_controller, chips=chips, compare=compare, profile=die.profile)
