"""What the motion gate measures of an update: a few signs, which are the same for all honest ones.

`scaling.py` explains the tests of direction. Their limits follow from what the requester's own
updates reach in the same round, so they move with training.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.encoder import EMBEDDING
from fedauth.auth.training import LocalData, LocalTrainer
from fedauth.federation.measuring import MeasuredExam
from fedauth.federation.validation import unit
from fedauth.sharing.circuit import Measurements
from fedauth.sharing.fixed import UNIT
from fedauth.sharing.wires import Pairs, Test, Wire
from fedauth.tasks.motion.fingerprint import Fingerprints
from fedauth.tasks.motion.rubric import MotionRubric

if TYPE_CHECKING:
    from fedauth.tasks.motion.validator import MotionValidator

LEAST_COSINE, LEAST_GAIN = 0.45, 0.07  # of the references' median
MOST_SKEW = 6  # standard deviations of what rounding and gradient noise cause
MOST_NOISE = 0.75  # of the way from real motion to the decoys
LEAST_NOVELTY = 0.1  # of the mean energy of the public people's fingerprints
CODE_COSINE = 0.4  # two random codes are closer once in ten billion pairs
COPY_COSINE = 0.9  # the fingerprints of two real people have reached 0.77
_PLANES, _SKEWS = 40, 8  # the outputs leave 95 dimensions unreached
_ROUNDING = 0.45 / UNIT  # the spread that fixed point gives each value of a pull
_MOST_PUBLIC = 32  # people, or their blends would include everyone
_OUTPUT_LAYERS = "statistics.weight", "modes.weight", "bias"
_BITS = 12


class MotionExam(MeasuredExam):
    """One round's reference updates, and the tests that they set."""

    code_size, copy_cosine = EMBEDDING, COPY_COSINE

    def __init__(
        self, validator: MotionValidator, local: LocalTrainer, rng: np.random.Generator
    ) -> None:
        self._validator, self._encoder, self._parent = validator, local.encoder, local.global_model
        self._scaling = validator.trainer.scaling(self._parent)
        own = [
            LocalData(validator.validators.features_of(person), code, rng)
            for person, code in enumerate(validator.codes)
        ]
        self._mixes = rng.standard_normal((EMBEDDING, 2 * _PLANES))
        self.references = np.vstack([validator.trainer.updates(local, [data]) for data in own])

    def mae(self, update: Floats, sender: str) -> float:
        """The validators' windows should be close to their own codes, and not to the sender's."""
        embeddings, errors = self._validator.test(self._parent + update)
        return float(np.mean([errors, np.maximum(embeddings @ self.codes[sender], 0)]))

    def probe(self, update: Wire, code: Wire, bound: float) -> tuple[Measurements, MotionRubric]:
        tests: dict[str, Test | Pairs] = {
            "code": code.energy() >= 0.98,
            "codes": Pairs(code, code, limit=CODE_COSINE),
            **self._output_tests(update, code, bound),
        }
        if self._encoder.settings.branches != "lstm":
            tests |= self._hidden_tests(update, code, bound)
        if fingerprints := self._validator.trainer.fingerprints:
            tests |= _fingerprint_tests(fingerprints, update, bound)
        return tests, MotionRubric({})

    def fingerprint(self, update: Floats) -> Floats:
        fingerprints = self._validator.trainer.fingerprints
        return fingerprints.read(update) if fingerprints else update

    def _output_tests(self, update: Wire, code: Wire, bound: float) -> dict[str, Test]:
        """A window's error is its code, less a multiple of the model's output.

        So in the directions that no output reaches, an honest pull is exactly parallel to the
        code. A few windows under another code are enough to skew it.
        """
        pulls, codes = np.stack([*map(self._scaling.pull, self.references)]), self._validator.codes
        cosine, norm = _least_cosine(pulls, codes), self._scaling.pull_norm / bound
        pull = self._scaling.pull(update)

        # In a plane, two vectors are parallel if one is orthogonal to the other turned by 90°.
        axes = self._unreached()
        turned = (axes.reshape(-1, _PLANES, 2)[..., ::-1] * [1, -1]).reshape(axes.shape)
        planes = pull.matmul(axes, 14).reshape(_PLANES, 2)
        skews = planes.dot(code.matmul(turned, 14).reshape(_PLANES, 2)).fold(_SKEWS)
        found, wanted = pulls @ axes / bound, unit(codes @ axes)
        error = np.std(found - np.vecdot(found, wanted)[:, None] * wanted) + _ROUNDING
        most = MOST_SKEW * float(error) * math.sqrt(2 * _PLANES / _SKEWS / EMBEDDING)
        return {
            "pull": pull.dot(code) - pull.energy() * (cosine / norm / 2) >= cosine * norm / 2,
            "left skew": skews <= most,
            "right skew": skews >= -most,
        }

    def _unreached(self) -> Floats:
        """Return random orthonormal columns that are orthogonal to every output of the model."""
        layers = self._encoder.layers(self._parent)
        reached = [layers[name] for name in _OUTPUT_LAYERS if name in layers]
        return np.linalg.qr(np.column_stack([*reached, self._mixes])).Q[:, -2 * _PLANES :]

    def _hidden_tests(self, update: Wire, code: Wire, bound: float) -> dict[str, Test]:
        """The hidden layer's update is Σ δxᵀ, and its bias's is Σ δ, over the windows x."""
        to_hidden, noise = self._scaling.to_hidden() / bound, self._validator.noise_axis
        parent = self._encoder.layers(self._parent)["hidden.weight"]
        usual = self._validator.codes @ to_hidden
        weights, biases = map(np.stack, zip(*map(self._hidden, self.references), strict=True))
        cosine = _least_cosine(biases, usual)
        gains = np.vecdot(np.vecdot(weights, parent), usual) / np.vecdot(biases, usual)

        weight, bias = self._hidden(update)
        expected = code.matmul(to_hidden, _BITS)
        agreement = bias.dot(expected)
        energy = code.dot(code.matmul(to_hidden @ to_hidden.T * (cosine / 2), _BITS))
        # How each unit's input changes, for a window that is like the unit's own weights.
        rise = weight.matmul(parent[:, :, None], _BITS).reshape(-1)
        noisiness = weight.matmul(noise.axis, _BITS) + bias * (noise.offset - MOST_NOISE)
        return {
            "hidden bias": agreement - bias.energy() * (cosine / 2) - energy >= 0,
            "hidden weights": expected.dot(rise - bias * (LEAST_GAIN * np.median(gains))) >= 0,
            "noise": bias.dot(noisiness) <= 0,
        }

    def _hidden[Flat: (Floats, Wire)](self, update: Flat) -> tuple[Flat, Flat]:
        layers = self._encoder.layers(update)
        return layers["hidden.weight"], layers["hidden.bias"]


def _fingerprint_tests(
    fingerprints: Fingerprints, update: Wire, bound: float
) -> dict[str, Test | Pairs]:
    found, public = fingerprints.read(update), fingerprints.public[:_MOST_PUBLIC] / bound
    energy, explained = found.energy(), found.matmul(np.linalg.qr(public.T).Q, 10).energy()
    return {
        "novelty": energy - explained >= LEAST_NOVELTY * float(np.vecdot(public, public).mean()),
        "fingerprints": Pairs(found, found, energy * (-COPY_COSINE / 2), limit=0),
    }


def _least_cosine(vectors: Floats, others: Floats) -> float:
    return LEAST_COSINE * float(np.median(np.vecdot(unit(vectors), unit(others))))
