"""Ten rounds of 302 devices from raw windows, against Flower on Ray, vmdpy and `nn.LSTM`.

Both sides are whole processes that pass Flower's messages, with no signing, gate or chain. The peer
decomposes each window once, and borrows fedauth's statistics. vmdpy cannot be given a number of
iterations, so it gets a tolerance at which it takes 28 on average, against fedauth's 30.
"""

import sys
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import vmdpy
from flower_on_ray import simulate
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from measuring import Row, python
from plain import PlainModel
from workload import (
    CODES,
    DEVICES,
    MODEL,
    NAMES,
    ROUNDS,
    TRAINING,
    read_windows,
    start,
    write_windows,
)

from fedauth.app.client import read_assignment, reply_with
from fedauth.arrays import Floats
from fedauth.auth.encoder import WEIGHTS, Encoder
from fedauth.auth.features import extract
from fedauth.auth.training import LocalData, LocalTrainer
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.messages import ARRAYS, CONFIG, ROUND, SELECTED
from fedauth.federation.weights import pack, unpack
from fedauth.parallel import cores, in_parallel
from fedauth.seeds import generator
from fedauth.threads import one_thread

TOLERANCE = 1e-2


def run(folder: Path) -> list[Row]:
    write_windows(folder)
    ours, peer = (
        python("-c", f"import raw_windows as r; r.with_{side}()", folder)
        for side in ("fedauth", "flower")
    )
    return [
        {"": name, "seconds": u.seconds, "MB": u.megabytes, "ratio": u.seconds / ours.seconds}
        for name, u in {"fedauth": ours, "Flower, Ray, vmdpy and nn.LSTM": peer}.items()
    ]


def with_fedauth() -> None:
    windows, client = read_windows(Path(sys.argv[1])), ClientApp()

    @client.train()
    def train(message: Message, context: Context) -> Message:
        device, asked = int(context.node_config["partition-id"]), read_assignment(message)
        trainer = LocalTrainer(
            encoder=encoder,
            global_model=asked.model[WEIGHTS],
            settings=TRAINING,
            number=asked.number,
        )
        data = LocalData(features[device], CODES[device], generator(0, asked.number, device))
        return reply_with({WEIGHTS: trainer.train(data)}, message)

    with one_thread():
        encoder, weights = start(windows)
        features = [*in_parallel(partial(extract, settings=MODEL), windows, cores())]
        grid = LocalGrid(client, DEVICES, workers=cores())
        for number in range(1, ROUNDS + 1):
            config = ConfigRecord({ROUND: number, SELECTED: " ".join(NAMES)})
            content = RecordDict({ARRAYS: pack({WEIGHTS: weights}), CONFIG: config})
            replies = grid.send_and_receive(
                Message(content, n, "train") for n in grid.get_node_ids()
            )
            weights = sum(unpack(reply.content[ARRAYS])[WEIGHTS] for reply in replies) / DEVICES


def with_flower() -> None:
    folder, server, client = Path(sys.argv[1]), ServerApp(), ClientApp()

    @client.train()
    def train(message: Message, context: Context) -> Message:
        device, (_, module) = int(context.node_config["partition-id"]), _model(folder)
        module.load_state_dict(message.content["arrays"].to_torch_state_dict())
        modes, statistics = _inputs(folder, device)
        optimizer = torch.optim.SGD(module.parameters(), TRAINING.learning_rate)
        optimizer.zero_grad()
        module.loss(modes, statistics, torch.full([len(modes)], device)).backward()
        optimizer.step()
        count = MetricRecord({"num-examples": len(modes)})
        content = RecordDict({"arrays": ArrayRecord(module.state_dict()), "metrics": count})
        return Message(content, reply_to=message)

    @server.main()
    def main(grid: Grid, context: Context) -> None:
        strategy = FedAvg(fraction_evaluate=0, min_train_nodes=DEVICES, min_available_nodes=DEVICES)
        result = strategy.start(grid, ArrayRecord(_model(folder)[1].state_dict()), ROUNDS)
        assert len(result.train_metrics_clientapp) == ROUNDS

    simulate(server, lambda: client, DEVICES)
    assert len([*folder.glob("*.npz")]) == DEVICES


@cache
def _model(folder: Path) -> tuple[Encoder, PlainModel]:
    encoder, weights = start(read_windows(folder))
    return encoder, PlainModel(encoder, weights, CODES)


@cache
def _inputs(folder: Path, device: int) -> list[torch.Tensor]:
    """Another actor may have the device next time, so its features go to disk as well."""
    if not (path := folder / f"{device}.npz").exists():
        with patch("fedauth.auth.features.vmd", _vmdpy):
            inputs = _model(folder)[0].standardise(extract(read_windows(folder)[device], MODEL))
        np.savez(path, inputs.modes, inputs.statistics)
    return [*map(torch.from_numpy, np.load(path).values())]


def _vmdpy(signals: Floats, *, modes: int, iterations: int) -> tuple[Floats, Floats]:
    waves = np.empty((*signals.shape[:2], modes, signals.shape[2]), np.float32)
    centres = np.empty(waves.shape[:3], np.float32)
    for place in np.ndindex(signals.shape[:2]):
        scale = signals[place].std()
        found, _, history = vmdpy.VMD(signals[place] / scale, 1000, 0, modes, 0, 1, TOLERANCE)
        waves[place], centres[place] = scale * found, history[-1]
    return waves, centres
