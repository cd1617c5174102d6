"""Federated averaging in pfl-research, and the ways in which it can be launched."""

import asyncio
import os
import socket
import time
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np
import torch
from measuring import python

from fedauth.parallel import cores


def milliseconds(*arguments: object, process_a_core: bool = False) -> float:
    """Run a script that ends with `report`, and return its time for a round."""
    launch, env = (), os.environ
    if process_a_core:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        launch = "-m", "torch.distributed.run", f"--nproc-per-node={cores()}"
        launch += "--master-addr=127.0.0.1", f"--master-port={port}"
        env = env | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    return 1000 * float(python(*launch, *arguments, env=env).output.split()[-1])


def report(ends: Sequence[float]) -> None:
    """Print the median time between the ends of rounds."""
    if os.environ.get("RANK", "0") == "0":
        print(median(later - earlier for earlier, later in pairwise(ends)))


def train(
    module: torch.nn.Module,
    held: Sequence[tuple[torch.Tensor, ...]],
    *,
    rounds: int,
    learning_rate: float,
    batch_size: int | None = None,
) -> list[float]:
    """Have every device pass once over what it holds, and return the time of each round's end."""
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.callback.base import TrainingProcessCallback
    from pfl.data.dataset import Dataset
    from pfl.data.federated_dataset import FederatedDataset
    from pfl.data.sampling import get_user_sampler
    from pfl.hyperparam import NNTrainHyperParams
    from pfl.metrics import Metrics
    from pfl.model.pytorch import PyTorchModel

    class Clock(TrainingProcessCallback):
        def after_central_iteration(self, *_: object, **__: object) -> tuple[bool, Metrics]:
            ends.append(time.perf_counter())
            return False, Metrics()

    data, ends = [*map(Dataset, held)], []
    asyncio.set_event_loop(asyncio.new_event_loop())  # it expects one, as older Pythons made
    np.random.seed(0)  # noqa: NPY002 (pfl's workers must draw the same cohorts from it)
    sampler = get_user_sampler("minimize_reuse", [*range(len(data))])
    devices = FederatedDataset(data.__getitem__, sampler)
    FederatedAveraging().run(
        NNAlgorithmParams(
            rounds, evaluation_frequency=10**6, train_cohort_size=len(data), val_cohort_size=0
        ),
        SimulatedBackend(devices, devices),
        PyTorchModel(module, torch.optim.SGD, torch.optim.SGD(module.parameters(), lr=1)),
        NNTrainHyperParams(
            local_num_epochs=1, local_learning_rate=learning_rate, local_batch_size=batch_size
        ),
        callbacks=[Clock()],
        send_metrics_to_platform=False,
    )
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    return ends
