from .axes import Axis
from .bring_up import Stage, StageFailed, bringup
from .calibration import Calibration, calibrate
from .self_test import Finding, SelfTest, selftest
from .sweep import Shmoo, shmoo

__all__ = [
    "Axis",
    "Calibration",
    "Finding",
    "SelfTest",
    "Shmoo",
    "Stage",
    "StageFailed",
    "bringup",
    "calibrate",
    "selftest",
    "shmoo",
]
