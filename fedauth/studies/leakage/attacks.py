"""Each attack returns a score for every owner and every device, (people, devices)."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from fedauth.arrays import Floats, Ints
from fedauth.federation.validation import unit
from fedauth.studies.leakage.observation import Observation, Views

_RIDGE = 0.05
_ORDERS = 50


def attacks_on(seen: Observation, views: Views) -> dict[str, Floats]:
    """Return what can be made of each round's sum, or of each change in the model."""
    owners, delivered = len(seen.identities), attendance(seen)
    released = np.array([[name in r.released for name in seen.identities] for r in seen.rounds])
    moved, scores = released.any(axis=1), {}
    # How often each member was paid on the model of a sum that it is in.
    steps: Ints = np.cumsum(moved) - moved
    counts = released * ((steps[:, None] == steps) @ delivered)
    patterns = {"attendance": delivered, "groups": released, "counts": counts}
    for kind, found in presence(seen, views).items():
        for name, pattern in patterns.items():
            scores[f"{name}, by {kind}"] = _correlation(found[moved, :owners], pattern[moved])
    groups = sum(unit(scores[name]) for name in scores if name.startswith("groups"))
    timing = _timing(seen, views)
    # Within a group, every member scores the same. So timing then only has to break that tie.
    return scores | {"timing": timing, "groups, then timing": groups + 1e-3 * unit(timing)}


def attendance(seen: Observation) -> Floats:
    """(rounds, devices): who was paid, as the chain shows."""
    paid = [{record.claim.identity for record in r.records if record.valid} for r in seen.rounds]
    return np.array([[name in names for name in seen.identities] for names in paid], float)


def presence(seen: Observation, views: Views) -> dict[str, Floats]:
    """Return three estimates, (rounds, people), of each person's weight in each round's vector."""
    fitted = {}
    for kind in ("whole", "fingerprint"):
        pairs = zip(seen.expected, getattr(views, kind), strict=True)
        fitted[kind] = np.stack([_fit(np.stack(getattr(e, kind)), found) for e, found in pairs])
    return {
        "simulated updates": fitted["whole"],
        "fingerprints": fitted["fingerprint"],
        "first layers": np.stack(views.strength),
    }


def by_verdicts(seen: Observation) -> Floats:
    """Match the refusals that a person's recording would get with those that a device got.

    This is also all that the nameless rows allow, since they hold only which tests were passed.
    """
    scores = np.zeros((len(seen.identities),) * 2)
    places = {identity: place for place, identity in enumerate(seen.identities)}
    likely = np.array(seen.reasons)[:, : len(places)]
    for settled, now in zip(seen.rounds, likely, strict=True):
        for record, reason in zip(settled.records, settled.reasons, strict=True):
            if reason != "valid":
                match = (now == reason) + (likely == reason).mean(axis=0)
                scores[:, places[record.claim.identity]] += match - match.mean()
    return scores


def by_single_updates(seen: Observation, holder: str) -> Iterator[Floats]:
    """Match what a party holds of each device's update with what each person's would be."""
    expected = seen.expected[-1].joined[: len(seen.identities)]
    return (expected @ held.T for held in seen.held[holder])


def named(scores: Floats) -> float:
    """Return the share of people whom the best matching gets right, with ties broken at random."""
    rng, right = np.random.default_rng(0), []
    for _ in range(_ORDERS):
        people, devices = rng.permutation(len(scores)), rng.permutation(len(scores))
        rows, columns = linear_sum_assignment(scores[people][:, devices].round(12), maximize=True)
        right.append(np.mean(people[rows] == devices[columns]))
    return float(np.mean(right))


def _timing(seen: Observation, views: Views) -> Floats:
    """The chain says in which round each part of a sum was trained, should that show in it."""
    owners = len(seen.identities)
    expected = np.stack([np.stack(each.whole[:owners]) for each in seen.expected])
    scores = np.zeros((owners, owners))

    for settled, found in zip(seen.rounds, views.whole, strict=True):
        if not settled.released:
            continue
        usual = expected[[number - 1 for number in settled.released.values()]].mean(axis=0)
        weights = _fit(usual, found)
        # What is left for each person, once everyone else's part is taken out.
        left = unit(found - weights @ usual + weights[:, None] * usual)
        for identity, number in settled.released.items():
            gain = np.vecdot(unit(expected[number - 1]) - unit(usual), left)
            scores[:, seen.identities.index(identity)] += gain * np.maximum(weights, 0)
    return scores


def _fit(expected: Floats, found: Floats) -> Floats:
    """Ridge regression of a vector on people's expected ones."""
    gram = (expected @ expected.T).astype(float)
    ridge = _RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    return np.asarray(np.linalg.solve(gram + ridge, expected @ found))


def _correlation(people: Floats, devices: Floats) -> Floats:
    a, b = (unit((each - each.mean(axis=0)).T) for each in (people, devices.astype(float)))
    return np.asarray(a @ b.T)
