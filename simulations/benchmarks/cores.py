"""A sealed round on two cores against one, as the median of a run's rounds after the first."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import Row, fedauth

from fedauth.app.results import Results

IMAGES = "--task classification --data fashion-mnist"
RUNS = {
    "Motion, 300 devices": "--devices 300 --rounds 3 --set evaluation.devices=1",
    "Motion, 12 devices": "--rounds 15",
    "Fashion-MNIST, 100 devices": f"{IMAGES} --devices 100 --rounds 4",
}


def run(folder: Path) -> list[Row]:
    rows = []
    for number, (name, options) in enumerate(RUNS.items()):
        seconds, models = [], set()
        for count in 1, 2:
            out = folder / f"{number}-{count}"
            with _held_to(count):
                fedauth("simulate", *options.split(), "--set", "evaluation.every=0", "--out", out)
            seconds.append(Results.read(out).rounds["seconds"][1:].median())
            models.add(Results.read(out).summary["model_sha256"])
        assert len(models) == 1
        one, two = seconds
        rows.append({"": name, "one core, s": one, "two cores, s": two, "ratio": one / two})
    return rows


@contextmanager
def _held_to(count: int) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
