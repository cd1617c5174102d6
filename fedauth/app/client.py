"""The `ClientApp` of any task: the same one in a simulation and on a real node."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedauth.arrays import Floats
from fedauth.federation.client import Signer, signing_app
from fedauth.federation.measuring import NO_CODE
from fedauth.federation.messages import ARRAYS, CONFIG, SELECTED, only_arrays, round_of
from fedauth.federation.weights import pack, unpack
from fedauth.seeds import generator
from fedauth.storage import Arrays
from fedauth.tasks.parties import Assignment, Job, Trainer

Training = Callable[[Assignment], Arrays]
"""From a round's assignment to a local model, as `Client.train`."""


@dataclass(frozen=True)
class Client:
    """What a device needs for local training. It learns nothing from one round to the next."""

    identity: str
    trainer: Trainer[Any]
    data: Any
    seed: int
    """The task's in a simulation, and a secret on a real device."""
    simulated: bool = False
    """Only a simulation may draw gradient noise from its seed."""
    code: Floats = field(default_factory=lambda: NO_CODE)
    _noised: dict[int, Arrays] = field(default_factory=dict, init=False)

    def train(self, assignment: Assignment) -> Arrays:
        """Return the local model of a round."""
        number = assignment.number
        if not self._is_secret:
            return self.trainer.train(assignment, self.job(number))
        # Asked again in the same round, give the same answer: fresh noise could be averaged away.
        if number not in self._noised:
            self._noised.clear()
            self._noised[number] = self.trainer.train(assignment, self.job(number))
        return self._noised[number]

    def job(self, number: int) -> Job[Any]:
        seed = secrets.randbits(256) if self._is_secret else self.seed
        rng = generator(seed, "training", number, self.identity)
        return Job(self.data, self.identity, rng, {self.identity: self.code}.__getitem__)

    @property
    def _is_secret(self) -> bool:
        return self.trainer.adds_noise and not self.simulated


def client_app(
    signer_of: Callable[[Context], Signer], training_of: Callable[[Context], Training]
) -> ClientApp:
    """Return the app, given how a node finds its key and its own data."""
    app = signing_app(signer_of)

    @app.train()
    def train_locally(message: Message, context: Context) -> Message:
        return reply_with(training_of(context)(read_assignment(message)), message)

    return app


def read_assignment(message: Message) -> Assignment:
    content, config = message.content, message.content.config_records[CONFIG]
    selected = _identities(str(config[SELECTED]))
    return Assignment(round_of(content), unpack(only_arrays(content)), selected, config)


@lru_cache(maxsize=1)
def _identities(joined: str) -> tuple[str, ...]:
    """Flower checks a list item by item in every message, which is quadratic in a round."""
    return tuple(joined.split())


def reply_with(local_model: Arrays, message: Message) -> Message:
    """Return the reply, still unsigned, that carries a local model."""
    return Message(RecordDict({ARRAYS: pack(local_model)}), reply_to=message)
