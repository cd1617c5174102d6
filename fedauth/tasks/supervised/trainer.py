"""Local training of a task's torch network."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from fedauth.arrays import Ints
from fedauth.errors import InputError
from fedauth.federation.weights import Layout
from fedauth.plugins import blaming
from fedauth.storage import Arrays
from fedauth.tasks.examples import Examples, Schema
from fedauth.tasks.parties import Assignment, Job, Trainer
from fedauth.tasks.supervised.network import (
    Replica,
    Replicas,
    as_inputs,
    as_targets,
    draws_from_torch,
    seeded,
)

if TYPE_CHECKING:
    from fedauth.tasks.supervised.task import SupervisedTask

BATCH = 512  # examples at a time, outside training


class TorchTrainer(Trainer[Examples]):
    """A task's network, for examples of one schema."""

    def __init__(self, task: SupervisedTask, schema: Schema, device: str = "cpu") -> None:
        self.task, self.schema, self.device, self._name = task, schema, device, type(task).__name__
        with blaming(f"{self._name}.network"):
            first = Replica(self._new_network(np.random.default_rng(0)))
            self._replicas, model = Replicas(first.module, device), first.state()
        self._buffers = {name for name, tensor in first.tensors.items() if not tensor.requires_grad}
        self.layout = Layout.of(model, self._buffers)
        if not self.layout.trainable:
            raise InputError(f"{self._name}'s network has no parameters to train")
        self._in_turn = True

    @property
    def buffers(self) -> Collection[str]:
        return self._buffers

    def rehearse(self, examples: Examples) -> None:
        """Train once, so that whatever is wrong with the task shows before any round."""
        model, rng, trained = self.layout.model, np.random.default_rng(0), list[Arrays]()
        with blaming(f"{self._name} cannot train on inputs of shape {self.schema.shape}"):
            shape = tuple(self.outputs(model, examples[:2]).shape)
            if np.prod(shape[1:]) != self.schema.outputs:
                raise InputError(
                    f"{self._name}'s network gives {shape[1:]} values for an input; give one for "
                    f"each of {self.schema.outputs} classes or targets"
                )
            draws = draws_from_torch(lambda: trained.append(self._fit(model, examples, rng)))
        # On the CPU, networks that leave torch's generator alone train on several threads at once.
        self._in_turn = draws or self.device != "cpu"
        update = self.layout.flatten(trained[0]) - self.layout.flatten(model)
        with np.errstate(all="ignore"):
            if not np.isfinite(update @ update):
                raise InputError(
                    f"{self._name}'s training diverges; lower training.learning_rate, or scale "
                    "the data with Dataset(..., standardise=True)"
                )
        if not update.any():
            raise InputError(f"{self._name}'s training leaves every parameter as it was")

    def initial_model(self, rng: np.random.Generator) -> Arrays:
        return Replica(self._new_network(rng)).state()

    def train(self, assignment: Assignment, job: Job[Examples]) -> Arrays:
        return self.fit(assignment.model, job.data, job.rng)

    def fit(self, model: Arrays, examples: Examples, rng: np.random.Generator) -> Arrays:
        """Return the local model of a device that holds these examples."""
        [own] = rng.spawn(1)
        with seeded(own, self.device) if self._in_turn else nullcontext():
            return self._fit(model, examples, rng)

    def outputs(self, model: Arrays, examples: Examples) -> Tensor:
        """Return what the network gives in evaluation mode."""
        with self.evaluating(model) as replica, torch.no_grad():
            return torch.cat([replica.module(x) for x, _ in self.in_batches(examples)]).cpu()

    @contextmanager
    def evaluating(self, model: Arrays) -> Iterator[Replica]:
        """Yield the network in evaluation mode. One that draws even then always draws alike."""
        chance = seeded(np.random.default_rng(0), self.device) if self._in_turn else nullcontext()
        # The gate takes gradients in this mode, which cuDNN's recurrent layers refuse to give.
        plain = nullcontext() if self.device == "cpu" else torch.backends.cudnn.flags(enabled=False)
        with chance, plain, self._replicas.holding(model, training=False) as replica:
            yield replica

    def in_batches(self, examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
        return (self._tensors(examples[n : n + BATCH]) for n in range(0, len(examples), BATCH))

    def digest(self) -> bytes:
        return self.schema.digest()

    def write(self, folder: Path) -> None:
        self.schema.write(folder)

    def describe(self, data: Examples) -> str:
        return f"steps = {self.task.training.steps} a round, on {len(data)} of your examples"

    def _new_network(self, rng: np.random.Generator) -> nn.Module:
        with seeded(rng):
            network = self.task.network(self.schema)
        if not isinstance(network, nn.Module):
            raise InputError(f"{self._name}.network returns {type(network).__name__}, not a Module")
        return network

    def _fit(self, model: Arrays, examples: Examples, rng: np.random.Generator) -> Arrays:
        steps, size = self.task.training.steps, min(self.task.training.batch_size, len(examples))
        rows = np.concatenate(
            [rng.choice(len(examples), size, replace=False) for _ in range(steps)]
        )
        with self._replicas.holding(model, training=True) as replica:
            self.task.fit(replica.module, self._batches(examples, rows, size))
            return replica.state()

    def _batches(
        self, examples: Examples, rows: Ints, size: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Small batches are gathered and scaled several at a time."""
        together = size * max(1, BATCH // size)
        for start in range(0, len(rows), together):
            x, y = self._tensors(examples[rows[start : start + together]])
            yield from zip(torch.split(x, size), torch.split(y, size), strict=True)

    def _tensors(self, examples: Examples) -> tuple[Tensor, Tensor]:
        x, y = as_inputs(examples.x, self.schema), as_targets(examples.y, self.schema)
        return x.to(self.device), y.to(self.device)
