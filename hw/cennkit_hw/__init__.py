"""The RTL of the chips' digital shell and the board controller, and the tools that run it."""
