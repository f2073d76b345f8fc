from .firmware import Firmware
from .noise import Noise
from .sequencer import PinController
from .virtual.bench import VirtualBench

__all__ = ["Firmware", "Noise", "PinController", "VirtualBench"]
