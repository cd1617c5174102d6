"""A simulation's devices on Ray's workers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from flwr.app import RecordDict

from fedauth.errors import NodeError
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.messages import only_arrays
from fedauth.simulation.devices import Devices, EngineGrid, OpenRound, Reply
from fedauth.simulation.joining import cluster_address, open_ray, require_installed
from fedauth.simulation.nodes import Nodes, Published
from fedauth.simulation.pool import DIED, Pool, open_pool
from fedauth.simulation.shipping import Shipped
from fedauth.simulation.turnout import is_ever_available

_CHUNKS = 4  # a round for each worker, so that a slow or dead one holds up little
_MOST_MODELS = 16 * 2**20  # bytes in a chunk, which bounds the replies that wait
_Replies = list[Reply]


@dataclass(frozen=True)
class _Chunk:
    """One message, for several devices."""

    content: Shipped[RecordDict]
    nodes: Sequence[int]
    open_round: OpenRound


def require_ray() -> None:
    """Raise unless there is a Ray to run on, before a run spends minutes on its data."""
    require_installed()
    if cluster_address():
        with open_ray(cores=1):
            pass


@contextmanager
def open_grid(nodes: Nodes, published: Published) -> Iterator[LocalGrid]:
    """Yield a grid whose nodes train on the cluster at RAY_ADDRESS, or else on a private Ray."""
    scenario, seats = nodes.scenario, nodes.scenario.seats or len(nodes.keys)
    with open_ray(scenario.cores):
        prepare = partial(_prepare, replace(nodes, data=[*_reachable_data(nodes)]))
        most = min(scenario.workers or seats, seats)
        with open_pool(prepare, [scenario.model_dump()], most) as pool:
            yield EngineGrid(nodes, published, partial(_train, pool))


def _reachable_data(nodes: Nodes) -> Iterator[Callable[[], Any]]:
    """A cluster's workers cannot read this machine's disk, as a private Ray's can."""
    for key, load in zip(nodes.keys, nodes.data, strict=True):
        if not is_ever_available(nodes.scenario, key.identity):
            yield lambda: None
        else:
            yield Shipped(load()) if cluster_address() else load


def _train(
    pool: Pool[_Chunk, _Replies], content: RecordDict, open_round: OpenRound, nodes: Sequence[int]
) -> Iterator[tuple[int, Reply]]:
    """The model goes into the object store once. Replies come in any order."""
    even = math.ceil(len(nodes) / (_CHUNKS * len(pool)))
    size = max(1, min(even, _MOST_MODELS // only_arrays(content).count_bytes()))
    shipped = Shipped(content)
    chunks = [_Chunk(shipped, some, open_round) for some in batched(nodes, size, strict=False)]
    for chunk, replies in pool.map(chunks):
        if replies is None:
            raise NodeError(f"a chunk of devices failed: {DIED}; carry on with --resume")
        yield from zip(chunk.nodes, replies, strict=True)


def _prepare(nodes: Nodes, scratch: Path) -> Callable[[_Chunk], _Replies]:
    devices = Devices(nodes)

    def train(chunk: _Chunk) -> _Replies:
        content = chunk.content()
        return [devices.train(content, chunk.open_round, node) for node in chunk.nodes]

    return train
