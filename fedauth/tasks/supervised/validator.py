"""The requester's examples, as the gate for any model asks about them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from fedauth.arrays import Floats, Ints
from fedauth.errors import InputError
from fedauth.federation.gate import LinearLayer
from fedauth.federation.validation import Exam
from fedauth.plugins import blaming
from fedauth.storage import Arrays, Format
from fedauth.tasks.examples import Examples
from fedauth.tasks.parties import TaskValidator
from fedauth.tasks.supervised.layers import linear_layers
from fedauth.tasks.supervised.network import as_targets
from fedauth.tasks.supervised.trainer import TorchTrainer

VALIDATION_FILE = "validation.safetensors"
_FORMAT = Format("validation", 1, checksum="none")


class TorchValidator(TaskValidator):
    """A `ValidationData`, and the gate that is built on it."""

    def __init__(self, trainer: TorchTrainer, examples: Examples) -> None:
        trainer.rehearse(examples)
        self._trainer, self.examples, self._layout = trainer, examples, trainer.layout
        self._task, self._targets = trainer.task, as_targets(examples.y, trainer.schema)
        self._batches = [*trainer.in_batches(examples)]
        self.strata = examples.classes
        self.shapes = [self._layout.model[name].shape for name in self._layout.trainable]
        with blaming(f"{type(self._task).__name__}.errors"):
            self.mae_gradient(self._layout.model)
        self._gate = trainer.task.gate(self)

    @property
    def trainer(self) -> TorchTrainer:
        return self._trainer

    def examine(
        self,
        parent: Arrays,
        *,
        number: int,
        roster: Sequence[str],
        enrolled: Sequence[str],
        rng: np.random.Generator,
    ) -> Exam:
        return self._gate.examine(parent, number=number, roster=roster, enrolled=enrolled, rng=rng)

    def local_model(self, model: Arrays, rng: np.random.Generator) -> Arrays:
        """Train on all the examples. The model's buffers are held close to this one's."""
        return self._trainer.fit(model, self.examples, rng)

    def flatten(self, model: Arrays) -> Floats:
        return self._layout.flatten(model)

    def train(self, model: Arrays, rows: Ints, rng: np.random.Generator) -> Floats:
        rows = np.resize(rows, max(2, len(rows)))  # BatchNorm cannot train on one
        return self.flatten(self._trainer.fit(model, self.examples[rows], rng)) - self.flatten(
            model
        )

    def mae(self, model: Arrays, update: Floats) -> float:
        return float(self._task.errors(self._outputs(model, update), self._targets).mean())

    def model_mae(self, model: Arrays) -> float:
        return self.mae(model, np.zeros((), np.float32))

    def loss(self, model: Arrays, update: Floats) -> float:
        return float(self._task.loss(self._outputs(model, update), self._targets))

    def mae_gradient(self, model: Arrays) -> tuple[float, Floats]:
        mae, count = 0.0, len(self.examples)
        with self._trainer.evaluating(model) as replica:
            for x, y in self._batches:
                part = self._task.errors(replica.module(x), y).sum() / count
                part.backward()  # type: ignore[no-untyped-call]
                mae += part.item()
            tensors = {name: replica.tensors[name] for name in self._layout.trainable}
            gradients = {
                n: 0 * t.detach() if t.grad is None else t.grad for n, t in tensors.items()
            }
        return mae, self.flatten({name: each.numpy(force=True) for name, each in gradients.items()})

    def linear_layers(self, model: Arrays) -> Sequence[LinearLayer]:
        if not self._trainer.schema.classes:
            return []
        with self._trainer.evaluating(model) as replica:
            return [*linear_layers(replica, self._layout.trainable, (x for x, _ in self._batches))]

    def digest(self) -> bytes:
        return _FORMAT.digest(self._arrays(), {})

    def write(self, folder: Path) -> None:
        _FORMAT.write_arrays(folder / VALIDATION_FILE, self._arrays(), {}, private=True)

    @classmethod
    def read(cls, trainer: TorchTrainer, folder: Path) -> Self:
        arrays, _ = _FORMAT.read_arrays(folder / VALIDATION_FILE)
        if arrays.keys() != {"x", "y"}:
            raise InputError(f"{folder / VALIDATION_FILE}: damaged, with no inputs and targets")
        return cls(trainer, Examples(arrays["x"], arrays["y"], trainer.schema))

    def _arrays(self) -> Arrays:
        return {"x": self.examples.x, "y": self.examples.y}

    def _outputs(self, model: Arrays, update: Floats) -> Tensor:
        moved = self._layout.unflatten(self.flatten(model) + update)
        local = {**model, **{name: moved[name] for name in self._layout.trainable}}
        return self._trainer.outputs(local, self.examples)
