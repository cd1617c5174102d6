"""VMD of MotionSense's windows on one core, against vmdrs-py and vmdpy.

All three get the same channels of moving windows, scaled to unit power so that their tolerances
mean the same, and the same parameters: 6 modes, alpha 1000, tolerance 1e-7, up to 500 iterations.
fedauth computes in single precision, and the peers in double.
"""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import vmdpy
from measuring import Row
from numpy.linalg import norm
from threadpoolctl import threadpool_limits

from fedauth.arrays import Floats
from fedauth.auth.features import usable_windows
from fedauth.auth.settings import ModelSettings
from fedauth.data import open_data_set
from fedauth.signals.vmd import vmd

SIGNALS, REPEATS = 300, 3


def draw_signals() -> Floats:
    data, rng = open_data_set("motionsense", people=0, seed=0), np.random.default_rng(0)
    windows = [usable_windows(data.recordings(who), ModelSettings()) for who in data.people]
    signals = rng.choice(np.concatenate(windows).mT.reshape(-1, 150), SIGNALS, replace=False)
    signals = signals - signals.mean(axis=1, keepdims=True, dtype=float)
    return signals / signals.std(axis=1, keepdims=True)


def timed(decompose: Callable[[], Floats]) -> tuple[float, Floats]:
    """Return the least CPU time a signal over the repeats, and the modes."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        modes = decompose()
        seconds.append(time.process_time() - start)
    return min(seconds) / SIGNALS, modes


def run(folder: Path) -> list[Row]:
    def one_by_one(peer: Callable[..., Floats]) -> Floats:
        return np.array([peer(signal, 1000, 0, 6, 0, 1, 1e-7)[0] for signal in signals])

    signals = draw_signals()
    with threadpool_limits(1):
        found = {
            "fedauth": timed(lambda: vmd(signals)[0]),
            "vmdpy": timed(lambda: one_by_one(vmdpy.VMD)),
        }
        if find_spec("vmdrs_py"):  # it has no wheel for this Python, and needs Rust to build
            found["vmdrs-py"] = timed(lambda: one_by_one(import_module("vmdrs_py").VMD))
    ours, our_modes = found["fedauth"]
    return [
        {
            "": name,
            "µs a signal": 1e6 * seconds,
            "ratio": seconds / ours,
            "% apart": 100 * float(np.median(norm(modes - our_modes, axis=(1, 2)))) / 150**0.5,
        }
        for name, (seconds, modes) in found.items()
    ]
