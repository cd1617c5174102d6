"""The motion task's `ClientApp`: the same one in a simulation and on a real node."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import cast

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedauth.app.task import Task
from fedauth.arrays import Floats
from fedauth.auth.encoder import WEIGHTS, Encoder
from fedauth.auth.features import Features
from fedauth.auth.training import Course, Lesson
from fedauth.federation.client import Signer, signing_app
from fedauth.federation.messages import ARRAYS, CONFIG, ROSTER, only_arrays, round_of
from fedauth.federation.weights import pack, unpack
from fedauth.seeds import generator

VALIDATORS = "validators"  # in the config: the names behind the codes of the requester's people

Training = Callable[[Floats, int, Sequence[str]], Floats]
"""From the parent model, the round and the roster to a local model, as `Trainer.train`."""


@dataclass(frozen=True)
class Trainer:
    """What a device needs for local training. It keeps nothing from one round to the next."""

    identity: str
    task: Task
    encoder: Encoder
    features: Features
    simulated: bool = False
    """Everyone knows the task's seed, so only a simulation may draw gradient noise from it."""
    _noised: dict[int, Floats] = field(default_factory=dict, init=False)

    def train(self, parent: Floats, number: int, roster: Sequence[str]) -> Floats:
        """Return the local model of a round."""
        course = self.course(parent, number, roster)
        if not self._is_secret:
            return course.train(self.lesson(number))
        # Asked again in the same round, give the same answer: fresh noise could be averaged away.
        if number not in self._noised:
            self._noised.clear()
            self._noised[number] = course.train(self.lesson(number))
        return self._noised[number]

    def course(self, parent: Floats, number: int, roster: Sequence[str]) -> Course:
        return Course(
            encoder=self.encoder,
            parent=parent,
            roster=roster,
            settings=self.task.training,
            number=number,
        )

    def lesson(self, number: int) -> Lesson:
        seed = secrets.randbits(256) if self._is_secret else self.task.seed
        rng = generator(seed, "training", number, self.identity)
        return Lesson(self.features, self.identity, rng)

    @property
    def _is_secret(self) -> bool:
        return bool(self.task.training.gradient_noise) and not self.simulated


def client_app(
    signer_of: Callable[[Context], Signer], training_of: Callable[[Context], Training]
) -> ClientApp:
    """Return the app, given how a node finds its key and its own windows."""
    app = signing_app(signer_of)

    @app.train()
    def train_locally(message: Message, context: Context) -> Message:
        parent, number, roster = read_invitation(message)
        return reply_with(training_of(context)(parent, number, roster), message)

    return app


def read_invitation(message: Message) -> tuple[Floats, int, list[str]]:
    """Return the parent model, the round, and the names whose codes to train against."""
    content = message.content
    roster = cast(list[str], content.config_records[CONFIG][ROSTER])
    names = [*roster, *cast(list[str], content.config_records[CONFIG][VALIDATORS])]
    return unpack(only_arrays(content))[WEIGHTS], round_of(content), names


def reply_with(weights: Floats, message: Message) -> Message:
    """Return the reply, still unsigned, that carries a local model."""
    return Message(RecordDict({ARRAYS: pack({WEIGHTS: weights})}), reply_to=message)
