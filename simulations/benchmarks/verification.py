"""Time a decision on one window, and `fedauth verify` on ever longer synthetic recordings."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.auth.model import Model
from fedauth.auth.profile import Profile
from fedauth.auth.threads import one_thread
from fedauth.data import Recording, open_data_set
from fedauth.data.convert import CHANNEL_NAMES
from fedauth.signals.channels import RATE

SECONDS = 60, 3_600, 36_000


def one_window(profile: Profile, window: np.ndarray) -> float:
    began = time.process_time()
    profile.verify([Recording(window)])
    return time.process_time() - began


def whole_process(*arguments: Path | str) -> str:
    """A child's peak memory starts from its parent's at the fork, so this one stays small."""
    began, command = time.perf_counter(), [sys.executable, "-m", "fedauth", *map(str, arguments)]
    _, _, used = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    cpu, wall = used.ru_utime + used.ru_stime, time.perf_counter() - began
    return f"{cpu:.1f} s of CPU, {wall:.1f} s on the clock, {used.ru_maxrss / 1024:,.0f} MB"


def main(run: Path, folder: Path) -> None:
    data, model = open_data_set("synthetic", people=1, seed=1), Model.read(run)
    recordings = data.recordings(data.people[0])
    profile = Profile.enroll(model, recordings * 4)  # enough for a classifier of full size
    profile.write(folder / "profile")
    times = [one_window(profile, window) for window in model.background.windows[:300]]
    print(f"One window: {1000 * statistics.median(times):.1f} ms of CPU")
    walk = np.resize(recordings[0].signal, (60 * RATE, len(CHANNEL_NAMES)))
    minute = pl.DataFrame(walk, CHANNEL_NAMES, orient="row")
    for seconds in SECONDS:
        with (folder / "walk.csv").open("wb") as file:
            for start in range(0, seconds, 60):
                rows = minute.with_columns(time=start + np.arange(len(minute)) / RATE)
                rows.write_csv(file, include_header=not start, float_precision=5)
        cost = whole_process("verify", folder / "walk.csv", "--profile", folder / "profile")
        print(f"{seconds:,} s of walking: {cost}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"{__doc__} For Linux.")
    parser.add_argument("run", type=Path, metavar="RUN")
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        main(parser.parse_args().run, Path(scratch))
