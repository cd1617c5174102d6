"""Grids of simulations, their reports, and the studies that reproduce the papers."""
