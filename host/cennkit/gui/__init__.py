"""The browser workbench: a local page on which to draw, run and watch networks."""
