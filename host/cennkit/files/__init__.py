"""Template, task, program and image files."""
