"""Checking a user's own chip shell against the emulator. See docs/verify.md."""
