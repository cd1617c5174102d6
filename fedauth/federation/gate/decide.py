"""From an update's measurements to its checks and its grade.

Five scores are compared with the stand-ins', in units of the stand-ins' own spread, so that their
limits suit any model and data. The other checks are shares and cosines, which need no scale.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fedauth.arrays import Floats, Mask
from fedauth.federation.gate.crowds import likenesses
from fedauth.federation.gate.measure import PRODUCTS, Measured
from fedauth.federation.gate.quality import novelty, quality
from fedauth.federation.measuring import COPY, Rubric, row_of
from fedauth.federation.validation import Check, Inspection
from fedauth.sharing.circuit import Rows
from fedauth.storage import Arrays

# In spreads above the stand-ins: the limit for a device that has lately failed, then for any.
RESIDUAL = 3.5, 6.0
UNUSUAL = 3.9, 4.8
LABELS = 2.5, 4.0
# Cosines of a residual: to the references' size in each coordinate, and to another residual.
SHIFT = 0.4
ALIKE = 0.9
LEAST_NEW = 1e-3  # of an update's energy
LEAST_PROGRESS = 3  # times the share of white noise that lies in the span
# The usual spreads of the five scores. They count as one round, and half of each is always added.
_SPREADS = np.array([0.3, 0.08, 0.15, 0.08, 0.25])
_DECAY = 0.9  # of past rounds' weight in the spreads
_FRESH = 0.3  # the weight of this round in the stand-ins' mean image
_FEW_EXAMPLES = 120  # so few miss the rare examples that devices hold, and limits widen by √2
_FEW_CLASSES = 10
_NEUTRAL = 0.6  # of the stand-ins' direction: with very many classes, what counts as neither way
_FEW_WEIGHTS = 100  # in a smaller model, honest work cannot be told from noise
_LEAKAGE = 0.3  # of what a device teaches about its own classes, the part that similar ones get
_SHORT = 0.3  # of the stand-ins' teaching: below this, an update's mistakes count for less
_TINY = 1e-30


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What the stand-ins show of honest updates."""

    mae: float
    """The global model's."""
    size: int
    """The number of trainable parameters."""
    examples: int
    """In the validation data."""
    norm: float
    """The median norm of an update."""
    teaching: float
    """The median norm of the label filters' image."""
    mean_image: Floats
    """(labels, classes): the mean of that image, scaled, over the last rounds."""
    progress: float
    """The least share of an update's new part that must lie in the span."""
    novelty: Floats
    """What `quality` compares an update's with."""
    running: Floats
    """(3, 5): each score's centre, its variance, and the rounds behind that."""
    group_sizes: Floats

    @classmethod
    def of(
        cls,
        stand_ins: Sequence[Measured],
        *,
        mae: float,
        size: int,
        examples: int,
        chance: float,
        group_sizes: Floats,
        memory: Arrays,
    ) -> Self:
        """`chance` is white noise's share in the span, and `memory` is the last round's."""
        stand_ins = [each for each in stand_ins if each.energy > 0] or stand_ins
        norm = float(np.median([math.sqrt(each.energy) for each in stand_ins]))
        images = [each.teaching for each in stand_ins if each.teaching is not None]
        teaching = float(np.median([*map(np.linalg.norm, images)])) if images else 0
        mean_image = (
            np.mean([_scaled(each, teaching) for each in images], axis=0) if images else np.zeros(1)
        )
        mean_image = _FRESH * mean_image + (1 - _FRESH) * memory.get("mean_image", mean_image)
        found = np.array([_scores(each, norm, teaching, mean_image) for each in stand_ins])
        centre, variance, rounds = np.median(found, axis=0), _usual(mean_image) ** 2, np.ones(5)
        if (before := memory.get("scores")) is not None:
            centre, variance, rounds = (centre + before[0]) / 2, before[1], before[2]
        # Only the side on which a score is refused says how far honest updates reach there.
        squares = 2 * np.maximum(found - centre, 0) ** 2
        squares[:, -1] = (found - centre)[:, -1] ** 2
        rounds = _DECAY * rounds + 1
        running = np.stack([centre, variance + (squares.mean(axis=0) - variance) / rounds, rounds])
        progress = min(LEAST_PROGRESS * chance, float(np.median([*map(_progress, stand_ins)])) / 5)
        return cls(
            mae=mae,
            size=size,
            examples=examples,
            norm=norm,
            teaching=teaching,
            mean_image=mean_image,
            progress=progress if size >= _FEW_WEIGHTS else 0,
            novelty=novelty(stand_ins) * (size >= _FEW_WEIGHTS),
            running=running,
            group_sizes=group_sizes,
        )

    @property
    def memory(self) -> Arrays:
        return {"scores": self.running, "mean_image": self.mean_image}

    def cosine(self, limit: float) -> float:
        """Widen a limit on a cosine by what chance allows in a model of few parameters."""
        if self.size <= 3:
            return math.inf
        return math.tanh(math.hypot(math.atanh(limit), 5 / math.sqrt(self.size - 3)))


