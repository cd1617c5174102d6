"""How well a model recognises the honest owners, on recordings later than any that it has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fedauth.arrays import Floats
from fedauth.auth.classifier import Classifier
from fedauth.auth.features import Features, extract
from fedauth.auth.profile import pooled
from fedauth.auth.sampling import negatives, spread
from fedauth.auth.space import locate
from fedauth.metrics import equal_error_rate, error_curve
from fedauth.parallel import in_parallel
from fedauth.signals.channels import RATE
from fedauth.signals.windows import WINDOW
from fedauth.simulation.attacks import Attack
from fedauth.simulation.borrowing import recorded_by
from fedauth.simulation.coalition import victim_of
from fedauth.simulation.population import Population

FALSE_ACCEPT_RATES = np.geomspace(1e-3, 0.5, 40)
_LONGER = 15 * RATE  # samples of evidence
_RATES = "eer", "eer_strangers", "tpr", "tnr"


@dataclass(frozen=True)
class OwnerResult:
    """One owner's errors, on single windows unless a name says otherwise."""

    eer: float
    """Against other devices' people and strangers."""
    eer_strangers: float
    tpr: float
    tnr: float
    far_strangers: float
    eer_15s: float
    eer_strangers_15s: float
    tpr_15s: float
    far_strangers_15s: float
    false_rejects: Floats
    """At each of `FALSE_ACCEPT_RATES`."""
    attacker_acceptance: Sequence[float]
    """The share of its windows that each of her attackers gets accepted."""


class Evaluation:
    """The test windows of a population."""

    def __init__(
        self, population: Population, attack: Attack, pooled: Mapping[str, Features] | None = None
    ) -> None:
        """`pooled` holds, by person, more windows to fit profiles against, as a server could."""
        self._population, self._pooled = population, pooled or {}
        scenario, store = population.scenario, population.store
        self._owners = population.honest[: scenario.evaluation.devices]
        attackers = population.attackers[: scenario.evaluation.devices]
        people = [
            *(device.owner for device in self._owners + attackers),
            *population.roles.strangers,
        ]
        later = in_parallel(
            lambda person: store.shelve(person, "later").load(), people, scenario.cores
        )
        self._later = dict(zip(people, later, strict=True))
        self._break_ins: list[tuple[str, Features]] = []
        for rank, attacker in enumerate(attackers):
            windows = store.windows(attacker.owner).later
            shown = attack.disguise(windows)
            features = (
                self._later[attacker.owner] if shown is windows else extract(shown, scenario.model)
            )
            self._break_ins.append((victim_of(population, rank).owner, features))

    def __call__(self, weights: Floats) -> dict[str, OwnerResult]:
        """Enrol each owner on her earlier windows, and test her profile. Keys are identities."""
        return self._test(weights, [])[0]

    def with_late_joiners(
        self, weights: Floats
    ) -> tuple[dict[str, OwnerResult], list[OwnerResult]]:
        """Also enrol and test the strangers, who never trained the model."""
        population = self._population
        late = population.roles.strangers[: population.scenario.evaluation.devices]
        return self._test(weights, late)

    def encoder_error(self, weights: Floats) -> float:
        """Return the EER of the encoder alone: a window scores its cosine to the owner's mean.

        A profile also leans on statistics that no poisoning can reach, and so hides damage.
        """
        embed = partial(self._population.validator.encoder.embed, weights)
        later = {person: embed(features) for person, features in self._later.items()}
        errors = []
        for device in self._owners:
            earlier = recorded_by(self._population, device).load()
            centre = embed(earlier[spread(len(earlier))]).mean(axis=0)
            scores = {person: embeddings @ centre for person, embeddings in later.items()}
            trials = _Trials.sort(scores, device.owner, self._population.roles.strangers)
            errors.append(equal_error_rate(trials.owner, trials.others))
        return float(np.mean(errors))

    def _test(
        self, weights: Floats, late: Sequence[str]
    ) -> tuple[dict[str, OwnerResult], list[OwnerResult]]:
        population, scenario = self._population, self._population.scenario
        rows = negatives(population.background, scenario.profile)
        enrolment = {device.owner: recorded_by(population, device) for device in self._owners}
        enrolment |= {person: population.store.shelve(person, "earlier") for person in late}
        length = (_LONGER - WINDOW) // scenario.model.hop + 1

        def located(features: Features) -> Floats:
            return locate(population.validator.encoder, weights, features, scenario.profile)

        def test(owner: str) -> OwnerResult:
            earlier = enrolment[owner].load()
            own = located(earlier[spread(len(earlier))])
            others = [points for person, points in pooled.items() if person != owner]
            numbers = population.background.size + np.arange(len(others))
            whose = np.r_[population.background.person[rows], numbers.repeat([*map(len, others)])]
            against = np.vstack([background, *others])
            classifier = Classifier.fit(own, against, whose, scenario.profile)
            scores = {person: classifier.scores(points) for person, points in later.items()}
            shown = [located(shown) for victim, shown in self._break_ins if victim == owner]
            return _result(
                _Trials.sort(scores, owner, population.roles.strangers),
                _Trials.sort(_pool(scores, length), owner, population.roles.strangers),
                classifier.threshold,
                break_ins=[classifier.scores(points) for points in shown],
            )

        everyone = [population.background.features[rows], *self._later.values()]
        background, *points = in_parallel(located, everyone, scenario.cores)
        later = dict(zip(self._later, points, strict=True))
        pooled = {person: located(features) for person, features in self._pooled.items()}
        results = in_parallel(test, enrolment, scenario.cores)
        return {device.identity: next(results) for device in self._owners}, list(results)


