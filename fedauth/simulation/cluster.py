"""A simulation's devices on Ray's workers."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

from flwr.app import Context, Message

from fedauth.errors import InputError
from fedauth.federation.local_grid import LocalGrid
from fedauth.simulation.nodes import Nodes, Published
from fedauth.simulation.private_ray import private_ray


def require_ray() -> None:
    """Raise unless there is a Ray to run on."""
    if not importlib.util.find_spec("ray"):
        raise InputError('the ray engine is not installed; run: pip install "flwr[simulation]"')


@contextmanager
def open_grid(nodes: Nodes, published: Published) -> Iterator[LocalGrid]:
    """Yield a grid whose nodes run on a private instance of Ray."""
    with private_ray(workers := nodes.scenario.cores) as ray:
        deliver = partial(ray.remote(_deliver).remote, [ray.put(nodes)])
        yield LocalGrid(
            lambda message, context: ray.get(deliver(published(), message, context)),
            len(nodes.keys),
            workers=workers,
        )


def _deliver(
    nodes: list[Any], open_round: tuple[int, bytes] | None, message: Message, context: Context
) -> Message:
    return _fetch(nodes[0]).app(lambda: open_round)(message, context)


@lru_cache(maxsize=1)
def _fetch(nodes: Any) -> Nodes:
    """Fetch the nodes from Ray's object store once, not with every message."""
    import ray

    found: Nodes = deepcopy(ray.get(nodes))  # the store lends its arrays read-only
    return found
