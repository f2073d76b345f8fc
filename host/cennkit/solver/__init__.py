"""The one integrator, and the shortcuts that are proved to agree with it."""
