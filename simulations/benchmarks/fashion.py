"""The default MLP on Fashion-MNIST, dealt out as a simulation deals it, for peers to train."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fedauth.parallel import unwatched
from fedauth.simulation.scenario import load_scenario
from fedauth.simulation.world import World
from fedauth.storage import Arrays
from fedauth.tasks.examples import Examples
from fedauth.tasks.supervised.network import as_inputs, as_targets
from fedauth.tasks.supervised.settings import TrainingSettings

SETTINGS, TRAINING = {"task": "classification", "data": "fashion-mnist"}, TrainingSettings()


@dataclass(frozen=True)
class Fashion:
    world: World
    held: list[Examples]
    model: Arrays

    @classmethod
    def deal(cls, devices: int, scratch: Path) -> Self:
        world = World.gather(load_scenario(None, SETTINGS | {"devices": devices}), scratch)
        held = [load() for load in world.population.local_data(unwatched)]
        return cls(world, held, world.scenario.initial_model(world.population.validator.trainer))

    def network(self) -> nn.Module:
        network = self.world.task.network(self.held[0].schema)
        network.load_state_dict({name: torch.tensor(array) for name, array in self.model.items()})
        return network

    def accuracy(self, network: nn.Module) -> float:
        model = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        return self.world.population.evaluation(self.world.attack).measure(model)["accuracy"]


def one_round(examples: Examples, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return the examples of all of a round's steps, scaled."""
    size = min(TRAINING.batch_size, len(examples))
    drawn = examples[rng.integers(len(examples), size=TRAINING.steps * size)]
    return as_inputs(drawn.x, drawn.schema), as_targets(drawn.y, drawn.schema)
