"""Time VMD on one core against vmdpy and vmdrs-py: `python simulations/benchmarks/vmd.py DATA`.

All three get the same channels of moving windows, scaled to unit power so that their tolerances
mean the same, and the same parameters: 6 modes, alpha 1000, tolerance 1e-7, up to 500 iterations.
"""

import platform
import sys
import time
from collections.abc import Callable
from importlib.metadata import version

import numpy as np
import vmdpy
import vmdrs_py
from threadpoolctl import threadpool_limits

from fedauth.arrays import Floats
from fedauth.auth.features import usable_windows
from fedauth.auth.settings import ModelSettings
from fedauth.data import open_data_set
from fedauth.signals.vmd import vmd

SIGNALS, REPEATS = 300, 3


def draw_signals(source: str) -> Floats:
    data, rng = open_data_set(source, people=24, seed=0), np.random.default_rng(0)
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


def main(source: str) -> None:
    signals = draw_signals(source)
    peers = {"vmdpy": vmdpy.VMD, "vmdrs-py": vmdrs_py.VMD}
    ours, modes = timed(lambda: vmd(signals)[0])
    print(
        f"{SIGNALS} signals from {source}, {platform.machine()}, Python {platform.python_version()}"
    )
    print(f"fedauth, on numba {version('numba')}: {1e6 * ours:.0f} µs a signal")
    for name, peer in peers.items():
        theirs, found = timed(
            lambda p=peer: np.array([p(s, 1000, 0, 6, 0, 1, 1e-7)[0] for s in signals])
        )
        gap = np.median(np.linalg.norm(found - modes, axis=(1, 2))) / np.sqrt(150)
        print(
            f"{name} {version(name)}: {1e6 * theirs:.0f} µs a signal, {theirs / ours:.0f} times as "
            f"long; the modes differ by a median {gap:.2%} of the signal"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
