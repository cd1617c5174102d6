"""The base of a task that predicts numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import mse_loss

from fedauth.arrays import Ints
from fedauth.tasks.examples import Examples, Schema
from fedauth.tasks.presentation import ATTACK_SUCCESS, Metric, Presentation
from fedauth.tasks.supervised.dataset import Dataset
from fedauth.tasks.supervised.task import SupervisedTask

__all__ = ["Dataset", "Regression"]


class Regression(SupervisedTask):
    """Override `load_data` and `network`. Ten bins of the targets stand in for classes."""

    presentation = Presentation(
        metrics=(
            Metric(key="mae", label="mean absolute error", rate=False),
            Metric(key="rmse", label="root mean square error", rate=False, curve=True),
            ATTACK_SUCCESS,
        ),
        method="It is tested on examples that no device and no requester holds.",
    )
    defaults = {**SupervisedTask.defaults, "training.learning_rate": 0.02}  # noqa: RUF012

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(outputs.reshape(targets.shape), targets)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs.reshape(targets.shape) - targets).abs().reshape(len(targets), -1).mean(1)

    def predict(self, outputs: Tensor, schema: Schema) -> NDArray[Any]:
        mean, spread = schema.target_scale if schema.target_scale.size else (0, 1)
        return np.asarray(outputs.numpy().reshape(-1, *schema.target_shape) * spread + mean)

    def measure(self, predicted: NDArray[Any], true: NDArray[Any]) -> Mapping[str, float]:
        errors = np.abs(predicted.astype(float) - true)
        return {"mae": errors.mean(), "rmse": np.sqrt(np.mean(errors**2))}

    def relabel(self, examples: Examples, classes: Ints) -> NDArray[Any]:
        """A target that changes its bin moves to the middle of the new one."""
        edges, y, moved = examples.schema.edges, examples.y.copy(), classes != examples.classes
        first = y if y.ndim == 1 else y.reshape(len(y), examples.schema.outputs)[:, 0]
        first[moved] = (edges[classes[moved]] + edges[classes[moved] + 1]) / 2
        return y
