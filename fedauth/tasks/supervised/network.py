"""A torch module as fedauth drives it: arrays in, arrays out, from any thread, repeatably."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from fedauth.storage import Arrays
from fedauth.tasks.examples import Schema
from fedauth.threads import adopt_limit

_GENERATOR = threading.RLock()  # torch has one for all threads


@contextmanager
def seeded(rng: np.random.Generator, device: str = "cpu") -> Iterator[None]:
    """Hold torch's generators, seeded from `rng`, and leave them as they were."""
    seed, gpus = int(rng.integers(2**63)), [] if device == "cpu" else [torch.cuda.current_device()]
    with _GENERATOR, torch.random.fork_rng(gpus), _repeatable() if gpus else nullcontext():
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def _repeatable() -> Iterator[None]:
    """A round that is resumed must make the same probes, or its trustees refuse it."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(before or "warn")
    try:
        with (
            torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
            sdpa_kernel(SDPBackend.MATH),
        ):
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


def draws_from_torch(work: Callable[[], object]) -> bool:
    """Whether some work uses torch's generator, as dropout does."""
    with seeded(np.random.default_rng(0)):
        before = torch.get_rng_state()
        work()
        return not torch.equal(before, torch.get_rng_state())


class Replica:
    """A module, and its state under the names of its `state_dict`.

    A tensor that has several names, as tied weights do, goes by the first.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        state = module.state_dict(keep_vars=True).items()
        named = {id(tensor): name for name, tensor in reversed(state)}
        self.tensors = {name: tensor for name, tensor in state if named[id(tensor)] == name}

    def load(self, model: Arrays) -> None:
        for name, tensor in self.tensors.items():
            if tensor.is_cpu:
                tensor.detach().numpy()[...] = model[name]
            else:
                tensor.detach().copy_(torch.tensor(model[name]))

    def state(self) -> dict[str, NDArray[Any]]:
        # Asked anew, since a module may replace a buffer where others update it in place.
        state = self.module.state_dict()
        return {name: state[name].numpy(force=True).copy() for name in self.tensors}


class Replicas:
    """Copies of a module, of which each thread borrows one."""

    def __init__(self, module: nn.Module, device: str) -> None:
        self._original, self._device, self._idle = module, device, list[nn.Module]()

    @contextmanager
    def holding(self, model: Arrays, *, training: bool) -> Iterator[Replica]:
        adopt_limit()
        try:
            module = self._idle.pop()
        except IndexError:
            module = deepcopy(self._original).to(self._device)
        module.zero_grad()
        replica = Replica(module.train(training))
        replica.load(model)
        yield replica
        self._idle.append(module)


class PlainSGD:
    """`torch.optim.SGD` with no options, which costs a quarter of a small model's training time."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self._parameters, self._rate = [*parameters], learning_rate
        self._values = [parameter.detach() for parameter in self._parameters]

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def step(self) -> None:
        for parameter, values in zip(self._parameters, self._values, strict=True):
            if (gradient := parameter.grad) is not None:
                values.sub_(gradient, alpha=self._rate)


def as_inputs(x: NDArray[Any], schema: Schema) -> Tensor:
    """Return inputs as a network gets them. Integers other than bytes stay so, as tokens must."""
    if schema.input_scale.size:
        return _standardised(x, schema.input_scale)
    return torch.from_numpy(x.astype(np.float32 if x.dtype.char in "fedB" else np.int64, order="C"))


def as_targets(y: NDArray[Any], schema: Schema) -> Tensor:
    return (
        _standardised(y, schema.target_scale)
        if schema.target_scale.size
        else torch.from_numpy(y.copy())
    )


def _standardised(values: NDArray[Any], scale: NDArray[Any]) -> Tensor:
    scaled = np.subtract(values, scale[0], dtype=np.float32, order="C")
    scaled /= scale[1]
    return torch.from_numpy(scaled)
