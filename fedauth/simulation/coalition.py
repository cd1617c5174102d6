"""The attackers of a simulation, acting as one. Honest code has no attack branches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from flwr.app import Message

from fedauth.app.client import read_assignment
from fedauth.arrays import Floats
from fedauth.errors import InputError
from fedauth.federation.client import Request
from fedauth.federation.spool import Lookup
from fedauth.federation.weights import Layout
from fedauth.ledger.view import LedgerView
from fedauth.plugins import blaming
from fedauth.seeds import generator
from fedauth.simulation.nodes import Nodes
from fedauth.simulation.world import World
from fedauth.tasks.attack import Attacker, View
from fedauth.tasks.parties import Assignment


class Coalition:
    """Crafts the attackers' updates, and signs each with its own enrolled key."""

    def __init__(
        self, world: World, nodes: Nodes, ledger: LedgerView, last_step: Callable[[], Floats | None]
    ) -> None:
        self._attack, self._population, self._nodes = world.attack, world.population, nodes
        self._ledger, self._last_step = ledger, last_step
        self._devices = world.population.attackers
        self._index_of = {device.identity: device.index for device in world.population.devices}
        self._ranks = {
            device.identity: rank
            for rank, device in enumerate(self._devices)
            if world.attack.is_able(nodes.data[device.index])
        }
        self._member = lru_cache(maxsize=256)(self._prepare)
        self._own_gate = cache(world.population.attackers_gate)

    def strikes(self, identity: str, number: int) -> bool:
        """Whether a device's update in a round is an attack."""
        return identity in self._ranks and self._attack.strikes(number, self._ranks[identity])

    def answer(self, taken: Mapping[str, Message], honest: Iterable[str]) -> Iterator[Message]:
        """Reply to the attackers' assignments, knowing what the honest devices sent."""
        attack, name, sent = self._attack, type(self._attack).__name__, next(iter(taken.values()))
        with blaming(name):
            view = self._view(read_assignment(sent), taken, honest)
        request, updates = Request.of(sent.content), attack.stream(view)
        misshapen = InputError(f"{name} must give each attacker an update of {view.parent.shape}")
        for attacker in view.attackers:
            signer = self._nodes.signer(self._index_of[attacker.identity])
            with blaming(name):
                update = next(updates, np.zeros(0))
                signer = replace(signer, code=attack.code(view, attacker))
            if np.shape(update) != view.parent.shape:
                raise misshapen
            local_model = view.layout.unflatten(view.parent + update)
            content = request.reply(local_model, signer, clip=attack.keeps_to_the_bound)
            yield Message(content, reply_to=taken[attacker.identity])
        if [*updates]:
            raise misshapen

    def _view(self, assignment: Assignment, taken: Iterable[str], honest: Iterable[str]) -> View:
        trainer = self._nodes.trainer
        layout, step = Layout.of(assignment.model, trainer.buffers), self._last_step()
        parent = layout.flatten(assignment.model)

        @cache
        def sent_by(identity: str) -> Floats:
            """Even a sealed update is known to an attack that asks, as the worst case."""
            local_model = self._nodes.client(self._index_of[identity]).train(assignment)
            return layout.flatten(local_model) - parent

        return View(
            assignment=assignment,
            layout=layout,
            last_step=np.zeros_like(parent) if step is None else step,
            attackers=[self._member(self._ranks[identity]) for identity in taken],
            honest=Lookup(sorted(honest), sent_by),
            trust={identity: d.trust for identity, d in self._ledger.devices().items()},
            member=self._member,
            own_gate=self._own_gate,
            trainer=trainer,
            code_of=self._nodes.code_of,
            rng=generator(self._population.setup.seed, "attack", assignment.number),
        )

    def _prepare(self, rank: int) -> Attacker:
        population, device = self._population, self._devices[rank]
        clean = self._nodes.data[device.index]()
        poisoned = population.poisoned(device, self._attack)
        return Attacker(device.identity, rank, population.victim_of(rank).identity, clean, poisoned)
