"""A whole simulation on Fashion-MNIST, against Flower's own simulation of plain FedAvg.

fedauth signs, seals, judges and pays for every update, and writes its report. Flower trains the
same MLP on the same devices, averages, and tests once. Both are timed as whole processes.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from fashion import SETTINGS, TRAINING, Fashion, one_round
from flower_on_ray import simulate
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from measuring import Row, fedauth, python
from torch.nn.functional import cross_entropy

from fedauth.app.results import Results
from fedauth.tasks.examples import Examples

ROUNDS = {20: 60, 500: 10}  # by the number of devices


def run(folder: Path) -> list[Row]:
    rows = []
    for devices, rounds in ROUNDS.items():
        settings = SETTINGS | {"devices": devices, "rounds": rounds}
        options = (f"--{name}={value}" for name, value in settings.items())
        ours = fedauth("simulate", *options, "--out", out := folder / str(devices))
        theirs = python(__file__, devices, folder)
        rows.append(
            {
                "devices": devices,
                "rounds": rounds,
                "fedauth, s": ours.seconds,
                "MB": ours.megabytes,
                "accuracy": 100 * Results.read(out).summary["accuracy"],
                "Flower, s": theirs.seconds,
                "its MB": theirs.megabytes,
                "its accuracy": 100 * float(theirs.output.split()[-1]),
                "ratio": theirs.seconds / ours.seconds,
            }
        )
    return rows


def _client(network: torch.nn.Module, held: list[Examples]) -> ClientApp:
    app, rng = ClientApp(), np.random.default_rng(0)
    optimizer = torch.optim.SGD(network.parameters(), TRAINING.learning_rate)

    @app.train()
    def train(message: Message, context: Context) -> Message:
        examples = held[int(context.node_config["partition-id"])]
        network.load_state_dict(message.content["arrays"].to_torch_state_dict())
        parts = (tensor.chunk(TRAINING.steps) for tensor in one_round(examples, rng))
        for x, y in zip(*parts, strict=True):
            optimizer.zero_grad()
            cross_entropy(network(x), y).backward()
            optimizer.step()
        count = MetricRecord({"num-examples": len(examples)})
        reply = RecordDict({"arrays": ArrayRecord(network.state_dict()), "metrics": count})
        return Message(reply, reply_to=message)

    return app


if __name__ == "__main__":
    devices = int(sys.argv[1])
    task, server = Fashion.deal(devices, Path(sys.argv[2])), ServerApp()
    network = task.network()

    @server.main()
    def average(grid: Grid, context: Context) -> None:
        strategy = FedAvg(fraction_evaluate=0, min_available_nodes=devices, min_train_nodes=devices)
        result = strategy.start(grid, ArrayRecord(network.state_dict()), ROUNDS[devices])
        network.load_state_dict(result.arrays.to_torch_state_dict())

    simulate(server, partial(_client, task.network(), task.held), devices)
    print(task.accuracy(network))
