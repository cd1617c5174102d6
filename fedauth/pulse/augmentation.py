"""The rows that stand for a person at enrolment, with both augmentations (section 5.4.1)."""

import numpy as np

from fedauth.arrays import Floats

MOST_WINDOWS = 300

_LARGEST_CHANGE = 0.05
_RELATED = 0.7  # correlation


def enrolment_rows(features: Floats, copies: int, rng: np.random.Generator) -> Floats:
    """Thin (windows, features) evenly, then add `copies` of them, altered each way in turn."""
    kept = np.linspace(0, len(features) - 1, min(len(features), MOST_WINDOWS)).round().astype(int)
    rows = features[kept]
    alterations = (scale_related, shift_all)
    return np.vstack([rows, *(alterations[copy % 2](rows, rng) for copy in range(copies))])


def relations(features: Floats) -> Floats:
    """Return the graph G: how far feature j moves when feature i moves by 1, or 0 if unrelated.

    The paper gives no edges, so they are the strong regressions in the person's own windows.
    """
    covariance = np.cov(features, rowvar=False)
    variance = np.maximum(np.diag(covariance), 1e-12)
    related = covariance**2 >= _RELATED**2 * np.outer(variance, variance)
    graph = np.where(related, covariance / variance[:, None], 0)
    np.fill_diagonal(graph, 1)
    return graph


def scale_related(features: Floats, rng: np.random.Generator) -> Floats:
    """Scale one feature of each row to between 95% and 105%, and move its relatives along."""
    roots = rng.integers(features.shape[1], size=len(features))
    shares = rng.uniform(-_LARGEST_CHANGE, _LARGEST_CHANGE, len(features))
    changes = features[np.arange(len(features)), roots] * shares
    scaled: Floats = features + changes[:, None] * relations(features)[roots]
    return scaled


def shift_all(features: Floats, rng: np.random.Generator) -> Floats:
    """Add one random amount to all of a row, at most 5% of its largest feature."""
    bound = _LARGEST_CHANGE * np.abs(features).max(axis=1, keepdims=True)
    shifted: Floats = features + rng.uniform(-bound, bound)
    return shifted
