"""Simulated phones: where each finds its key, its windows and the chain's word on the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self
from uuid import uuid4

from flwr.app import Context
from flwr.clientapp import ClientApp

from fedauth.app.client import Trainer, client_app
from fedauth.auth.encoder import Encoder
from fedauth.federation.client import Signer
from fedauth.federation.local_grid import partition_of
from fedauth.identity import DeviceKey
from fedauth.ledger.records import Domain
from fedauth.seeds import derive
from fedauth.simulation.fleet import Fleet
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.store import Shelved
from fedauth.storage import write_atomically


@dataclass(frozen=True)
class Snapshot:
    """The open round and its model's hash, copied from the chain for nodes in any process."""

    path: Path

    @classmethod
    def inside(cls, scratch: Path) -> Self:
        return cls(scratch / f"snapshot-{uuid4()}")

    def publish(self, number: int, model_hash: bytes) -> None:
        write_atomically(self.path, number.to_bytes(4) + model_hash, durable=False)

    def read(self) -> tuple[int, bytes]:
        content = self.path.read_bytes()
        return int.from_bytes(content[:4]), content[4:]


@dataclass(frozen=True)
class Nodes:
    """Every phone's belongings, by `partition-id`. Each node opens only its own."""

    scenario: Scenario
    encoder: Encoder
    domain: Domain
    snapshot: Snapshot
    keys: Sequence[DeviceKey]
    features: Sequence[Shelved]

    def app(self) -> ClientApp:
        if self.scenario.device == "cpu":
            return client_app(
                self._signer, lambda context: self._trainer(partition_of(context)).train
            )
        index_of = {key.identity: index for index, key in enumerate(self.keys)}
        fleet = Fleet(lambda name: self._trainer(index_of[name]), index_of, self.scenario.device)
        return client_app(
            self._signer,
            lambda context: partial(fleet.train, self.keys[partition_of(context)].identity),
        )

    def _signer(self, context: Context) -> Signer:
        key = self.keys[partition_of(context)]
        available = partial(is_available, self.scenario, key.identity)
        return Signer(key, self.domain, self.snapshot.read, available)

    def _trainer(self, index: int) -> Trainer:
        identity, features = self.keys[index].identity, self.features[index].load()
        return Trainer(identity, self.scenario, self.encoder, features, simulated=True)


def is_available(scenario: Scenario, identity: str, number: int) -> bool:
    """Whether a device is charged and on Wi-Fi in a round."""
    draw = derive(scenario.seed, "availability", number, identity)
    return int.from_bytes(draw) < scenario.availability * 2**256
