"""How the requester measures an update of the motion model.

The prediction that a window belongs to an identity is f = (1 + cosine to its code) / 2. Honest
training pulls every window a little towards the sender's code and towards no other. So a small
step along the update lowers the MAE of real rows labelled 1 for the sender, and does not raise
that of the same rows labelled 0 for anyone else. The limits come from updates that the requester
makes itself in the same round, so they move with training.

The step is taken twice. In the output layer alone, an honest update's pull is steady enough for
tight limits. Through the whole model it is noisy once a device is well learnt, so there the limits
are loose, and only stop harm that hides in the lower layers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from fedauth.app.template import Landmarks, template
from fedauth.arrays import Floats
from fedauth.auth.cohort import Cohort
from fedauth.auth.encoder import WEIGHTS, Encoder, Inputs, codes
from fedauth.auth.features import Features
from fedauth.auth.settings import TrainingSettings
from fedauth.auth.training import train
from fedauth.federation.validation import PROBE, Check, Exam, lengths, unit
from fedauth.seeds import generator
from fedauth.storage import Arrays

ROWS = 32
# Each pair is for the output layer, then for the whole model.
LEAST_WORK = np.array([0.35, -0.5])  # of a validator's fall in MAE
MOST_CROSS = np.array([0.17, 0.3])  # of a newcomer's fall in MAE
MOST_BLEND = 0.6  # of the update's own fall, for the code that it helps third most
MOST_WIRING = 0.4
# The last three are scaled by this plus the sender's trust. A backdoor that slips through once is
# soon learnt and stops showing, while a well-learnt honest device can cross them by chance.
LEAST_LEEWAY = 0.4
MOST_LENGTH = 3  # of a newcomer's length
MOST_NOISE = 0.7  # of the way from real motion to the decoys
LEAST_NOVELTY = 0.35  # of a validator's, above that of an update made from public data
COPY_COSINE = 0.8  # the templates of two different real people can reach 0.7
_SLIGHTEST_WORK = 0.05  # of a newcomer's, in case the validators have nothing left to teach
_NEWCOMER = "newcomer"  # the name behind a code that the model has never trained for


@dataclass(frozen=True)
class MotionValidator:
    """The requester's own people, beside the public background people."""

    encoder: Encoder
    training: TrainingSettings
    background: Cohort
    validators: Cohort
    seed: int
    aliases: Sequence[str] = ()
    """The names that the validators train under, where they have any of their own."""

    @property
    def names(self) -> list[str]:
        """The names behind the validators' codes."""
        return [*self.aliases] or [f"validator {n}" for n in range(self.validators.size)]

    @cached_property
    def rows(self) -> Features:
        return Features.join([self.validators.features, self.background.features])

    @cached_property
    def landmarks(self) -> Landmarks:
        rng = generator(self.seed, "decoys")
        return Landmarks.fit(self.encoder, self.background, self.validators, rng)

    def examine(
        self,
        parent: Arrays,
        *,
        roster: Sequence[str],
        enrolled: Sequence[str],
        rng: np.random.Generator,
    ) -> "MotionExam":
        return MotionExam(self, parent[WEIGHTS], roster, enrolled, rng)


@dataclass(frozen=True)
class _Limits:
    work: Floats
    cross: Floats
    length: float
    novelty: float


