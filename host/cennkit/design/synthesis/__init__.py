"""From a task to the most robust or the quickest template that does it."""
