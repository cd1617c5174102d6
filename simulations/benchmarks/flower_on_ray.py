"""Flower's own simulation engine, at its best: an actor a core, and an app that is sent once."""

from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from typing import Any

from fedauth.parallel import cores
from fedauth.simulation.private_ray import private_ray  # first, for the switches that it sets

# isort: split
from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp


def simulate(server: ServerApp, make_client: Callable[[], ClientApp], nodes: int) -> None:
    with private_ray(cores()) as ray:
        from flwr.simulation import run_simulation

        resources = {"client_resources": {"num_cpus": 1, "num_gpus": 0}}
        run_simulation(server, _Stored(ray.put(make_client)), nodes, backend_config=resources)


class _Stored(ClientApp):
    """Flower sends the app with every message, so this one is only a reference."""

    def __init__(self, reference: Any) -> None:
        super().__init__()
        self._reference = reference

    def __call__(self, message: Message, context: Context) -> Message:
        return _fetch(self._reference)(message, context)


@lru_cache(maxsize=1)
def _fetch(reference: Any) -> ClientApp:
    import ray

    return deepcopy(ray.get(reference))()  # the store lends its arrays read-only
