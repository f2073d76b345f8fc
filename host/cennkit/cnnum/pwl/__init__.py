"""Piecewise-linear point functions: fitting them, and building them from saturating passes."""
