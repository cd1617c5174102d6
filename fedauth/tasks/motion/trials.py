"""One owner's error rates, from the scores that her profile gives to everyone's windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.classifier import Classifier
from fedauth.auth.pooling import USUAL_SECONDS, expected_refusals, pooled, runs
from fedauth.auth.settings import ModelSettings
from fedauth.metrics import equal_error_rate, error_curve

FALSE_ACCEPT_RATES = np.geomspace(1e-3, 0.5, 40)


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
    frr_15s: float
    undecided_15s: float
    """Her tries that are "not enough evidence". With the two above, they add up to 1."""
    frr_expected_15s: float
    """What `enroll` would have told her."""
    far_strangers_15s: float
    undecided_strangers_15s: float
    false_rejects: Floats
    """At each of `FALSE_ACCEPT_RATES`."""
    attacker_acceptance: Sequence[float]
    """The share of its windows that each of her attackers gets accepted."""


@dataclass(frozen=True)
class Trials:
    """One classifier's scores, by who was holding the phone."""

    owner: Floats
    others: Floats
    strangers: Floats

    @classmethod
    def sort(cls, scores: Mapping[str, Floats], owner: str, strangers: Sequence[str]) -> Trials:
        others = [person for person in scores if person != owner]
        unknown = [person for person in strangers if person != owner] or others
        joined = (np.concatenate([scores[who] for who in group]) for group in (others, unknown))
        return cls(scores[owner], *joined)


def owner_result(
    classifier: Classifier,
    scores: Mapping[str, Floats],
    covered: Mapping[str, Floats],
    sort: Callable[[Mapping[str, Floats]], Trials],
    settings: ModelSettings,
    *,
    break_ins: Sequence[Floats],
) -> OwnerResult:
    """Decide on every window, and on every run of 15 s, as `verify` would."""
    one = sort(scores)
    longer = sort({who: pooled(runs(found, settings)) for who, found in scores.items()})
    known = sort({who: runs(found, settings).mean(axis=1) for who, found in covered.items()})
    threshold = classifier.threshold_for(USUAL_SECONDS)

    def accepted(scores: Floats) -> float:
        return float(np.mean(scores > classifier.threshold))

    false_accepts, false_rejects = error_curve(one.owner, one.others)
    return OwnerResult(
        eer=equal_error_rate(one.owner, one.others),
        eer_strangers=equal_error_rate(one.owner, one.strangers),
        tpr=accepted(one.owner),
        tnr=1 - accepted(one.others),
        far_strangers=accepted(one.strangers),
        eer_15s=equal_error_rate(longer.owner, longer.others),
        eer_strangers_15s=equal_error_rate(longer.owner, longer.strangers),
        tpr_15s=float(np.mean(longer.owner > threshold)),
        frr_15s=float(np.mean((longer.owner <= threshold) & (known.owner >= 0.5))),
        undecided_15s=float(np.mean((longer.owner <= threshold) & (known.owner < 0.5))),
        frr_expected_15s=expected_refusals(classifier, settings),
        far_strangers_15s=float(np.mean(longer.strangers > threshold)),
        undecided_strangers_15s=float(
            np.mean((longer.strangers <= threshold) & (known.strangers < 0.5))
        ),
        false_rejects=false_rejects[np.searchsorted(-false_accepts, -FALSE_ACCEPT_RATES)],
        attacker_acceptance=[accepted(scores) for scores in break_ins],
    )
