"""Randomness that depends on a seed and a purpose, never on the order of calls."""

import hashlib
import json

import numpy as np


def derive(seed: int, *purpose: str | int) -> bytes:
    """Return 32 bytes that differ for every seed and purpose."""
    return hashlib.sha256(json.dumps([seed, *purpose]).encode()).digest()


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return an independent stream, such as `generator(seed, "batch", round, identity)`."""
    return np.random.default_rng(int.from_bytes(derive(seed, *purpose)))
