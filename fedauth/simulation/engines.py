"""What carries a simulation's messages: threads of this process, or Flower's Ray actors."""

import importlib.util
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from flwr.app import Context, RecordDict
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import ClientAppCallable
from flwr.serverapp import ServerApp

from fedauth.errors import InputError
from fedauth.federation.local_grid import LocalGrid
from fedauth.simulation.nodes import Nodes
from fedauth.simulation.scenario import Scenario

_RAY_ENVIRONMENT = {
    # Any user of the machine can reach loopback, and Ray runs whatever it is sent.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # Ray's coming default; it warns about the old one
    # One thread an actor rounds as the local engine does.
    **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
}


def require_engine(scenario: Scenario) -> None:
    """Raise unless the scenario's engine is installed, and its device is there."""
    if scenario.device == "cuda" and scenario.engine == "ray":
        raise InputError("device = cuda trains a round as one batch, which needs the local engine")
    if scenario.device == "cuda" and not torch.cuda.is_available():
        raise InputError(f"device = cuda, but torch {torch.__version__} finds no GPU; use cpu")
    if scenario.engine == "ray" and not importlib.util.find_spec("ray"):
        raise InputError('the ray engine is not installed; run: pip install "flwr[simulation]"')


def run_apps(server: ServerApp, nodes: Nodes) -> None:
    """Run the requester against one node for each device."""
    workers = nodes.scenario.cores
    on_ray = nodes.scenario.engine == "ray"
    with _ray_actors(nodes, workers) if on_ray else nullcontext(nodes.app()) as app:
        grid = LocalGrid(app, len(nodes.keys), workers=workers)
        server(grid, Context(grid.run.run_id, 0, {}, RecordDict(), {}))


@contextmanager
def _ray_actors(nodes: Nodes, workers: int) -> Iterator[ClientAppCallable]:
    """Yield the nodes' app, as run by Flower's Ray backend on a private instance of Ray.

    Flower's `run_simulation` would put a deadline between the requester and the actors, and so
    make results depend on time.
    """
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, _RAY_ENVIRONMENT, HOME=home):
        # Without this file Ray asks the cloud providers' metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        import ray
        from flwr.server.superlink.fleet.vce.backend.raybackend import RayBackend

        try:
            backend = RayBackend(
                {
                    "init_args": {
                        "address": "local",
                        "num_cpus": workers,
                        "logging_level": "error",
                    },
                    "client_resources": {"num_cpus": 1, "num_gpus": 0},
                }
            )
            backend.build(partial(_app_of, ray.put(nodes)))
            yield lambda message, context: backend.process_message(message, context)[0]
        finally:
            ray.shutdown()


@lru_cache(maxsize=1)
def _app_of(nodes: Any) -> ClientApp:
    """In an actor: fetch the nodes from Ray's object store once, not with every message."""
    import ray

    found: Nodes = deepcopy(ray.get(nodes))  # the store lends its arrays read-only
    return found.app()
