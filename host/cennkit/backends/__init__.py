"""The backend registry, and the ideal network."""