class ReferenceRubric(Rubric):
    """Its arrays are the fields of a `Calibration`."""

    def inspect(self, row: Rows) -> Inspection:
        return decide(Measured.of(row, self._honest.group_sizes), self._honest)

    def alike(self, rows: Rows) -> Mapping[str, Mask]:
        norms = np.sqrt(np.abs(rows[PRODUCTS].diagonal()) + _TINY)
        cosines = rows[PRODUCTS] / np.outer(norms, norms)
        passed = np.array([not self.inspect(row_of(rows, n)).failed for n in range(len(norms))])
        return {COPY: cosines > self._honest.cosine(ALIKE), **likenesses(cosines, passed)}

    @cached_property
    def _honest(self) -> Calibration:
        fields: dict[str, Any] = {name: value[()] for name, value in self.calibration.items()}
        return Calibration(**fields)


def decide(found: Measured, honest: Calibration) -> Inspection:
    """Check and grade an update, knowing only its measurements."""
    centres = honest.running[0]
    spreads = np.sqrt(honest.running[1] + (_usual(honest.mean_image) / 2) ** 2)
    scores = _scores(found, honest.norm, honest.teaching, honest.mean_image)
    leeway = math.hypot(1, _FEW_EXAMPLES / honest.examples)
    residual, inputs, peak, labels, _ = ((scores - centres) / spreads / leeway).tolist()
    shift = abs(found.spread) / math.sqrt(found.residual_energy + _TINY)
    # An unusual honest device stands out in one of these, and a backdoor a little in all three.
    unusual = math.hypot(*(max(score, 0) for score in (inputs, peak, labels)))
    graded = [
        ("wrong labels", labels, *LABELS),
        ("unusual examples", unusual, *UNUSUAL),
        ("far from honest updates", residual, *RESIDUAL),
    ]
    checks = [
        # A device with few classes raises the MAE as much as an attacker, so this has no limit.
        Check("harmful", max(honest.mae + found.mae_change, 0), math.inf),
        Check("no work", -_progress(found), -honest.progress),
        Check("replay", -found.new_energy / (found.energy + _TINY), -LEAST_NEW),
        *(Check(reason, value, limit) for reason, value, _, limit in graded),
        Check("shifted", shift, honest.cosine(SHIFT)),
    ]
    stricter = [Check(reason, value, limit) for reason, value, limit, _ in graded]
    # Among many classes, wrong labels teach nothing rather than the opposite, so zero is too low.
    neutral = _NEUTRAL * centres[-1] * max(0, 1 - _FEW_CLASSES / len(honest.mean_image))
    direction, usual = np.array([scores[-1] - neutral, centres[-1]]) / spreads[-1]
    evidence = _evidence(direction, usual)
    grade = quality(
        found,
        direction=(scores[-1] - centres[-1]) / spreads[-1],
        residual=residual,
        teaching=honest.teaching,
        usual_novelty=honest.novelty,
    )
    return Inspection(
        checks, stricter=stricter, direction=evidence, quality=grade, noise=found.residual_energy
    )


def _scores(found: Measured, norm: float, teaching: float, mean_image: Floats) -> Floats:
    """Return the residual's size, its inputs' rarity and peak, the worst label, the direction."""
    energies = [found.residual_energy, found.outside_energy, found.rare_energy]
    residual, outside, rare = np.log(np.add(energies, _TINY)) / 2
    inputs = rare - (outside + residual) / 2 if found.outside_energy else 0
    groups = found.group_energies + _TINY
    peak = np.log(groups.max() / groups.mean()) / 2
    if found.teaching is None:
        direction = 2 * found.forwards / math.sqrt(found.energy + norm**2 + _TINY)
        return np.array([residual, inputs, peak, 0, direction])
    taught = _scaled(found.teaching, teaching)
    right, wrong = taught.diagonal(), ~np.eye(len(taught), dtype=bool)
    # Honest work on class b leaks into [b, a] for a similar class a, and as much out of [a, b].
    excess = taught - _LEAKAGE * np.maximum(right, 0)[:, None] + np.minimum(taught.T, 0)
    # A wrong label that the model has learnt takes little to keep up, but honest work undoes it.
    excess += (taught > 0) * np.maximum(-mean_image, 0)
    direction = float(right.sum() - len(right) * taught[wrong].mean())
    return np.array([residual, inputs, peak, excess[wrong].max(), direction])


def _usual(image: Floats) -> Floats:
    """Return the usual spreads. The more classes share a label image, the less each entry holds."""
    return np.asarray(_SPREADS * [1, 1, 1, min(1, math.sqrt(_FEW_CLASSES / len(image))), 1])


def _scaled(image: Floats, usual: float) -> Floats:
    return image / math.hypot(np.linalg.norm(image), _SHORT * usual, _TINY)


def _progress(found: Measured) -> float:
    """Once the last steps are taken away, a free-rider's update is noise, with next to none."""
    return found.progress_energy / (found.new_energy + _TINY)


def _evidence(direction: float, usual: float) -> int:
    """Weigh a direction by how far the stand-ins' usual one lies from zero. Both are in spreads."""
    if not math.isfinite(direction):
        return 0
    return round(min(max(direction, -3), 3)) * round(min(max(usual - 1, 0), 4))
