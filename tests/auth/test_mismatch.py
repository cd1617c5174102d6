"""Owners of each data set against the background people of each. `-s` prints the table."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from fedauth.arrays import spread_rows
from fedauth.auth.cohort import Cohort
from fedauth.auth.description import Description, Sample
from fedauth.auth.encoder import Encoder
from fedauth.auth.enrolment import Gallery
from fedauth.auth.features import usable_windows
from fedauth.auth.mismatch import MOST_MISMATCH
from fedauth.auth.model import Model
from fedauth.auth.pooling import USUAL_SECONDS, pooled, runs
from fedauth.auth.settings import ModelSettings, ProfileSettings
from fedauth.data import open_data_set
from fedauth.seeds import generator
from fedauth.tasks.motion.roles import split_in_time

pytestmark = pytest.mark.long
SETTINGS, MINUTE = ModelSettings(), 39  # windows
CARRIED = {"synthetic": "synthetic", "motionsense": "pocket", "bbmas": "pocket", "hapt": "waist"}


def people_of(source):
    """Return two backgrounds of five, and twelve owners, who had no part in setting the limit."""
    data = open_data_set(source, people=24, seed=7)
    parts = (split_in_time(data.recordings(person)) for person in data.people[:24])
    people = [[usable_windows(part, SETTINGS) for part in both] for both in parts]
    backgrounds = [
        Cohort.gather([np.concatenate(both) for both in people[first:20:4]], SETTINGS)
        for first in (0, 2)
    ]
    owners = [
        (
            Sample.of(earlier[spread_rows(len(earlier), 100)], SETTINGS),
            Description.of(earlier[len(earlier) // 2 :][:MINUTE], SETTINGS),
            Description.of(later, SETTINGS),
        )
        for earlier, later in people[1::2]
    ]
    return backgrounds, owners


def trials(enroller, owners):
    """Yield whether each owner is refused, and how often the others pass her profile."""
    later = [enroller.space.locate(found) for _, _, found in owners]
    for number, (sample, minute, _) in enumerate(owners):
        fitted = enroller.fit(Gallery.of(sample, enroller.space))
        others = [found.points(fitted.embedding_share) for found in later]
        del others[number]
        tries = [pooled(runs(fitted.classifier.scores(points), SETTINGS)) for points in others]
        yield {
            "refused": enroller.mismatch(sample.recorded) > MOST_MISMATCH,
            "on_a_minute": enroller.mismatch(minute) > MOST_MISMATCH,
            "passed": np.mean(np.hstack(tries) > fitted.classifier.threshold_for(USUAL_SECONDS)),
        }


def pairing(ours, theirs):
    places = {CARRIED[ours], CARRIED[theirs]}
    if len(places) == 1:
        return "same set" if ours == theirs else "same place"
    return "synthetic and real" if "synthetic" in places else "waist and pocket"


def test_profiles_that_would_admit_most_strangers_are_refused(data_dir):
    sets = {n: people_of(n if n == "synthetic" else str(data_dir / f"{n}.zip")) for n in CARRIED}
    rows = []
    for theirs, draw in product(sets, range(2)):
        background = sets[theirs][0][draw]
        model = Model(Encoder.fit(background).initial_weights(generator(0)), background)
        for ours, (_, owners) in sets.items():
            found = trials(model.enroller(ProfileSettings()), owners)
            rows += [{"pairing": pairing(ours, theirs), **trial} for trial in found]
    table = (
        pl.DataFrame(rows)
        .group_by("pairing")
        .agg(pl.len(), pl.sum("refused", "on_a_minute"), pl.mean("passed"))
        .join(
            pl.DataFrame(rows)
            .filter(refused=False)
            .group_by("pairing")
            .agg(kept=pl.mean("passed")),
            "pairing",
            "left",
        )
    )
    print(table)  # noqa: T201
    refused = dict(table.select("pairing", pl.col("refused") / pl.col("len")).rows())
    assert refused["synthetic and real"] == 1
    assert refused["waist and pocket"] > 0.8
    assert refused["same set"] < 0.1
