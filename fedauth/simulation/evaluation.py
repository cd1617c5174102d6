"""How well a model recognises the honest owners, on recordings later than any that it has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.classifier import Classifier, locate
from fedauth.auth.features import Features, extract
from fedauth.metrics import equal_error_rate, error_curve
from fedauth.simulation.attacks import Attack
from fedauth.simulation.coalition import victim_of
from fedauth.simulation.population import Device, Population, in_parallel

FALSE_ACCEPT_RATES = np.geomspace(1e-3, 0.5, 40)


@dataclass(frozen=True)
class OwnerResult:
    """One owner's errors on single windows."""

    eer: float
    """Against other devices' people and strangers."""
    eer_strangers: float
    tpr: float
    tnr: float
    false_rejects: Floats
    """At each of `FALSE_ACCEPT_RATES`."""
    attacker_acceptance: Sequence[float]
    """The share of its windows that each of her attackers gets accepted."""


def measure(
    scores: Mapping[str, Floats], owner: str, strangers: Sequence[str]
) -> tuple[float, float]:
    """Return the EER against everyone else, and against strangers, from scores by person."""
    return (
        equal_error_rate(scores[owner], _impostors(scores, owner)),
        equal_error_rate(scores[owner], np.concatenate([scores[who] for who in strangers])),
    )


class Evaluation:
    """The test windows of a population."""

    def __init__(self, population: Population, attack: Attack) -> None:
        self._population = population
        scenario, store = population.scenario, population.store
        self._owners = population.honest[: scenario.evaluation.devices]
        attackers = population.attackers[: scenario.evaluation.devices]
        people = [
            *(device.owner for device in self._owners + attackers),
            *population.roles.strangers,
        ]
        later = in_parallel(lambda person: store.shelve(person, "later").load(), people, scenario)
        self._later = dict(zip(people, later, strict=True))
        self._break_ins: list[tuple[Device, Features]] = []
        for rank, attacker in enumerate(attackers):
            windows = store.windows(attacker.owner).later
            shown = attack.disguise(windows)
            features = (
                self._later[attacker.owner] if shown is windows else extract(shown, scenario.model)
            )
            self._break_ins.append((victim_of(population, rank), features))

    def __call__(self, weights: Floats) -> dict[str, OwnerResult]:
        """Enrol each owner on her earlier windows, and test her profile. Keys are identities."""
        population, scenario = self._population, self._population.scenario

        def located(features: Features) -> Floats:
            return locate(population.validator.encoder, weights, features)

        def test(owner: Device) -> OwnerResult:
            own = located(population.store.shelve(owner.owner, "earlier").load())
            profile = Classifier.fit(
                own, background, population.background.person, scenario.profile
            )
            scores = {person: profile.scores(points) for person, points in later.items()}
            genuine, impostor = scores[owner.owner], _impostors(scores, owner.owner)
            false_accepts, false_rejects = error_curve(genuine, impostor)
            break_ins = [located(shown) for victim, shown in self._break_ins if victim == owner]
            return OwnerResult(
                *measure(scores, owner.owner, population.roles.strangers),
                tpr=float(np.mean(genuine > profile.threshold)),
                tnr=float(np.mean(impostor <= profile.threshold)),
                false_rejects=false_rejects[np.searchsorted(-false_accepts, -FALSE_ACCEPT_RATES)],
                attacker_acceptance=[
                    float(np.mean(profile.scores(points) > profile.threshold))
                    for points in break_ins
                ],
            )

        everyone = [population.background.features, *self._later.values()]
        background, *points = in_parallel(located, everyone, scenario)
        later = dict(zip(self._later, points, strict=True))
        identities = [owner.identity for owner in self._owners]
        return dict(zip(identities, in_parallel(test, self._owners, scenario), strict=True))


def averages(results: Mapping[str, OwnerResult]) -> dict[str, float]:
    """Return each rate's mean over owners."""
    names = "eer", "eer_strangers", "tpr", "tnr"
    means = {n: float(np.mean([getattr(result, n) for result in results.values()])) for n in names}
    return means | {"balanced_accuracy": (means["tpr"] + means["tnr"]) / 2}


def _impostors(scores: Mapping[str, Floats], owner: str) -> Floats:
    return np.concatenate([found for person, found in scores.items() if person != owner])
