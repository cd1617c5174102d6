"""The attackers of a simulation, acting as one. Honest code has no attack branches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from flwr.app import Message

from fedauth.app.client import read_invitation, reply_with
from fedauth.app.validator import MotionValidator
from fedauth.arrays import Floats
from fedauth.auth.cohort import Cohort
from fedauth.auth.encoder import WEIGHTS
from fedauth.auth.features import Features, extract
from fedauth.federation.client import sign_reply
from fedauth.federation.messages import only_arrays
from fedauth.federation.weights import unpack, weights_hash
from fedauth.ledger.view import LedgerView
from fedauth.seeds import generator
from fedauth.simulation.attacks import Attack, Attacker, View
from fedauth.simulation.nodes import Nodes
from fedauth.simulation.population import Device, Population


def victim_of(population: Population, rank: int) -> Device:
    """Attackers take turns among the honest devices whose accuracy is measured."""
    honest = population.honest[: population.scenario.evaluation.devices]
    return honest[rank % len(honest)]


def poisoned_features(attack: Attack, population: Population, device: Device) -> Features:
    """Return the features of an attacker's windows, once the attack has changed them."""
    scenario, store = population.scenario, population.store
    if type(attack).poison is Attack.poison:
        return store.shelve(device.owner, "earlier").load()
    rng = generator(scenario.seed, "poison", device.identity)
    windows = attack.poison(store.windows(device.owner).earlier.copy(), rng)
    return extract(windows.astype(np.float32), scenario.model)


class Coalition:
    """Crafts the attackers' updates, and signs each with its own enrolled key."""

    def __init__(
        self,
        attack: Attack,
        population: Population,
        nodes: Nodes,
        ledger: LedgerView,
        last_step: Callable[[], Floats | None],
    ) -> None:
        self._attack, self._population, self._nodes = attack, population, nodes
        self._ledger, self._last_step = ledger, last_step
        self._devices: Sequence[Device] = population.attackers
        self._ranks = {device.identity: rank for rank, device in enumerate(self._devices)}
        self._member = lru_cache(maxsize=256)(self._prepare)
        self._own_gate = cache(self._copy_gate)

    def strikes(self, identity: str, number: int) -> bool:
        """Whether a device's update in a round is an attack."""
        return identity in self._ranks and self._attack.strikes(number, self._ranks[identity])

    def answer(self, taken: Mapping[str, Message], honest: Mapping[str, Message]) -> list[Message]:
        """Reply to the attackers' invitations, having seen everyone else's replies."""
        scenario, step = self._population.scenario, self._last_step()
        parent, number, roster = read_invitation(next(iter(taken.values())))
        view = View(
            number=number,
            parent=parent,
            last_step=np.zeros_like(parent) if step is None else step,
            roster=roster,
            attackers=[self._member(self._ranks[identity]) for identity in taken],
            honest={
                i: unpack(only_arrays(honest[i].content))[WEIGHTS] - parent for i in sorted(honest)
            },
            trust={identity: d.trust for identity, d in self._ledger.devices().items()},
            member=self._member,
            own_gate=self._own_gate,
            encoder=self._nodes.encoder,
            background=self._population.background,
            training=scenario.training,
            rng=generator(scenario.seed, "attack", number),
        )
        parent_hash, replies = weights_hash({WEIGHTS: parent}), []
        for attacker, update in zip(view.attackers, self._attack.craft_all(view), strict=True):
            reply = reply_with((parent + update).astype(parent.dtype), taken[attacker.identity])
            key = self._nodes.keys[self._devices[attacker.rank].index]
            sign_reply(reply.content, key, self._nodes.domain, number, parent_hash)
            replies.append(reply)
        return replies

    def _prepare(self, rank: int) -> Attacker:
        device = self._devices[rank]
        clean = self._nodes.features[device.index].load()
        poisoned = poisoned_features(self._attack, self._population, device)
        victim = victim_of(self._population, rank)
        return Attacker(device.identity, rank, victim.identity, clean, poisoned)

    def _copy_gate(self) -> MotionValidator:
        real, store = self._population.validator, self._population.store
        colluders = self._devices[: real.validators.size]
        cohort = Cohort.gather([store.windows(d.owner).earlier for d in colluders], store.settings)
        names = [device.identity for device in colluders]
        return replace(real, validators=cohort, seed=real.seed + 1, aliases=names)
