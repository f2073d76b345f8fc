"""The commands that the emulator adds to `cennkit`."""