def averages(results: Mapping[str, OwnerResult]) -> dict[str, float]:
    """Return each main rate's mean over owners."""
    means = {name: _mean(name, [*results.values()]) for name in _RATES}
    return means | {"balanced_accuracy": (means["tpr"] + means["tnr"]) / 2}


def details(results: Mapping[str, OwnerResult], late: Sequence[OwnerResult]) -> dict[str, float]:
    """Return the other rates' means over owners, and the late joiners' EER."""
    names = "far_strangers", "eer_15s", "eer_strangers_15s", "tpr_15s", "far_strangers_15s"
    means = {name: _mean(name, [*results.values()]) for name in names}
    return means | {"eer_late_joiners": _mean("eer", late)}


@dataclass(frozen=True)
class _Trials:
    """One classifier's scores, by who was holding the phone."""

    owner: Floats
    others: Floats
    strangers: Floats

    @classmethod
    def sort(cls, scores: Mapping[str, Floats], owner: str, strangers: Sequence[str]) -> "_Trials":
        others = [person for person in scores if person != owner]
        unknown = [person for person in strangers if person != owner] or others
        joined = (np.concatenate([scores[who] for who in group]) for group in (others, unknown))
        return cls(scores[owner], *joined)


def _result(
    one: _Trials, longer: _Trials, threshold: float, *, break_ins: Sequence[Floats]
) -> OwnerResult:
    def accepted(scores: Floats) -> float:
        return float(np.mean(scores > threshold))

    false_accepts, false_rejects = error_curve(one.owner, one.others)
    return OwnerResult(
        eer=equal_error_rate(one.owner, one.others),
        eer_strangers=equal_error_rate(one.owner, one.strangers),
        tpr=accepted(one.owner),
        tnr=1 - accepted(one.others),
        far_strangers=accepted(one.strangers),
        eer_15s=equal_error_rate(longer.owner, longer.others),
        eer_strangers_15s=equal_error_rate(longer.owner, longer.strangers),
        tpr_15s=accepted(longer.owner),
        far_strangers_15s=accepted(longer.strangers),
        false_rejects=false_rejects[np.searchsorted(-false_accepts, -FALSE_ACCEPT_RATES)],
        attacker_acceptance=[accepted(scores) for scores in break_ins],
    )


def _pool(scores: Mapping[str, Floats], length: int) -> dict[str, Floats]:
    """Score every run of `length` windows as `verify` would."""
    return {
        person: pooled(sliding_window_view(found, min(length, len(found))))
        for person, found in scores.items()
    }


def _mean(name: str, results: Sequence[OwnerResult]) -> float:
    return float(np.mean([getattr(result, name) for result in results]))
