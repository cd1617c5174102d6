"""Flower's SuperLink, in this process, showing the network only what a device needs.

A stock SuperLink serves its Control and Runtime APIs on the devices' port, with no login, so
whoever can reach it can enrol nodes and run code. Here neither API is served on any port.
"""

import os
import re
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Thread
from typing import cast

import uvicorn
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey

from fedauth.deployment.address import Address
from fedauth.deployment.calls import RemoteTrustee
from fedauth.deployment.grid import LinkGrid, open_grid
from fedauth.deployment.guard import Guard
from fedauth.errors import NetworkError
from fedauth.flower_internals.superlink import (
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    InMemoryLinkState,
    create_app,
)
from fedauth.flower_internals.transport import HEARTBEAT_MIN_INTERVAL, public_key_to_bytes

_SHUTDOWN = 5  # seconds that open requests get to finish
_IDLE_LAYER = re.compile(r"\.(Control|FleetEventLog)\w*Middleware")


class SuperLink:
    """A listening SuperLink: where it is, whom it lets in, and the grid of those nodes."""

    def __init__(self, address: Address, grid: LinkGrid) -> None:
        self.address, self.grid = address, grid
        self._nodes: dict[bytes, int] = {}

    def admit_trustee(
        self, name: str, key: EllipticCurvePublicKey, deadline: float
    ) -> RemoteTrustee:
        """Let a trustee connect. The grid does not count it among the devices."""
        self.grid.hidden.add(node := self._create_node(public_key_to_bytes(key)))
        return RemoteTrustee(
            name, self.grid, lambda: node if node in self.grid.connected() else None, deadline
        )

    def node_of(self, key: bytes) -> int | None:
        """Return the node that is admitted under a key."""
        return self.grid.state.get_node_id_by_public_key(key)

    def admit(self, keys: Iterable[EllipticCurvePublicKey]) -> None:
        """Let exactly these devices connect, and cut off any other that is connected."""
        state = cast(InMemoryLinkState, self.grid.state)
        wanted = set(map(public_key_to_bytes, keys))
        for key in wanted - self._nodes.keys():
            self._nodes[key] = self._create_node(key)
        for key in self._nodes.keys() - wanted:
            state.delete_node(NOOP_FLWR_AID, self._nodes.pop(key))
            # Flower never takes a deleted key again, but a chain's node that lags can hide one.
            del state.node_public_key_to_node_id[key]

    def _create_node(self, key: bytes) -> int:
        state = self.grid.state
        return state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, HEARTBEAT_MIN_INTERVAL)


@contextmanager
def open_superlink(address: Address, tls: ssl.SSLContext) -> Iterator[SuperLink]:
    """Serve devices on `address`, where port 0 is any free one. Nobody is admitted yet."""
    os.environ.pop("FLWR_DATABASE", None)  # or Flower would write every update into that file
    app = create_app()
    app.state.enable_supernode_auth = True
    # The layers that serve only the Control API, or an event log, double the cost of a request.
    app.user_middleware = [
        layer for layer in app.user_middleware if not _IDLE_LAYER.search(repr(layer.cls))
    ]
    with _listen(address) as listener, open_grid(app.state.linkstate_factory) as grid:
        link = SuperLink(Address(*listener.getsockname()[:2]), grid)
        guard = Guard(app, link.node_of, grid)
        grid.posted = guard.wake
        config = uvicorn.Config(
            guard,
            ssl_context_factory=lambda config, default: tls,
            lifespan="off",
            ws="none",
            http="h11",  # httptools takes headers of any length
            log_config=None,
            log_level="critical",
            timeout_graceful_shutdown=_SHUTDOWN,
        )
        server = uvicorn.Server(config)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield link
        finally:
            server.should_exit = True
            guard.wake()
            thread.join(2 * _SHUTDOWN)


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise NetworkError(f"cannot listen on {address}: {reason}; change --listen") from error
