"""What a given template does: how robustly, how quickly, and whether timing matters."""
