"""The validator that any supervised model gets, and the work that it does in a round."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.errors import InputError
from fedauth.federation.gate.data import ValidationData
from fedauth.federation.gate.decide import ALIKE, Calibration, ReferenceRubric
from fedauth.federation.gate.devices import reference_rows, split, stand_in_rows
from fedauth.federation.gate.labels import label_filters
from fedauth.federation.gate.linear import Sketch
from fedauth.federation.gate.measure import Measured, Probes
from fedauth.federation.measuring import MeasuredExam, Rubric, row_of
from fedauth.federation.validation import Exam
from fedauth.seeds import generator
from fedauth.sharing.circuit import Circuit, Measurements
from fedauth.sharing.fixed import encode
from fedauth.sharing.wires import Wire
from fedauth.storage import Arrays
from fedauth.workers import Workers

_SKETCH = 8191
_STEPS = 3, 64  # the fewest and most global steps that are kept, which a free-rider might resend


@dataclass(frozen=True)
class ReferenceValidator:
    """Judges updates by those of honest devices that it makes up from the validation data."""

    data: ValidationData

    def __post_init__(self) -> None:
        if (count := len(self.data.strata)) < 2:
            raise InputError(f"the gate needs at least 2 validation examples, and has {count}")

    def examine(
        self,
        parent: Arrays,
        *,
        number: int,
        roster: Sequence[str],
        enrolled: Sequence[str],
        rng: np.random.Generator,
    ) -> Exam:
        return _ReferenceExam(self.data, parent, int(rng.integers(2**63)))


class _ReferenceExam(MeasuredExam):
    """Does nothing until asked. Each part has its own random stream, so the order is free."""

    def __init__(self, data: ValidationData, parent: Arrays, seed: int) -> None:
        self._data, self._parent, self._seed = data, parent, seed
        self._size = sum(map(math.prod, data.shapes))
        self._recalled: Arrays = {}
        self._memory: Arrays = {}
        self._lock = threading.RLock()

    @property
    def references(self) -> Floats:  # type: ignore[override]
        with self._lock:
            return self._references

    @property
    def contributions(self) -> Floats:
        """None: a model that had learnt the validation data would blind the gate."""
        return np.empty((0, self._size), np.float32)

    @property
    def root(self) -> Floats:
        with self._lock:
            return self._root

    @property
    def memory(self) -> Arrays:
        return self._memory or self._recalled

    def recall(self, memory: Arrays) -> None:
        self._recalled = memory

    def mae(self, update: Floats, sender: str) -> float:
        with self._lock:
            return self._data.mae(self._parent, update)

    def loss(self, update: Floats, sender: str) -> float:
        with self._lock:
            return self._data.loss(self._parent, update)

    @cached_property
    def _pools(self) -> tuple[Ints, Ints]:
        return split(self._data.strata, generator(self._seed, "split"))

    @cached_property
    def _references(self) -> Floats:
        data, rng = self._data, generator(self._seed, "references")
        devices = reference_rows(data.strata, self._pools[0], rng)
        jobs = zip(devices, rng.spawn(len(devices)), strict=True)
        updates = getattr(data, "workers", Workers()).map(partial(_train, data, self._parent), jobs)
        return np.fromiter(updates, np.dtype((np.float32, self._size)), len(devices))

    @cached_property
    def _root(self) -> Floats:
        everything = np.arange(len(self._data.strata))
        return _train(self._data, self._parent, (everything, generator(self._seed, "root")))

    def probe(self, update: Wire, code: Wire, bound: float) -> tuple[Measurements, Rubric]:
        with self._lock:
            return self._calibrate(update, bound)

    def fingerprint(self, update: Floats) -> Floats:
        return self._probes.fingerprint(self._probes.span.residual(update))

    def _calibrate(self, update: Wire, bound: float) -> tuple[Measurements, Rubric]:
        data, rng = self._data, generator(self._seed, "probes")
        seen, held_out = self._pools
        # One sketch serves the whole run, so that past models take 32 kB each.
        seed = self._recalled.get("seed", np.array([self._seed]))
        sketch = Sketch.drawn(self._size, _SKETCH, generator(int(seed[0]), "sketch"))
        models = _remember(sketch(data.flatten(self._parent)), self._recalled.get("models"))
        mae, gradient = data.mae_gradient(self._parent)
        references, layers = self._references / bound, data.linear_layers(self._parent)
        labels = label_filters(
            layers, data.strata, seen, references=references, shapes=data.shapes, rng=rng
        )
        probes = self._probes = Probes.fit(
            references,
            shapes=data.shapes,
            labels=labels,
            gradient=gradient * bound,
            sketch=sketch,
            steps=np.diff(models, axis=0),
            rng=rng,
        )
        measurements = probes.measurements(update)
        devices = stand_in_rows(data.strata, held_out, rng)
        updates = (_train(data, self._parent, (rows, rng)) for rows in devices)
        rows = Circuit.of(measurements).measure(encode(each, bound) for each in updates)
        calibration = Calibration.of(
            [Measured.of(row_of(rows, n), probes.group_sizes) for n in range(len(devices))],
            mae=mae,
            size=self._size,
            examples=len(data.strata),
            chance=len(probes.progress.basis) / models.shape[1],
            group_sizes=probes.group_sizes,
            memory=self._recalled,
        )
        self.copy_cosine = calibration.cosine(ALIKE)
        self._memory = {"seed": seed, "models": models, **calibration.memory}
        arrays = {name: np.asarray(value) for name, value in vars(calibration).items()}
        return measurements, ReferenceRubric(arrays)


def _train(data: ValidationData, parent: Arrays, job: tuple[Ints, np.random.Generator]) -> Floats:
    update = data.train(parent, *job)
    with np.errstate(all="ignore"):  # training that diverged shows nothing about honest work
        return update if np.isfinite(update @ update) else np.zeros_like(update)


def _remember(model: Floats, earlier: Floats | None) -> Floats:
    """Return the sketches of the last global models that differ."""
    if earlier is None:
        return model[None]
    steps = np.clip(len(model) // 64, *_STEPS)  # or they would explain a small model's honest work
    return earlier if np.array_equal(model, earlier[-1]) else np.vstack([earlier[-steps:], model])
