"""What an attack is given, and what it answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.validation import Validator
from fedauth.federation.weights import Layout
from fedauth.settings import Settings
from fedauth.tasks.examples import Examples
from fedauth.tasks.parties import Assignment, Job

if TYPE_CHECKING:
    from fedauth.tasks.base import Task
    from fedauth.tasks.population import Population


@dataclass(frozen=True)
class Attacker:
    """One device of the coalition."""

    identity: str
    rank: int
    """Its place in the coalition, from 0."""
    victim: str
    """The identity of an honest device, for attacks that aim at one."""
    clean: Any
    """Its own data, as `View.train` takes them."""
    poisoned: Any
    """The same after `Attack.poison`."""


@dataclass(frozen=True, kw_only=True)
class View:
    """A round as the coalition sees it: everything but the requester's validation data."""

    assignment: Assignment
    layout: Layout
    last_step: Floats
    """The latest change to the global model."""
    attackers: Sequence[Attacker]
    """Those who were selected and strike now."""
    honest: Mapping[str, Floats]
    """The updates that all the other devices have just sent."""
    trust: Mapping[str, float]
    """Every device's, as the chain shows it."""
    member: Callable[[int], Attacker]
    """Returns any member of the coalition, by rank."""
    own_gate: Callable[[], Validator]
    """Returns the gate's code, with the coalition's data as its validation data."""
    trainer: Any
    """The task's `Trainer`."""
    code_of: Callable[[str], Floats]
    """Returns any device's secret code, in a task that has them: the worst case."""
    rng: np.random.Generator

    @property
    def number(self) -> int:
        return self.assignment.number

    @cached_property
    def parent(self) -> Floats:
        """(d,) the global model's trainable values."""
        return self.layout.flatten(self.assignment.model)

    @property
    def background(self) -> Any:
        """The public background people, in a task that has any."""
        return self.trainer.background

    def train(self, data: Any, claimed: str | Sequence[str] = "") -> Floats:
        """Return the update from training on data as an identity's, or each example as one's."""
        local_model = self.trainer.train(
            self.assignment, Job(data, claimed, self.rng, self.code_of)
        )
        return self.layout.flatten(local_model) - self.parent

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
    """Override `poison` to change data, or `craft` to change updates. Fields are its options."""

    keeps_to_the_bound: ClassVar[bool] = True
    """Where a round publishes a bound, a longer update is refused, so attackers shorten theirs."""

    def require(self, task: Task, population: Population[Any]) -> None:
        """Raise `NotApplicableError` if the attack makes no sense here."""

    def strikes(self, number: int, rank: int) -> bool:
        """Whether an attacker attacks in a round. If not, it runs the honest `ClientApp`."""
        return True

    def is_able(self, load: Callable[[], Any]) -> bool:
        """Whether a device's data hold anything to attack with. If not, it is honest."""
        return True

    def poison(self, data: Any, rng: np.random.Generator) -> Any:
        """Change an attacker's data: its `Examples` or, for motion, its windows before VMD."""
        return data

    def poison_with(self, task: Task, data: Any, rng: np.random.Generator) -> Any:
        """Override this in place of `poison` to use the task's `perturb` and the like."""
        return self.poison(data, rng)

    def craft(self, view: View, attacker: Attacker) -> Floats:
        """Return the attacker's update: its local model less the global one."""
        return view.train(attacker.poisoned, attacker.identity)

    def craft_all(self, view: View) -> Sequence[Floats]:
        """Return an update for each of `view.attackers`. Override this to share work."""
        return [self.craft(view, attacker) for attacker in view.attackers]

    def stream(self, view: View) -> Iterator[Floats]:
        """Yield the same updates. Those that are crafted one by one are never all in memory."""
        if type(self).craft_all is Attack.craft_all:
            yield from (self.craft(view, attacker) for attacker in view.attackers)
        else:
            yield from self.craft_all(view)

    def code(self, view: View, attacker: Attacker) -> Floats:
        """Return the code that the attacker sends as its own."""
        return view.code_of(attacker.identity)

    def goal(self, task: Task, test: Examples) -> Examples | None:
        """Return test examples as a targeted attack shows them, with the targets that it wants."""
        return None

    def disguise(self, windows: Floats) -> Floats:
        """Return the motion that an attacker makes when it holds its victim's phone."""
        return windows

    @property
    def trains(self) -> bool:
        """Whether an attacking update takes a round's work, and so costs `incentives.cost`."""
        return True

    @property
    def poisons(self) -> bool:
        return (type(self).poison, type(self).poison_with) != (Attack.poison, Attack.poison_with)

    @property
    def crafts(self) -> bool:
        """Whether it does more than train on poisoned data."""
        return (type(self).craft, type(self).craft_all) != (Attack.craft, Attack.craft_all)


class NoAttack(Attack):
    """The attackers behave, and serve as a control group."""

    def strikes(self, number: int, rank: int) -> bool:
        return False


class Intermittent(Attack):
    """Put before another attack: behave until trusted, then switch between it and honest work."""

    patience: int = Field(15, ge=0)
    """Honest rounds at the start."""
    period: int = Field(5, ge=1)
    """Rounds on, then rounds off."""

    def strikes(self, number: int, rank: int) -> bool:
        awake = number - 1 - self.patience
        return awake >= 0 and awake // self.period % 2 == 0 and super().strikes(number, rank)
