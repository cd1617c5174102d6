"""A real task on the stock `flower-superlink`, which knows nothing of the chain's keys.

Any node can connect to it. So each is asked to sign its node id with its login key, and the
requester talks only to those whose key it has admitted.
"""

import logging
import math
import time
from collections.abc import Iterable
from contextlib import suppress

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid

from fedauth.deployment.calls import ReplayingTrustee
from fedauth.deployment.exchange import StreamingGrid, Waiting
from fedauth.errors import SignatureError
from fedauth.federation.wrapped_grid import WrappedGrid
from fedauth.flower_internals.core import SUPERLINK_NODE_ID
from fedauth.flower_internals.transport import bytes_to_public_key, public_key_to_bytes
from fedauth.ledger.records import Domain
from fedauth.sharing.ring import subkey

LOGIN = "login"  # the action of a query message, and the record in its reply
RETRY = 30  # seconds until a node that failed to log in is asked again
UNANSWERED = 120  # the same for one that has not answered, and may have lost the question
_ECDSA = ec.ECDSA(hashes.SHA256())


def log_in(message: Message, key: ec.EllipticCurvePrivateKey, domain: Domain) -> Message:
    """Answer the requester's question of whose node this is."""
    signature = key.sign(_challenge(domain, message.metadata.dst_node_id), _ECDSA)
    record = ConfigRecord({"key": public_key_to_bytes(key.public_key()), "signature": signature})
    return Message(RecordDict({LOGIN: record}), reply_to=message)


class StockGrid(StreamingGrid, WrappedGrid):
    """Counts as nodes only the devices that have logged in with an admitted key."""

    pull_interval = 0.5

    def __init__(self, inner: Grid, domain: Domain) -> None:
        super().__init__(inner)
        self.admitted: set[bytes] = set()
        self._domain = domain
        self._keys: dict[int, bytes] = {}
        """In the order of their logins."""
        self._asked: Waiting = {}
        self._next_try: dict[int, float] = {}

    def get_node_ids(self) -> Iterable[int]:
        return [node for key, node in self.logins().items() if key in self.admitted]

    def connected(self) -> set[int]:
        return {*self.inner.get_node_ids()}

    def logins(self) -> dict[bytes, int]:
        """Return each key's latest node: a restarted SuperNode's old id lingers for a while."""
        connected, now = self.connected(), time.monotonic()
        for node in connected:
            if self._next_try.get(node, now) <= now:
                self._asked |= self.post([Message(RecordDict(), node, f"query.{LOGIN}")])
                self._next_try[node] = now + UNANSWERED
        for reply in self.answers(self._asked):
            self._note(reply.metadata.src_node_id, reply)
        return {key: node for node, key in self._keys.items() if node in connected}

    def _note(self, node: int, reply: Message) -> None:
        record = reply.content.config_records.get(LOGIN) if reply.has_content() else None
        match {**(record or {})}:
            case {"key": bytes(written), "signature": bytes(signature)}:
                with suppress(InvalidSignature, TypeError, ValueError):
                    key = bytes_to_public_key(written)
                    key.verify(signature, _challenge(self._domain, node), _ECDSA)
                    self._keys[node], self._next_try[node] = public_key_to_bytes(key), math.inf
                    return
        self._next_try[node] = time.monotonic() + RETRY
        logging.getLogger(__name__).warning("node %d did not log in; its own log says why", node)


class StockLink:
    """What `SuperLink` is to `serve`, for a `ServerApp` that `flwr run` has started."""

    def __init__(self, grid: Grid, domain: Domain) -> None:
        self.grid = StockGrid(grid, domain)

    def admit_trustee(
        self, name: str, key: ec.EllipticCurvePublicKey, deadline: float
    ) -> ReplayingTrustee:
        """Look out for a trustee. The grid does not count it among the devices."""
        login = public_key_to_bytes(key)
        return ReplayingTrustee(name, self.grid, lambda: self.grid.logins().get(login), deadline)

    def admit(self, keys: Iterable[ec.EllipticCurvePublicKey]) -> None:
        """Talk to exactly these devices."""
        self.grid.admitted = set(map(public_key_to_bytes, keys))


def require_from_requester(message: Message) -> None:
    """A stock SuperLink lets a node write to any other whose id it knows."""
    if message.metadata.src_node_id != SUPERLINK_NODE_ID:
        raise SignatureError("the message is from another node, and not from the requester")


def _challenge(domain: Domain, node: int) -> bytes:
    return subkey(b"fedauth node", domain.separator, node)
