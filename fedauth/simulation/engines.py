"""What carries a simulation's messages: this machine's workers, or Ray's."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from flwr.serverapp import Grid

from fedauth.errors import InputError
from fedauth.simulation import cluster
from fedauth.simulation.devices import Devices, EngineGrid
from fedauth.simulation.nodes import Nodes, Published
from fedauth.simulation.scenario import Scenario
from fedauth.tasks.parties import TaskValidator, Trainer
from fedauth.workers import Workers, open_workers

Engine = Callable[[Nodes, Published], AbstractContextManager[Grid]]
"""Opens a grid with one node for each device."""


def require_engine(scenario: Scenario) -> None:
    """Raise unless the scenario's engine is installed, and its device is there."""
    if scenario.device == "cuda" and scenario.engine == "ray":
        raise InputError("device = cuda uses this machine's GPU, so it needs the local engine")
    if scenario.device == "cuda" and not torch.cuda.is_available():
        raise InputError(f"device = cuda, but torch {torch.__version__} finds no GPU; use cpu")
    if scenario.engine == "ray":
        cluster.require_ray()


def require_trainer(scenario: Scenario, trainer: Trainer[Any]) -> None:
    """Raise unless a task can train where the scenario asks."""
    if scenario.device != trainer.device and type(trainer).train_together is Trainer.train_together:
        raise InputError(f"device = {scenario.device}, but {scenario.task} trains only on the cpu")
    if scenario.keep_updates and trainer.device != "cpu":
        raise InputError("an audit of kept updates repeats the gate on the cpu; use device = cpu")


@contextmanager
def open_engine(
    nodes: Nodes, published: Published, validator: TaskValidator, engine: Engine | None
) -> Iterator[tuple[Grid, Workers]]:
    """Yield the grid of an engine, by default the scenario's, and the workers that measure."""
    scenario, threads = nodes.scenario, Workers(nodes.scenario.cores)
    if engine := engine or (cluster.open_grid if scenario.engine == "ray" else None):
        with engine(nodes, published) as grid:  # its own threads would not survive a fork
            yield grid, threads
        return
    # Once torch has seen a GPU, it takes no gradient in a forked process, not even on the CPU.
    devices, forks = Devices(nodes), not torch.accelerator.is_available()
    opening = open_workers(scenario.cores, devices, validator) if forks else nullcontext(threads)
    with opening as workers:
        yield EngineGrid(nodes, published, partial(devices.train_on, workers)), workers
