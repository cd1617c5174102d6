"""Error rates of a verifier. A higher score always means "more like the owner"."""

import numpy as np

from fedauth.arrays import Floats


def error_curve(genuine: Floats, impostor: Floats) -> tuple[Floats, Floats]:
    """Return the false-accept (falling) and false-reject (rising) rates at every threshold."""
    thresholds = np.append(np.unique(np.concatenate([genuine, impostor])), np.inf)
    false_accepts = 1 - np.searchsorted(np.sort(impostor), thresholds) / len(impostor)
    false_rejects = np.searchsorted(np.sort(genuine), thresholds) / len(genuine)
    return false_accepts, false_rejects


def equal_error_rate(genuine: Floats, impostor: Floats) -> float:
    """Return the rate at which the two errors meet, interpolating between thresholds."""
    false_accepts, false_rejects = error_curve(genuine, impostor)
    return float(np.interp(0, false_rejects - false_accepts, false_rejects))
