"""Pictures of images, runs and results."""
