"""Templates found by stochastic search, from example images."""
