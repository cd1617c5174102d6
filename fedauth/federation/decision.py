"""Steps 4 and 5 of a round as one pure function, which the strategy runs and the audit reruns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from fedauth.arrays import Floats, is_vector
from fedauth.errors import InputError, NotApplicableError
from fedauth.federation.buffers import average_statistics
from fedauth.federation.defenses.base import Defense, Outcome, Round, Verdict
from fedauth.federation.measuring import NO_CODE
from fedauth.federation.messages import CODE
from fedauth.federation.optimizer import OptimizerSettings, server_step
from fedauth.federation.spool import Lookup
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.validation import Exam, Validator
from fedauth.federation.weights import Layout
from fedauth.parallel import in_parallel
from fedauth.seeds import generator
from fedauth.storage import Arrays


@dataclass(frozen=True)
class State:
    """Everything that the requester carries from one round to the next."""

    model: Arrays
    optimizer: Arrays = field(default_factory=dict)
    defense: Arrays = field(default_factory=dict)
    exam: Arrays = field(default_factory=dict)
    sum: Arrays = field(default_factory=dict)
    """The requester's part of a round's sum, until the trustees have released theirs."""
    bounds: Arrays = field(default_factory=dict)
    """Those of the updates that wait. They stay while the model does, or an update's weight in the
    sum would follow from its round, and single it out."""


@dataclass(frozen=True, kw_only=True)
class Judge:
    """A task's rules for turning a round's updates into verdicts and the next model."""

    validator: Validator
    defense: Defense
    optimizer: OptimizerSettings
    rounds: int | None
    """Those over which the optimizer's rate falls. With none, it stays."""
    seed: int
    secret: int = 0
    """Seeds the exam, which no device may foresee."""
    workers: int = 1
    """Threads that measure updates. With more than one, the validator must be thread-safe."""

    def decide(
        self,
        number: int,
        state: State,
        submitted: Mapping[str, Arrays],
        *,
        roster: Sequence[str],
        trust: Mapping[str, float],
        stopwatch: Stopwatch,
    ) -> tuple[dict[str, Verdict], State]:
        """Judge the whole local models that were signed. `trust` covers every enrolled device."""
        layout, signed = self.layout(state.model), submitted
        parent = layout.flatten(state.model)
        submitted = Lookup(signed, lambda s: {n: a for n, a in signed[s].items() if n != CODE})
        with stopwatch.stage("judge"):
            everyone, exam = sorted(signed), self.examine(number, state, roster, sorted(trust))
            size = getattr(exam, "code_size", 0)
            faults = in_parallel(
                lambda s: _fault(signed[s], parent, layout, size), everyone, self.workers
            )
            verdicts = {s: Verdict(False, f) for s, f in zip(everyone, faults, strict=True) if f}
            senders = [sender for sender in everyone if sender not in verdicts]
            if not self._can_judge(len(senders)):
                return verdicts | dict.fromkeys(senders, Verdict(True, "unjudged")), state
            exam.codes = Lookup(senders if size else [], lambda sender: signed[sender][CODE])
            round = Round(
                number=number,
                parent=parent,
                senders=senders,
                update_of=lambda sender: layout.flatten(submitted[sender]) - parent,
                trust=[trust[sender] for sender in senders],
                exam=exam,
                state=state.defense,
                rng=generator(self.seed, "defense", number),
                workers=self.workers,
            )
            outcome = self._checked(self.defense.aggregate(round), round)
        with stopwatch.stage("aggregate"):
            given = outcome.verdicts or [Verdict(True)] * len(senders)
            verdicts |= zip(senders, given, strict=True)
            state = replace(state, defense=outcome.state, exam=exam.memory)
            if not (valid := [*compress(senders, (verdict.valid for verdict in given))]):
                return verdicts, state
            # Whatever the defense, the requester's own updates count as one device each.
            own = exam.contributions
            aggregate = (len(valid) * outcome.aggregate + own.sum(axis=0)) / (len(valid) + len(own))
            moved = self.step(number, state, aggregate)
            if not layout.statistics:
                return verdicts, moved
            local_models = (submitted[sender] for sender in valid)
            statistics = average_statistics(layout, local_models, self.own_model(number, state))
            return verdicts, replace(moved, model={**moved.model, **statistics})

    def layout(self, model: Arrays) -> Layout:
        return Layout.of(model, getattr(self.validator, "buffers", ()))

    def examine(
        self, number: int, state: State, roster: Sequence[str], enrolled: Sequence[str]
    ) -> Exam:
        rng = generator(self.secret, "exam", number)
        exam = self.validator.examine(
            state.model, number=number, roster=roster, enrolled=enrolled, rng=rng
        )
        exam.recall(state.exam)
        return exam

    def step(self, number: int, state: State, aggregate: Floats) -> State:
        """Move the model's trainable values."""
        layout, progress = (
            self.layout(state.model),
            (number - 1) / self.rounds if self.rounds else 0,
        )
        parent = layout.flatten(state.model)
        aggregate = getattr(self.validator, "unmarked", np.asarray)(aggregate)
        moved = server_step(
            aggregate.astype(parent.dtype), state.optimizer, self.optimizer, progress=progress
        )
        return replace(state, model=layout.unflatten(parent + moved["step"]), optimizer=moved)

    def mae(self, model: Arrays) -> float:
        """Return the validation MAE of a global model, if the validator can measure one."""
        measure = getattr(self.validator, "model_mae", None)
        return float(measure(model)) if measure else math.inf

    def own_model(self, number: int, state: State) -> Arrays | None:
        """Return a local model from the requester's own data, if its validator can train one."""
        train = getattr(self.validator, "local_model", None)
        return train(state.model, generator(self.secret, "statistics", number)) if train else None

    def _can_judge(self, updates: int) -> bool:
        """A round in which too few turn up for the rule moves nothing. They are not to blame."""
        try:
            self.defense.require(updates)
        except NotApplicableError:
            return False
        return updates > 0

    def _checked(self, outcome: Outcome, round: Round) -> Outcome:
        name, count = type(self.defense).__name__, len(round.senders)
        if outcome.aggregate.shape != round.parent.shape:
            raise InputError(
                f"{name} gave an aggregate of shape {outcome.aggregate.shape}, "
                f"for a model of shape {round.parent.shape}"
            )
        if not np.isfinite(outcome.aggregate).all():
            raise InputError(f"{name} gave an aggregate that is not finite in round {round.number}")
        if outcome.verdicts is not None and len(outcome.verdicts) != count:
            raise InputError(f"{name} gave {len(outcome.verdicts)} verdicts on {count} updates")
        return outcome


def _fault(weights: Arrays, parent: Floats, layout: Layout, code_size: int) -> str | None:
    """Return why signed weights are no model of the task, if they are not."""
    code, weights = weights.get(CODE, NO_CODE), {n: a for n, a in weights.items() if n != CODE}
    if not layout.fits(weights) or not is_vector(code, code_size, np.float32):
        return "misshapen"
    with np.errstate(all="ignore"):
        update = layout.flatten(weights) - parent
        # A norm that overflows would turn the aggregate into NaN just as surely.
        others = [code, *(weights[name] for name in layout.statistics)]
        sizes = [update @ update, *(np.square(each).sum() for each in others)]
        return None if np.isfinite(sizes).all() else "not finite"
