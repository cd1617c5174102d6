"""The classification task."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fedauth.arrays import Ints
from fedauth.data.labelled import Labelled, read_labelled
from fedauth.tasks.classification.models import ModelSettings
from fedauth.tasks.examples import Examples, Schema
from fedauth.tasks.population import Provenance
from fedauth.tasks.presentation import ATTACK_SUCCESS, Metric, Presentation
from fedauth.tasks.supervised.dataset import Dataset
from fedauth.tasks.supervised.targets import class_names
from fedauth.tasks.supervised.task import SupervisedTask

DEFAULT_DATA = "digits"


class Classification(SupervisedTask):
    """Complete as it is. Override `load_data` for your own data, and `network` for your model."""

    presentation = Presentation(
        metrics=(
            Metric(
                key="accuracy",
                label="accuracy",
                meaning="Test examples that get the right class",
                higher_is_better=True,
            ),
            ATTACK_SUCCESS,
        ),
        method="It is tested on examples that no device and no requester holds.",
    )

    model: ModelSettings = ModelSettings()
    label: str | None = None
    """A table's column of classes. By default, the one with a usual name."""

    def load_data(self, source: str) -> Dataset | tuple[Any, Any]:
        by = self.partition.by
        return _dataset(read_labelled(source or DEFAULT_DATA, label=self.label, by=by))

    def network(self, schema: Schema) -> nn.Module:
        return self.model.build(schema.shape, schema.outputs)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(outputs, targets)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """One less the probability of the right class."""
        return 1 - outputs.softmax(dim=1).gather(1, targets[:, None])[:, 0]

    def predict(self, outputs: Tensor, schema: Schema) -> NDArray[Any]:
        return outputs.argmax(dim=1).numpy()

    def measure(self, predicted: NDArray[Any], true: NDArray[Any]) -> Mapping[str, float]:
        return {"accuracy": float(np.mean(predicted == true))}

    def relabel(self, examples: Examples, classes: Ints) -> NDArray[Any]:
        return classes

    def classes_of(self, data: Dataset, where: str) -> Sequence[str]:
        return class_names(data, where)

    def provenance_of(self, data: Dataset) -> Provenance:
        found = super().provenance_of(data)
        return replace(found, name=DEFAULT_DATA) if self._reads_itself and not self.data else found

    def read_share(self, source: str, schema: Schema) -> Dataset:
        if not self._reads_itself:
            return super().read_share(source, schema)
        share = read_labelled(source, label=self.label, features=schema.columns)
        return _dataset(share).checked(source)

    @property
    def _reads_itself(self) -> bool:
        return type(self).load_data is Classification.load_data


def _dataset(read: Labelled) -> Dataset:
    if read.ignored:
        left_out = ", ".join(map(repr, read.ignored))
        logging.getLogger(__name__).warning("left out, as identifiers or free text: %s", left_out)
    rows = slice(None) if read.test is None else ~read.test
    return Dataset(
        read.x[rows],
        read.y[rows],
        test=None if read.test is None else (read.x[read.test], read.y[read.test]),
        groups=None if read.groups is None else read.groups[rows],
        standardise=True,
        classes=read.classes,
        columns=read.features,
        credit=read.credit,
    )
