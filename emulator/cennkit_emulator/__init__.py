"""Emulated silicon: gm-C dies and boards, and the CNN Universal Machine."""
