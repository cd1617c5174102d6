"""A classifier's first and last fully connected layers, in which the gate reads labels."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from fedauth.federation.gate import LinearLayer
from fedauth.tasks.supervised.network import Replica

_SENSED = 128  # examples, over which a layer's sensitivity is averaged

_Calls = dict[nn.Module, list[tuple[Tensor, Tensor]]]
"""Each layer's input and output in every call, with the layers in the order of their first."""


def linear_layers(
    replica: Replica, trainable: Sequence[str], batches: Iterable[Tensor]
) -> Iterator[LinearLayer]:
    """Only a layer that is trained, and applied once to one vector an example, counts."""
    places = {id(replica.tensors[name]): place for place, name in enumerate(trainable)}
    linear = (layer for layer in replica.module.modules() if isinstance(layer, nn.Linear))
    layers, inputs = [layer for layer in linear if id(layer.weight) in places], [*batches]
    logits, sensed = _trace(replica.module, layers, [inputs[0][:_SENSED]])
    plain = [layer for layer, calls in sensed.items() if len(calls) == 1 and calls[0][0].ndim == 2]
    ends = [*dict.fromkeys(plain[:1] + plain[-1:])]
    with torch.no_grad():
        _, seen = _trace(replica.module, ends, inputs)
    for layer in ends:
        [(_, output)] = sensed[layer]
        gradients = (
            torch.autograd.grad(logit, output, retain_graph=True, materialize_grads=True)[0].sum(0)
            for logit in logits.mean(dim=0)
        )
        yield LinearLayer(
            places[id(layer.weight)],
            torch.cat([given for given, _ in seen[layer]]).numpy(force=True),
            torch.stack([*gradients]).numpy(force=True),
        )


def _trace(
    network: nn.Module, layers: Sequence[nn.Module], batches: Sequence[Tensor]
) -> tuple[Tensor, _Calls]:
    calls: _Calls = {}
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(partial(_record, calls)))
        return torch.cat([network(batch) for batch in batches]), calls


def _record(calls: _Calls, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    calls.setdefault(layer, []).append((inputs[0], output))
    return output.clone()  # the next layer may work in place
