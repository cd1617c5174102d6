"""Which Ray to run on: the cluster at RAY_ADDRESS, once it proves fit, or else a private one."""

import importlib.util
import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from fedauth.errors import InputError, NetworkError
from fedauth.simulation import worker
from fedauth.simulation.private_ray import private_ray

_PATIENCE = 5  # seconds, for the head
_NODES_PATIENCE = 30  # seconds, for each node to start a process
_SWITCHES = {
    # By itself, Ray keeps trying for ten minutes.
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": str(_PATIENCE),
    "RAY_gcs_server_request_timeout_seconds": str(2 * _PATIENCE),
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
installed_here = cache(worker.installed)


def cluster_address() -> str | None:
    """Return the cluster that the user names, if any. To Ray, `local` means none."""
    address = os.environ.get("RAY_ADDRESS", "").strip()
    return None if address in {"", "local"} else address


def require_installed() -> None:
    if not importlib.util.find_spec("ray"):
        raise InputError('the ray engine is not installed; run: pip install "flwr[simulation]"')


@contextmanager
def open_ray(cores: int) -> Iterator[None]:
    """Be connected to Ray. Only a private one is sized by `cores`."""
    require_installed()
    address = cluster_address()
    with _joined(address) if address else private_ray(cores):
        from ray import cloudpickle

        cloudpickle.register_pickle_by_value(worker)  # type: ignore[no-untyped-call]
        if address:
            for node, found in on_every_node(worker.installed).items():
                require_alike(node, found)
            count_cpus()
        yield


def count_cpus() -> int:
    """Return the CPUs of the living nodes. Raise if there are none."""
    import ray

    resources = ray.cluster_resources()  # type: ignore[no-untyped-call]
    if not (cpus := int(resources.get("CPU", 0))):
        raise NetworkError(
            "no living node of the Ray cluster offers a CPU; start one. Finished rounds and cells "
            "are kept"
        )
    return cpus


def on_every_node[Answer](ask: Callable[[], Answer]) -> dict[str, Answer]:
    """Return an answer from each node that has CPUs, by its id. A silent one is left out."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

    task = ray.remote(lambda: ask())
    calls = {
        task.options(num_cpus=0, max_retries=0, scheduling_strategy=On(node, False)).remote(): node
        for node, facts in _nodes().items()
        if facts["Alive"] and facts["Resources"].get("CPU")
    }
    answers = {}
    for call in ray.wait([*calls], num_returns=len(calls) or 1, timeout=_NODES_PATIENCE)[0]:
        with suppress(ray.exceptions.RayError):
            answers[calls[call]] = ray.get(call)
    return answers


def require_alike(node: str, found: Mapping[str, str]) -> None:
    """Raise unless a node would compute what this machine does."""
    for name, version in installed_here().items():
        if found.get(name) != version:
            has = f"{name} {found[name]}" if name in found else f"no {name}"
            raise InputError(
                f"the Ray node {address_of(node)} has {has}, and this machine has {name} "
                f"{version}; install the same there, in the Python that runs `ray start`"
            )


def address_of(node: str) -> str:
    return str(_nodes()[node]["NodeManagerAddress"])


def _nodes() -> dict[str, Any]:
    import ray

    return {facts["NodeID"]: facts for facts in ray.nodes()}  # type: ignore[no-untyped-call]


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address != "auto":
        _require_answer(address)
    with patch.dict(os.environ, _SWITCHES | dict(os.environ)):
        import ray

        try:
            ray.init(address, logging_level=logging.CRITICAL)
        except (OSError, RuntimeError, ray.exceptions.RayError) as error:
            ray.shutdown()
            raise NetworkError(
                f"RAY_ADDRESS={address}: cannot join a Ray cluster there. Name the head's own "
                "port, not its dashboard's; run on one of its nodes, with the same Python and Ray; "
                "and set its RAY_AUTH_MODE and RAY_AUTH_TOKEN"
            ) from error
    try:
        yield
    finally:
        ray.shutdown()


def _require_answer(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.netloc != address:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _PATIENCE).close()
    except ValueError:
        raise InputError(
            f"RAY_ADDRESS={address}: write the head's HOST:PORT, such as 10.0.0.1:6379, or auto"
        ) from None
    except OSError as error:
        raise NetworkError(
            f"RAY_ADDRESS={address}: nothing answers ({error.strerror or error}); start the "
            "cluster, or unset RAY_ADDRESS to stay on this machine"
        ) from None
