"""Signed updates, a quality gate and on-chain rewards, for any Flower app."""
