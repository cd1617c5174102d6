"""Local training and averaging of the motion model on 302 devices, against pfl-research.

Both take the same step of the same model, and report the median of ten rounds, in the best of
two turns. pfl is handed its inputs already standardised.
"""

import sys
import time
from collections.abc import Sequence
from functools import partial, reduce
from operator import iadd
from pathlib import Path

import torch
import with_pfl
from measuring import Row
from plain import PlainModel
from workload import CODES, DEVICES, MODEL, ROUNDS, TRAINING, read_windows, start, write_windows

from fedauth.arrays import Floats
from fedauth.auth.features import Features, extract
from fedauth.auth.training import LocalData, LocalTrainer
from fedauth.parallel import cores
from fedauth.seeds import generator
from fedauth.threads import one_thread
from fedauth.workers import open_workers


def run(folder: Path) -> list[Row]:
    write_windows(folder)

    def once() -> list[float]:
        return [
            with_pfl.milliseconds(__file__, "fedauth", folder),
            with_pfl.milliseconds(__file__, "pfl", folder, process_a_core=True),
        ]

    ours, theirs = map(min, once(), once(), strict=True)
    return [{"fedauth, ms a round": ours, "pfl, a process a core": theirs, "ratio": theirs / ours}]


def in_fedauth(windows: Floats) -> list[float]:
    """Every local model comes back from its worker, as it must to reach a gate."""
    (encoder, weights), features = start(windows), [extract(own, MODEL) for own in windows]
    ends = []
    with one_thread(), open_workers(cores(), features, encoder) as workers:
        for number in range(ROUNDS + 1):
            local = LocalTrainer(
                encoder=encoder, global_model=weights, settings=TRAINING, number=number
            )
            models = workers.map(partial(_train, local, features), range(DEVICES))
            weights = reduce(iadd, models) / DEVICES
            ends.append(time.perf_counter())
    return ends


def _train(local: LocalTrainer, features: Sequence[Features], device: int) -> Floats:
    return local.train(LocalData(features[device], CODES[device], generator(local.number, device)))


def in_pfl(windows: Floats) -> list[float]:
    encoder, weights = start(windows)
    module = PlainModel(encoder, weights, CODES)
    inputs = [encoder.standardise(extract(own, MODEL)) for own in windows]
    same = encoder.forward(torch.tensor(weights), inputs[0])
    torch.testing.assert_close(module(inputs[0].modes, inputs[0].statistics), same)
    held = [(x.modes, x.statistics, torch.full([len(x)], n)) for n, x in enumerate(inputs)]
    return with_pfl.train(module, held, rounds=ROUNDS + 1, learning_rate=TRAINING.learning_rate)


if __name__ == "__main__":
    side = {"fedauth": in_fedauth, "pfl": in_pfl}[sys.argv[1]]
    with_pfl.report(side(read_windows(Path(sys.argv[2]))))
