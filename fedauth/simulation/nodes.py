"""Simulated devices: where each finds its key and its data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from flwr.app import Context
from flwr.clientapp import ClientApp

from fedauth.app.client import Client, client_app
from fedauth.arrays import Floats
from fedauth.federation.client import Signer
from fedauth.federation.local_grid import partition_of
from fedauth.identity import DeviceKey
from fedauth.ledger.records import Domain
from fedauth.ledger.terms import Trustee
from fedauth.seeds import derive
from fedauth.simulation.batched import BatchedTrainer
from fedauth.simulation.scenario import Scenario
from fedauth.tasks.parties import Trainer

Published = Callable[[], tuple[int, bytes] | None]
"""Reads the open round, and the hash of its global model, from the chain."""


@dataclass(frozen=True)
class Nodes:
    """Every device's belongings, by `partition-id`. Each node opens only its own."""

    scenario: Scenario
    trainer: Trainer[Any]
    domain: Domain
    trustees: Sequence[Trustee]
    keys: Sequence[DeviceKey]
    data: Sequence[Callable[[], Any]]

    def app(self, published: Published) -> ClientApp:
        signer = cache(partial(self.signer, published=published))

        def signer_of(context: Context) -> Signer:
            return signer(partition_of(context))

        if self.scenario.device == self.trainer.device:
            return client_app(signer_of, lambda context: self.client(partition_of(context)).train)
        index_of = {key.identity: index for index, key in enumerate(self.keys)}
        batched = BatchedTrainer(lambda name: self.client(index_of[name]), self.scenario.device)
        return client_app(
            signer_of,
            lambda context: partial(batched.train, self.keys[partition_of(context)].identity),
        )

    def signer(self, index: int, published: Published = lambda: None) -> Signer:
        key = self.keys[index]
        return Signer(
            key,
            self.domain,
            published,
            partial(is_available, self.scenario, key.identity),
            self.trustees,
            self.code_of(key.identity),
            partial(derive, self.scenario.seed, "shares", key.identity),
        )

    def client(self, index: int) -> Client:
        identity, data = self.keys[index].identity, self.data[index]()
        seed, code = self.scenario.seed, self.code_of(identity)
        return Client(identity, self.trainer, data, seed, simulated=True, code=code)

    def code_of(self, identity: str) -> Floats:
        return self.trainer.simulated_code(self.scenario.seed, identity)


def is_available(scenario: Scenario, identity: str, number: int) -> bool:
    """Whether a device is charged and on Wi-Fi in a round."""
    draw = derive(scenario.seed, "availability", number, identity)
    return int.from_bytes(draw) < scenario.availability * 2**256