class MotionExam(Exam):
    """One round's rows, reference updates and limits."""

    def __init__(
        self,
        validator: MotionValidator,
        parent: Floats,
        roster: Sequence[str],
        enrolled: Sequence[str],
        rng: np.random.Generator,
    ) -> None:
        self._validator, self._encoder, self._parent = validator, validator.encoder, parent
        self._trained_against = [*roster, *validator.names]
        self._everyone = [*enrolled, *validator.names]
        self._has_template = self._encoder.settings.branches != "lstm"
        if self._has_template:
            self.copy_cosine = COPY_COSINE
        self._rng = rng
        self._drawn = rng.choice(len(validator.rows), ROWS)
        self.references = np.stack(
            [self._train(validator.validators, *named) for named in enumerate(validator.names)]
        )

    def mae(self, update: Floats, sender: str) -> float:
        """Of the validators' windows: f = cosine to their own code, and to the sender's."""
        cohort = self._validator.validators
        rows = np.linspace(0, len(cohort.person) - 1, ROWS).astype(int)
        embeddings = self._encoder.embed(self._parent + update, cohort.features[rows])
        own = np.vecdot(embeddings, codes(self._validator.names)[cohort.person[rows]])
        errors = [1 - np.maximum(own, 0), np.maximum(embeddings @ codes([sender])[0], 0)]
        return float(np.mean(errors))

    def checks(self, update: Floats, sender: str, trust: float) -> Sequence[Check]:
        limits, code, shifts = self._limits, codes([sender])[0], self._shifts(update)
        before, falls = float(1 - self._before @ code) / 2, shifts @ code
        maes, most = before - falls.astype(float), before - limits.work
        rises = np.sort((shifts - np.outer(falls, code)) @ self._all_codes.T)
        leeway = LEAST_LEEWAY + trust
        checks = [
            Check("no work", maes[0], most[0]),
            Check("harmful", maes[1], most[1]),
            *map(partial(Check, "trains for another device"), rises[:, -1], leeway * limits.cross),
            Check("blend of others' updates", rises[0, -3:][0], leeway * MOST_BLEND * falls[0]),
            Check("trains for another device", self._wiring(update, code), leeway * MOST_WIRING),
            Check("too long", float(np.linalg.norm(update)), limits.length),
        ]
        if self._has_template:
            landmarks, found = self._validator.landmarks, template(self._encoder, update)
            checks += [
                Check("noise", landmarks.noisiness(found), MOST_NOISE),
                Check("public data", -landmarks.novelty(found), -limits.novelty),
            ]
        return checks

    def fingerprint(self, update: Floats) -> Floats:
        if not self._has_template:
            return update
        return template(self._encoder, update) @ self._validator.landmarks.whitening

    @cached_property
    def _limits(self) -> _Limits:
        """Background people stand in for newcomers, and for devices that train on public data."""
        validator = self._validator
        people = self._rng.permutation(validator.background.size)[:2]
        newcomers = [self._train(validator.background, person, _NEWCOMER) for person in people]
        work = np.median(list(map(self._falls, self.references, validator.names)), axis=0)
        fresh_work = np.mean([self._falls(update, _NEWCOMER) for update in newcomers], axis=0)
        length = max(np.linalg.norm(update) for update in [*newcomers, *self.references])
        novelty = 0.0
        if self._has_template:
            landmarks = validator.landmarks
            public = min(landmarks.novelty(template(self._encoder, u)) for u in newcomers)
            novelty = public + LEAST_NOVELTY * landmarks.usual_novelty
        work = np.maximum(work, _SLIGHTEST_WORK * fresh_work)
        return _Limits(
            LEAST_WORK * work, MOST_CROSS * fresh_work, MOST_LENGTH * float(length), novelty
        )

    @cached_property
    def _all_codes(self) -> Floats:
        return codes(self._everyone)

    @cached_property
    def _inputs(self) -> Inputs:
        return self._encoder.standardise(self._validator.rows[self._drawn])

    @cached_property
    def _body(self) -> dict[str, Tensor]:
        return self._encoder.body(self._named(self._parent), self._inputs)

    @cached_property
    def _before(self) -> Floats:
        return self._encoder.head(self._named(self._parent), self._body).mean(dim=0).numpy()

    def _named(self, weights: Floats) -> dict[str, Tensor]:
        return self._encoder.parameters(torch.from_numpy(weights))

    def _shifts(self, update: Floats) -> Floats:
        """(2, 256): the product with a code is the rise of its f, after each kind of step."""
        named = self._named(self._parent + PROBE * unit(update))
        bodies = self._body, self._encoder.body(named, self._inputs)
        after = np.stack([self._encoder.head(named, body).mean(dim=0).numpy() for body in bodies])
        return np.asarray((after - self._before) / 2)

    def _wiring(self, update: Floats, code: Floats) -> float:
        """The most of the output layer's change that leads from any units to one other code.

        Pulling some windows to a code while pushing others away cancels on real rows, but not here.
        """
        named = self._named(update)
        layer = np.hstack([named[name].numpy() for name in self._body])  # (256, units)
        to_others = self._all_codes @ (layer - np.outer(code, code @ layer))
        return float(lengths(np.maximum(to_others, 0)).max() / (np.linalg.norm(layer) or 1))

    def _falls(self, update: Floats, sender: str) -> Floats:
        return np.asarray(self._shifts(update) @ codes([sender])[0])

    def _train(self, cohort: Cohort, person: int, name: str) -> Floats:
        names = list(dict.fromkeys([*self._trained_against, name]))
        local = train(
            self._encoder,
            self._parent,
            cohort.features_of(person),
            labels=names.index(name),
            codes=codes(names),
            settings=self._validator.training,
            rng=self._rng,
        )
        return local - self._parent
