"""Local training and averaging of an MLP on Fashion-MNIST, against pfl-research and ByzFL.

Each device takes ten steps a round. The figure is the median round, in the best of two turns. The
peers are handed their batches already drawn and scaled; fedauth draws and scales its own.
"""

import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch
import with_pfl
from fashion import TRAINING, Fashion, one_round
from measuring import Row
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from fedauth.parallel import cores
from fedauth.seeds import generator
from fedauth.storage import Arrays
from fedauth.tasks.parties import Assignment, Job
from fedauth.threads import one_thread
from fedauth.workers import open_workers

ROUNDS = {20: 30, 500: 4}  # by the number of devices


def run(folder: Path) -> list[Row]:
    return [_compare(devices, folder) for devices in ROUNDS]


def _compare(devices: int, folder: Path) -> Row:
    def once() -> list[float]:
        return [
            with_pfl.milliseconds(__file__, side, devices, folder, process_a_core=side == "pfl")
            for side in SIDES
        ]

    ours, pfl, byzfl = map(min, once(), once(), strict=True)
    times = {"fedauth, ms a round": ours, "pfl, a process a core": pfl, "ByzFL": byzfl}
    return {"devices": devices, **times, "ratio": min(pfl, byzfl) / ours}


def in_fedauth(task: Fashion, network: torch.nn.Module, rounds: int) -> list[float]:
    model, devices, ends = task.model, range(len(task.held)), []
    with one_thread(), open_workers(cores(), task) as workers:
        for number in range(rounds):
            total = {name: np.zeros_like(array) for name, array in model.items()}
            for local in workers.map(partial(_train, task, number, model), devices):
                for name, array in local.items():
                    total[name] += array
            model = {name: array / len(devices) for name, array in total.items()}
            ends.append(time.perf_counter())
    network.load_state_dict({name: torch.tensor(array) for name, array in model.items()})
    return ends


def _train(task: Fashion, number: int, model: Arrays, device: int) -> Arrays:
    job = Job(task.held[device], "", generator(number, device))
    return task.world.population.validator.trainer.train(Assignment(number, model, [], {}), job)


def in_pfl(task: Fashion, network: torch.nn.Module, rounds: int) -> list[float]:
    network.loss = lambda x, y, **_: cross_entropy(network(x), y.long())
    network.metrics = lambda *_, **__: {}
    return with_pfl.train(
        network,
        [one_round(examples, generator(0)) for examples in task.held],
        rounds=rounds,
        learning_rate=TRAINING.learning_rate,
        batch_size=TRAINING.batch_size,
    )


def in_byzfl(task: Fashion, network: torch.nn.Module, rounds: int) -> list[float]:
    """The loop of its own benchmark's FedAvg. It has no way to use more processes in one run."""
    for unused in "torchvision", "seaborn":  # for its data sets and figures
        sys.modules[unused] = MagicMock()
    import byzfl

    byzfl.fed_framework.models.ours = task.network
    common = {"model_name": "ours", "device": "cpu", "optimizer_name": "SGD", "weight_decay": 0.0}
    common |= {
        "learning_rate": TRAINING.learning_rate,
        "milestones": [],
        "learning_rate_decay": 1.0,
    }
    local = {"loss_name": "CrossEntropyLoss", "LabelFlipping": False, "nb_labels": 10}
    local |= {"momentum": 0.0, "store_per_client_metrics": False}
    clients, ends = [], []
    for examples in task.held:
        parts = (tensor.chunk(TRAINING.steps) for tensor in one_round(examples, generator(0)))
        batches = DataLoader([*zip(*parts, strict=True)], batch_size=None, collate_fn=tuple)
        clients.append(byzfl.Client(common | local | {"training_dataloader": batches}))
    average = {"aggregator_info": {"name": "Average", "parameters": {}}, "pre_agg_list": []}
    server = byzfl.Server(common | average | {"test_loader": batches})
    for _ in range(rounds):
        for client in clients:
            client.set_model_state(server.get_dict_parameters())
            client.compute_model_update(TRAINING.steps)
        server.update_model_with_weights([client.get_flat_parameters() for client in clients])
        ends.append(time.perf_counter())
    network.load_state_dict(server.get_dict_parameters())
    return ends


SIDES = {"fedauth": in_fedauth, "pfl": in_pfl, "byzfl": in_byzfl}

if __name__ == "__main__":
    side, devices, folder = sys.argv[1:]
    task = Fashion.deal(int(devices), Path(folder))
    ends = SIDES[side](task, network := task.network(), ROUNDS[int(devices)] + 1)
    assert task.accuracy(network) > 0.6, "it has not learnt"
    with_pfl.report(ends)
