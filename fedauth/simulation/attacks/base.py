"""What an attack is given, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedauth.app.validator import MotionValidator
from fedauth.arrays import Floats
from fedauth.auth.cohort import Cohort
from fedauth.auth.encoder import Encoder
from fedauth.auth.features import Features
from fedauth.auth.settings import TrainingSettings
from fedauth.auth.training import Course, Lesson
from fedauth.settings import Settings


@dataclass(frozen=True)
class Attacker:
    """One device of the coalition."""

    identity: str
    rank: int
    """Its place in the coalition, from 0."""
    victim: str
    """The identity of an honest device, for attacks that have a target."""
    clean: Features
    """Its owner's windows."""
    poisoned: Features
    """The same after `Attack.poison`."""


@dataclass(frozen=True, kw_only=True)
class View:
    """A round as the coalition sees it: everything but the requester's validation data."""

    number: int
    parent: Floats
    last_step: Floats
    """The latest change to the global model."""
    roster: Sequence[str]
    """The names whose codes devices train against in this round."""
    attackers: Sequence[Attacker]
    """Those who were selected and strike now."""
    honest: dict[str, Floats]
    """The updates that all the other devices have just sent."""
    trust: Mapping[str, float]
    """Every device's, as the chain shows it."""
    member: Callable[[int], Attacker]
    """Returns any member of the coalition, by rank."""
    own_gate: Callable[[], MotionValidator]
    """Returns the gate's code, with colluders standing in for the validators."""
    encoder: Encoder
    background: Cohort
    training: TrainingSettings
    rng: np.random.Generator

    def train(self, features: Features, claimed: str | Sequence[str]) -> Floats:
        """Return the update from training windows under an identity's code, or each under one."""
        course = Course(
            encoder=self.encoder,
            parent=self.parent,
            roster=self.roster,
            settings=self.training,
            number=self.number,
        )
        return course.update(Lesson(features, claimed, self.rng))

    def honest_update(self, attacker: Attacker) -> Floats:
        """Return what an attacker would send if it were honest."""
        return self.train(attacker.clean, attacker.identity)

    @property
    def devices(self) -> list[str]:
        """The identities of the round's devices."""
        return sorted([*self.honest, *(attacker.identity for attacker in self.attackers)])

    @cached_property
    def benign(self) -> Floats:
        """(n, d): every selected device's honest update, the attackers' own included."""
        return np.stack([*self.honest.values(), *map(self.honest_update, self.attackers)])


class Attack(Settings):
    """Override `poison` to change recordings, or `craft` to change updates. Fields are options."""

    def strikes(self, number: int, rank: int) -> bool:
        """Whether an attacker attacks in a round. If not, it runs the honest `ClientApp`."""
        return True

    def poison(self, windows: Floats, rng: np.random.Generator) -> Floats:
        """Change an attacker's windows, (n, 150, 9), before VMD."""
        return windows

    def craft(self, view: View, attacker: Attacker) -> Floats:
        """Return the attacker's update: its local model less the parent."""
        return view.train(attacker.poisoned, attacker.identity)

    def craft_all(self, view: View) -> Sequence[Floats]:
        """Return an update for each of `view.attackers`. Override this to share work."""
        return [self.craft(view, attacker) for attacker in view.attackers]

    def disguise(self, windows: Floats) -> Floats:
        """Return the motion that an attacker makes when it holds its victim's phone."""
        return windows


class NoAttack(Attack):
    """The attackers behave, and serve as a control group."""

    def strikes(self, number: int, rank: int) -> bool:
        return False
