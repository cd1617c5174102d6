"""Fitting an owner against a model's background people, on her phone or in an evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedauth.arrays import Floats, Ints, Mask
from fedauth.auth.classifier import Classifier, Examples
from fedauth.auth.cohort import Cohort
from fedauth.auth.coverage import Coverage, kind_axes
from fedauth.auth.description import MOVED, Description, Sample
from fedauth.auth.encoder import Encoder
from fedauth.auth.mismatch import mismatch
from fedauth.auth.sampling import negatives, spread
from fedauth.auth.settings import ProfileSettings
from fedauth.auth.space import Located, Space

_FOLDS, _BLOCK = 5, 10  # her windows are dealt to the folds in blocks of up to 15 s
_MEMBER = 0.4  # the most that a member's embeddings scatter, as a share of a background person's
_VOLUNTEER = 0.5  # of the way from the other background people's scores to the owner's


@dataclass(frozen=True)
class Gallery:
    """Located windows to learn from, in time order, and moved copies of some."""

    windows: Located
    source: Ints
    """Each row's number among the recorded windows. A copy has its original's."""
    recorded: Mask

    @classmethod
    def of(cls, sample: Sample, space: Space) -> Self:
        parts = [space.locate(sample.recorded)]
        numbers = np.arange(len(parts[0]))
        source = numbers
        if space.settings.classifier != "svm":
            parts, source = [*parts, space.locate(sample.moved)], np.r_[numbers, numbers[MOVED]]
        return cls(Located.join(parts), source, np.arange(len(source)) < len(numbers))

    @property
    def size(self) -> int:
        return int(self.recorded.sum())

    def extended(self, later: Self) -> Self:
        """Return both, thinned evenly to as many windows as a classifier learns from."""
        source = np.r_[self.source, self.size + later.source]
        kept = spread(self.size + later.size)
        rows = np.isin(source, kept)
        windows = Located.join([self.windows, later.windows])[rows]
        recorded = np.r_[self.recorded, later.recorded][rows]
        return type(self)(windows, np.searchsorted(kept, source[rows]), recorded)


@dataclass(frozen=True)
class Enrolment:
    """What was learnt of one owner."""

    classifier: Classifier
    coverage: Coverage
    embedding_share: float
    """As in the settings if the encoder has learnt her, and otherwise 0."""
    volunteer: bool
    """Whether one background person was taken to be the owner herself, and left out."""


@dataclass(frozen=True)
class Background:
    """The background's windows that owners are fitted against, and whose each is."""

    sample: Sample
    person: Ints

    @classmethod
    def of(cls, cohort: Cohort, settings: ProfileSettings) -> Self:
        rows = negatives(cohort, settings)
        sample = Sample.of(cohort.windows[rows], cohort.settings, cohort.features[rows])
        return cls(sample, cohort.person[rows])


class Enroller:
    """The background people in one model's space. Any thread may fit an owner against them."""

    def __init__(
        self, encoder: Encoder, weights: Floats, background: Background, settings: ProfileSettings
    ) -> None:
        self.space = Space.fit(encoder, weights, settings, background.sample.recorded)
        self._gallery, self._person = Gallery.of(background.sample, self.space), background.person
        self.background = self._gallery.windows[self._gallery.recorded]
        self._described = background.sample.recorded
        self._negatives: dict[float, Examples] = {}

    def negatives(self, embedding_share: float) -> Examples:
        """Return the background's points."""
        if embedding_share not in self._negatives:
            found, points = self._gallery, self._gallery.windows.points(embedding_share)
            examples = Examples(points, self._person[found.source], found.recorded)
            self._negatives[embedding_share] = examples
        return self._negatives[embedding_share]

    def fit(self, own: Gallery, pooled: Mapping[str, Located] | None = None) -> Enrolment:
        """Fit an owner. `pooled` holds more people's windows to set her apart from."""
        share, settings = self._embedding_share(own), self.space.settings
        block = max(min(_BLOCK, own.size // _FOLDS), 1)
        owner = Examples(own.windows.points(share), own.source // block % _FOLDS, own.recorded)
        others = self.negatives(share)
        if pooled:
            others = _with_people(others, [found.points(share) for found in pooled.values()])
        classifier = Classifier.fit(owner, others, settings)
        if (herself := _volunteer(classifier, others)) is not None:
            classifier = Classifier.fit(owner, others.where(others.group != herself), settings)
        coverage = Coverage.of(own.windows[own.recorded], self._axes)
        return Enrolment(classifier, coverage, share, volunteer=herself is not None)

    def mismatch(self, own: Description) -> float:
        """Return how far she lies from the background, where its own people lie at about 1."""
        steady = self.space.encoder.steady
        theirs, hers = (
            np.hstack([found.features.statistics[:, steady], *found.invariants])
            for found in (self._described, own)
        )
        return mismatch(hers, theirs, self._person)

    def _embedding_share(self, own: Gallery) -> float:
        """Training draws a member's embeddings to one point, and leaves a newcomer's scattered."""
        settings = self.space.settings
        if not settings.federated:
            return 0
        embeddings = self.background.embedding
        usual = np.median([_scatter(embeddings[self._person == p]) for p in set(self._person)])
        is_member = _scatter(own.windows.embedding[own.recorded]) < _MEMBER * usual
        return settings.embedding_share if is_member or settings.embedding_share == 1 else 0

    @cached_property
    def _axes(self) -> Floats:
        return kind_axes(self.background.statistics[::2], self._person[::2])


def _scatter(embeddings: Floats) -> float:
    return 1 - float(np.linalg.norm(embeddings.mean(axis=0)))


def _volunteer(classifier: Classifier, others: Examples) -> int | None:
    """Return the background person who scores as only the owner does, if another remains.

    A quarter of her windows are enough, as she may have enrolled just one kind of motion.
    """
    person, scores = others.group[others.recorded], classifier.background_scores
    highs = {int(who): np.quantile(scores[person == who], 0.75) for who in np.unique(person)}
    likeliest = max(highs, key=highs.__getitem__)
    highest = highs.pop(likeliest)
    usual = np.median([*highs.values()]) if highs else np.inf
    return likeliest if highest - usual > _VOLUNTEER * max(1 - usual, 0) else None


def _with_people(examples: Examples, people: list[Floats]) -> Examples:
    numbers = examples.group.max() + 1 + np.arange(len(people))
    group = np.r_[examples.group, numbers.repeat([*map(len, people)])]
    recorded = np.r_[examples.recorded, np.ones(len(group) - len(examples.group), bool)]
    return Examples(np.vstack([examples.points, *people]), group, recorded)
