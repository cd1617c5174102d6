"""Error rates of the pulse factor alone, against impostors who hold the victim's key."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from fedauth import seeds
from fedauth.arrays import Floats, Mask
from fedauth.data.files import natural_order
from fedauth.errors import NotEnoughEvidenceError
from fedauth.metrics import equal_error_rate
from fedauth.pulse.augmentation import enrolment_rows
from fedauth.pulse.data_sets import Visit
from fedauth.pulse.matching import MATCHERS, Gallery, fit_forest
from fedauth.pulse.settings import PulseSettings
from fedauth.pulse.transform import Key, choose_salt
from fedauth.pulse.verifier import FEWEST_WINDOWS
from fedauth.pulse.windows import ONE_CHANNEL, gather_evidence, window_times

Scorer = Callable[[str, Floats], Floats]
"""From a claimed name and (windows, features) to a score for each window."""

_FOLDS = 5
_STRANGER_GROUPS = 3


@dataclass(frozen=True)
class Windows:
    """The usable windows of a data set: their features, and the person, day and turn of each."""

    features: Floats
    labels: pl.DataFrame
    """A window's turn is its recording's place among that person's recordings of the day."""
    remarks: list[str]

    def column(self, name: str) -> np.ndarray:
        return self.labels[name].to_numpy()


def collect_windows(visits: Sequence[Visit], settings: PulseSettings) -> Windows:
    features, labels, total = [], [], 0
    for number, visit in enumerate(visits):
        total += len(list(window_times(visit.recording)))
        try:
            found = gather_evidence(visit.recording, settings).features
        except NotEnoughEvidenceError:
            continue
        turn = sum((v.person, v.day) == (visit.person, visit.day) for v in visits[:number])
        features.append(found)
        labels += [(visit.person, visit.day, turn)] * len(found)
    if len({person for person, _, _ in labels}) < 2:
        raise NotEnoughEvidenceError("not enough evidence: fewer than two people have a pulse")
    table = pl.DataFrame(labels, schema=["person", "day", "turn"], orient="row")
    remarks = [f"{len(labels)} of {total} windows were usable"]
    if settings.remove_artifacts and any(visit.recording.values.shape[1] == 1 for visit in visits):
        remarks.append(ONE_CHANNEL)
    return Windows(np.vstack(features), table, remarks)


def enrol(gallery: Gallery, settings: PulseSettings, seed: int) -> Scorer:
    """Enrol each person's features as `Verifier` does, but in memory and from a seed."""
    secret = seeds.derive(seed, "pulse secret")
    keys, aligned = {}, {}
    for name, features in gallery.items():
        rng = seeds.generator(seed, "pulse enrolment", name)
        rows = enrolment_rows(features, settings.augmented_copies, rng)
        keys[name] = key = Key.derive(secret, choose_salt(secret, features, [], rng))
        aligned[name] = key.align(key.protect(rows))
    matcher = MATCHERS[settings.classifier](aligned)
    return lambda name, probes: matcher.score(name, keys[name].align(keys[name].protect(probes)))


def enrol_unprotected(gallery: Gallery) -> Scorer:
    """The baseline: a bare random forest, with no key and no SVDD, that accepts a majority."""
    forest, names = fit_forest(gallery), list(gallery)
    return lambda name, probes: forest.predict_proba(probes)[:, names.index(name)] - 0.5


def evaluate(
    windows: Windows, settings: PulseSettings, *, protected: bool = True, seed: int
) -> pl.DataFrame:
    """Run each protocol that the recordings allow, with one threshold for everyone.

    Rates are fractions of single windows. "Enrolled" impostors attack with everyone enrolled;
    for "strangers", a third of the people at a time are left out, and only they attack.
    The last day is also reported on its own. Unless `protected`, a bare forest scores.
    """
    fit = partial(enrol, settings=settings, seed=seed) if protected else enrol_unprotected
    people = sorted(set(windows.column("person")))
    groups = [people[start::_STRANGER_GROUPS] for start in range(_STRANGER_GROUPS)]
    trials = [
        trial.with_columns(
            protocol=pl.lit(protocol), impostors=pl.lit("strangers" if strangers else "enrolled")
        )
        for protocol, train, test in _splits(windows, seed)
        for strangers in [[], *filter(None, groups)]
        for trial in _trials(windows, fit, train, test, strangers)
    ]
    if not trials:
        raise NotEnoughEvidenceError("not enough evidence: nobody has enough pulse to enrol")
    days = sorted(set(windows.column("day")), key=natural_order)
    tested = {"all days": days} | ({"last day": days[-1:]} if len(days) > 1 else {})
    results = []
    runs = pl.concat(trials).group_by("protocol", "impostors", maintain_order=True)
    for (protocol, impostors), table in runs:
        for tested_on, chosen in tested.items():
            if rates := _rates(table.filter(pl.col("day").is_in(chosen)), settings.threshold):
                row = {"protocol": protocol, "impostors": impostors, "tested_on": tested_on}
                results.append(row | rates)
    return pl.DataFrame(results)


def _splits(windows: Windows, seed: int) -> Iterator[tuple[str, Mask, Mask]]:
    days, turns = windows.column("day"), windows.column("turn")
    folds = seeds.generator(seed, "pulse folds").permutation(len(days)) % _FOLDS
    for fold in range(_FOLDS):
        yield "five-fold", folds != fold, folds == fold
    for day, turn in windows.labels.select("day", "turn").unique(maintain_order=True).rows():
        yield "same day", (days == day) & (turns == turn), (days == day) & (turns != turn)
    for day in np.unique(days):
        yield "other days", days != day, days == day


def _trials(
    windows: Windows,
    fit: Callable[[Gallery], Scorer],
    train: Mask,
    test: Mask,
    strangers: list[str],
) -> Iterator[pl.DataFrame]:
    people = windows.column("person")
    gallery = {
        name: features
        for name in sorted(set(people) - set(strangers))
        if len(features := windows.features[train & (people == name)]) >= FEWEST_WINDOWS
    }
    if not (gallery and test.any()):
        return
    score = fit(gallery)
    attackers = np.isin(people, strangers or list(gallery))
    for name in gallery:
        if (probes := test & (attackers | (people == name))).any():
            yield windows.labels.filter(probes).select(
                "day",
                genuine=pl.col("person") == name,
                score=score(name, windows.features[probes]),
            )


def _rates(trials: pl.DataFrame, threshold: float) -> dict[str, float]:
    genuine, impostor = (trials.filter(genuine=own)["score"].to_numpy() for own in (True, False))
    if not (len(genuine) and len(impostor)):
        return {}
    return {
        "eer": equal_error_rate(genuine, impostor),
        "far": float(np.mean(impostor >= threshold)),
        "frr": float(np.mean(genuine < threshold)),
    }
