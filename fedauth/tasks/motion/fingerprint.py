"""The mean of a device's windows, carried in its update so that the gate can compare it, sealed.

A gradient holds that mean too, but times an error that changes sign with the secret code. So no
measurement of degree two finds it in two devices' gradients. A device adds it in a place of its
own, the difference between the hidden layer's even and odd rows, which the requester then clears.

It catches the stock software on recordings that the federation already has. A device that changes
its software can forge it, as it could distort its recordings.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedauth.arrays import Floats, spread_rows
from fedauth.auth.cohort import WINDOWS_EACH, Cohort
from fedauth.auth.encoder import HIDDEN, Encoder
from fedauth.auth.features import Features
from fedauth.sharing.circuit import fold
from fedauth.sharing.wires import Wire

_STRENGTH = 0.25  # in learning rates: about 2% of an update's norm
_SHRINKAGE = 0.5


@dataclass(frozen=True)
class Fingerprints:
    """All of this follows from the public background people."""

    encoder: Encoder
    whitening: Floats
    """Shrinks the directions in which one person's windows vary, and sets the strength."""
    public: Floats
    """(people, statistics): the background people's own fingerprints."""

    @classmethod
    def fit(cls, encoder: Encoder, background: Cohort, learning_rate: float) -> Self:
        rows = _aligned(encoder, background.features).astype(float)
        means = np.stack(
            [rows[background.person == n].mean(axis=0) for n in range(background.size)]
        )
        within = rows - means[background.person]
        variances, axes = np.linalg.eigh(within.T @ within / len(within))
        # Symmetric, so that it does not depend on the signs that a machine gives the axes.
        whitening = axes / np.sqrt(variances + _SHRINKAGE) @ axes.T * (_STRENGTH * learning_rate)
        return cls(encoder, whitening.astype(np.float32), means @ whitening)

    def of(self, features: Features) -> Floats:
        rows = _aligned(self.encoder, features[spread_rows(len(features), WINDOWS_EACH)])
        return np.asarray(rows.mean(axis=0) @ self.whitening)

    def mark(self, update: Floats, features: Features) -> None:
        """Put these windows' fingerprint in an update, in place of any that it has.

        It is the same in every round, or a sum would show in which rounds its parts were trained.
        """
        self.write(update, self.of(features))

    def write(self, update: Floats, fingerprint: Floats | float) -> None:
        weight = self.encoder.layers(update)["hidden.weight"][:, self.encoder.aligned]
        even, odd = weight[::2], weight[1::2]
        change = (fingerprint - even.sum(axis=0) + odd.sum(axis=0)) / HIDDEN
        even += change
        odd -= change

    def read[Flat: (Floats, Wire)](self, update: Flat) -> Flat:
        weight = self.encoder.layers(update)["hidden.weight"]
        width, aligned = weight.shape[1], self.encoder.aligned
        flat = weight.reshape(-1)
        sums: Flat = flat.fold(2 * width) if isinstance(flat, Wire) else fold(flat, 2 * width)
        return sums[:width][aligned] - sums[width:][aligned]


def _aligned(encoder: Encoder, features: Features) -> Floats:
    """The statistics that stay the same when the phone is turned."""
    return encoder.standardise_statistics(features)[:, encoder.aligned]
