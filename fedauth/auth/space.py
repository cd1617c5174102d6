"""Where a window lies for an owner's classifier.

Mostly, that is by statistics which no turn of the phone changes. Federation adds two things. The
encoder's first layer shows which statistics tell people apart, and that serves anyone. Its
embedding serves only those who trained it, since it can put a newcomer on anyone's code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch

from fedauth.arrays import Floats, Ints, Mask
from fedauth.auth.description import Description
from fedauth.auth.encoder import Encoder
from fedauth.auth.features import Features
from fedauth.auth.settings import ProfileSettings

_SHARES = 3 / 8, 2 / 8, 1 / 8, 2 / 8  # the encoder's steady statistics, then each of the invariants
_SQUARED_LENGTH = 1.5  # of the statistics, which sets the kernel's width
_RECORDED_GAIN = 0.5  # training hides that view half the time
_EMPHASIS = 0.25, 4  # the least and the most that an encoder can make of one statistic
_RECORDED_SHARE = 1 / 6  # of the statistics' weight, in a profile of format 1


@dataclass(frozen=True)
class Located:
    """Windows as the parts of points. Each field has a row for each window."""

    statistics: Floats
    embedding: Floats
    """Of unit length, or of no width where the settings leave the encoder out."""
    effort: Floats

    def __len__(self) -> int:
        return len(self.statistics)

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        return type(self)(*(field[rows] for field in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Located]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(field) for field in fields))

    def points(self, embedding_share: float) -> Floats:
        """Return (n, width), scaled for the kernel exp(-distance²)."""
        parts = (1 - embedding_share, self.statistics), (embedding_share, self.embedding)
        return np.hstack([part * np.float32(share**0.5) for share, part in parts if share])


@dataclass(frozen=True)
class Space:
    """A model, and a scaler of the invariants that is fitted on the background people alone."""

    encoder: Encoder
    weights: Floats
    settings: ProfileSettings
    mean: Floats
    spread: Floats

    @classmethod
    def fit(
        cls, encoder: Encoder, weights: Floats, settings: ProfileSettings, background: Description
    ) -> Self:
        found = np.hstack(background.invariants)
        return cls(encoder, weights, settings, found.mean(axis=0), found.std(axis=0) + 1e-4)

    def locate(self, windows: Description) -> Located:
        encoder, features = self.encoder, windows.features
        statistics = encoder.standardise_statistics(features)
        embedding = statistics[:, :0]
        if self.settings.classifier == "svm":
            scale = np.sqrt(statistics.shape[1], dtype=np.float32)
            return Located(statistics / scale, embedding, windows.effort)
        if self.settings.federated:
            embedding = encoder.embed(self.weights, features, recorded=_RECORDED_GAIN)
        tamed = np.tanh((np.hstack(windows.invariants) - self.mean) / self.spread)
        ends = np.cumsum([block.shape[1] for block in windows.invariants[:-1]])
        steady = np.tanh(statistics[:, encoder.steady]) * self._emphasis
        blocks = zip(_SHARES, [steady, *np.split(tamed, ends, axis=1)], strict=True)
        stretched = [_stretch(block, share * _SQUARED_LENGTH) for share, block in blocks]
        return Located(np.hstack(stretched), embedding, windows.effort)

    @cached_property
    def _emphasis(self) -> Floats:
        """The squared norm of each steady statistic's weights in the encoder's first layer."""
        layer = self.encoder.parameters(torch.tensor(self.weights)).get("hidden.weight")
        if layer is None or not self.settings.federated:
            return np.ones(1, np.float32)
        squares = np.square(layer.numpy()[:, self.encoder.steady], dtype=float).sum(axis=0) + 1e-12
        return np.asarray(np.clip(squares / np.median(squares), *_EMPHASIS), np.float32)


def locate(
    encoder: Encoder, weights: Floats, features: Features, settings: ProfileSettings
) -> Floats:
    """Return the windows as points, (n, width), for a profile of format 1."""
    statistics = encoder.standardise_statistics(features)
    if settings.classifier == "svm":
        return np.asarray(statistics / np.sqrt(statistics.shape[1], dtype=np.float32))
    tamed, rest = np.tanh(statistics), 1 - settings.embedding_share
    parts = [
        (settings.embedding_share, encoder.embed(weights, features, recorded=_RECORDED_GAIN)),
        (rest * _RECORDED_SHARE, tamed[:, : encoder.recorded_width]),
        (rest * (1 - _RECORDED_SHARE), tamed[:, encoder.steady]),
    ]
    return np.hstack([_stretch(part, share * _SQUARED_LENGTH) for share, part in parts if share])


def kernel(a: Floats, b: Floats) -> Floats:
    """Return exp(-distance²) from each point of `a` to each of `b`."""
    return np.asarray(np.exp(2 * (a @ b.T) - np.vecdot(a, a)[:, None] - np.vecdot(b, b)))


def _stretch(rows: Floats, squared_length: float) -> Floats:
    return np.asarray(rows * np.sqrt(squared_length / (np.vecdot(rows, rows) + 1e-9))[:, None])
