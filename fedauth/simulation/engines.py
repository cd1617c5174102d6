"""What carries a simulation's messages: threads of this process, or Ray's workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from flwr.serverapp import Grid

from fedauth.errors import InputError
from fedauth.federation.local_grid import LocalGrid
from fedauth.simulation import cluster
from fedauth.simulation.nodes import Nodes, Published
from fedauth.simulation.scenario import Scenario
from fedauth.tasks.parties import Trainer

Engine = Callable[[Nodes, Published], AbstractContextManager[Grid]]
"""Opens a grid with one node for each device."""


def require_engine(scenario: Scenario) -> None:
    """Raise unless the scenario's engine is installed, and its device is there."""
    if scenario.device == "cuda" and scenario.engine == "ray":
        raise InputError("device = cuda trains a round as one batch, which needs the local engine")
    if scenario.device == "cuda" and not torch.cuda.is_available():
        raise InputError(f"device = cuda, but torch {torch.__version__} finds no GPU; use cpu")
    if scenario.engine == "ray":
        cluster.require_ray()


def require_trainer(scenario: Scenario, trainer: Trainer[Any]) -> None:
    """Raise unless a task can train where the scenario asks."""
    if scenario.device != "cpu" and type(trainer).train_together is Trainer.train_together:
        raise InputError(f"device = {scenario.device}, but {scenario.task} trains only on the cpu")


def open_grid(nodes: Nodes, published: Published) -> AbstractContextManager[Grid]:
    """The `Engine` that the scenario names."""
    if nodes.scenario.engine == "ray":
        return cluster.open_grid(nodes, published)
    return nullcontext(
        LocalGrid(nodes.app(published), len(nodes.keys), workers=nodes.scenario.cores)
    )
