"""An owner's profile: enrolment, verification, and the private file that lies between them.

profile = Profile.enroll(Model.read(run), read_recordings(monday))
profile.verify(read_recordings(tuesday)).accepted
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from fedauth.arrays import Floats, Mask
from fedauth.auth import profile_file
from fedauth.auth.description import Description, Sample
from fedauth.auth.enrolment import Gallery
from fedauth.auth.evidence import Evidence
from fedauth.auth.features import extract
from fedauth.auth.mismatch import MOST_MISMATCH
from fedauth.auth.model import Model, weights_sha256
from fedauth.auth.pooling import expected_refusals, pooled, refusals
from fedauth.auth.profile_file import Contents, Enrolled
from fedauth.auth.replay import Fingerprint
from fedauth.auth.sampling import spread
from fedauth.auth.settings import ProfileSettings
from fedauth.auth.space import locate
from fedauth.data import Recording
from fedauth.errors import InputError, NotEnoughEvidenceError
from fedauth.parallel import cores, in_parallel
from fedauth.signals.channels import CHANNELS
from fedauth.signals.windows import WINDOW

SECONDS_TO_ENROLL, SECONDS_TO_ADD, SECONDS_TO_VERIFY = 30, 10, 3
_DEFAULTS = ProfileSettings()
_BATCH = 256  # windows at a time, which bounds memory


@dataclass(frozen=True)
class Decision:
    """The answer for a recording, and what it rests on."""

    accepted: bool
    score: float
    """The median window's. A recording gets one decision, so a longer one is no more tries."""
    threshold: float
    """For this much motion."""
    windows: int
    windows_accepted: int
    seconds: float
    unused: dict[str, int]
    """How many windows were left out, by reason."""

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Profile(Contents):
    """A copy of the encoder, and the owner's classifier. It is biometric data."""

    @classmethod
    def enroll(
        cls,
        model: Model,
        recordings: Iterable[Recording],
        settings: ProfileSettings = _DEFAULTS,
        *,
        allow_mismatch: bool = False,
    ) -> Self:
        """Fit a profile to the owner's recordings. She need not have trained the model.

        Motion that is unlike the background people's is refused, since its profile would admit
        most strangers, unless `allow_mismatch` is set.
        """
        found = Evidence.gather(recordings, model.encoder.settings, least_seconds=SECONDS_TO_ENROLL)
        return cls._fit(model, found, settings, None, allow_mismatch)

    def add(
        self,
        model: Model,
        recordings: Iterable[Recording],
        settings: ProfileSettings | None = None,
        *,
        allow_mismatch: bool = False,
    ) -> Self:
        """Return a profile that also knows these recordings. Nothing checks that they are hers."""
        self.require(model)
        if not self.enrolled:
            raise InputError(
                "this profile is of format 1, which keeps too little to add to; enrol again on "
                "all the recordings"
            )
        settings = settings or self.settings
        if settings != self.settings.replace({"false_accept_rate": settings.false_accept_rate}):
            raise InputError("only false_accept_rate can change when recordings are added")
        found = self._evidence(recordings, SECONDS_TO_ADD)
        return self._fit(model, found, settings, self, allow_mismatch)

    @classmethod
    def _fit(
        cls,
        model: Model,
        found: Evidence,
        settings: ProfileSettings,
        earlier: Contents | None,
        allow_mismatch: bool,
    ) -> Self:
        encoder, enroller = model.encoder, model.enroller(settings)
        sample = Sample.of(found.windows[spread(len(found.windows))], encoder.settings)
        own, seen = Gallery.of(sample, enroller.space), Fingerprint.of(found.signal)
        seconds, mismatch = found.seconds, enroller.mismatch(sample.recorded)
        if (foreign := mismatch > MOST_MISMATCH) and not allow_mismatch:
            raise NotEnoughEvidenceError(
                f"not enough evidence: this motion lies {mismatch:.2f} times as far from the "
                f"model's background people as they lie from each other, over the {MOST_MISMATCH} "
                "at which a profile is likely to admit most strangers; use a model of real people "
                "who carry the phone and move as you do, or add --allow-mismatch just to try it"
            )
        if earlier and earlier.enrolled:
            own, seen = earlier.enrolled.gallery.extended(own), earlier.enrolled.fingerprint + seen
            seconds += earlier.enrolled_seconds
            foreign |= earlier.enrolled.foreign
        fitted = enroller.fit(own)
        if (refused := refusals(fitted.classifier, encoder.settings)) >= 0.5:
            raise NotEnoughEvidenceError(
                f"not enough evidence: the profile would refuse {refused:.0%} of its owner's own "
                "held-out motion; enrol on more walking, by one person, or allow a higher "
                "false-accept rate"
            )
        enrolled = Enrolled(
            space=enroller.space,
            gallery=own,
            coverage=fitted.coverage,
            fingerprint=seen,
            embedding_share=fitted.embedding_share,
            volunteer=fitted.volunteer,
            foreign=foreign,
            background_covered=float(fitted.coverage.covers(enroller.background).mean()),
        )
        return cls(encoder, model.weights, fitted.classifier, settings, seconds, enrolled)

    @property
    def threshold(self) -> float:
        """For a single window. It is a little lower for longer recordings."""
        return self.classifier.threshold

    @property
    def expected_refusals(self) -> float:
        """The share of the owner's later tries, of 15 s each, that it expects to refuse."""
        return expected_refusals(self.classifier, self.encoder.settings)

    @property
    def model_sha256(self) -> str:
        return weights_sha256(self.weights)

    def scores(self, windows: Floats) -> Floats:
        """Score any windows, (n, 150, 9). Those above `threshold` look like the owner's."""
        return self.judge(windows)[0]

    def judge(self, windows: Floats) -> tuple[Floats, Mask]:
        """Return their scores, and which of them are of a kind of motion that was enrolled."""
        if windows.shape[1:] != (WINDOW, CHANNELS) or not np.isfinite(windows).all():
            raise InputError(f"windows must be finite and (n, 150, 9); these are {windows.shape}")
        scores, covered = np.empty(len(windows), np.float32), np.ones(len(windows), bool)
        batches = [slice(start, start + _BATCH) for start in range(0, len(windows), _BATCH)]
        judged = in_parallel(
            self._judge, (windows[rows] for rows in batches), cores() if batches[1:] else 1
        )
        for rows, found in zip(batches, judged, strict=True):
            scores[rows], covered[rows] = found
        return scores, covered

    def verify(self, recordings: Iterable[Recording]) -> Decision:
        """Accept if most usable windows pass, or else reject.

        Raise `NotEnoughEvidenceError` if there are too few, and in place of rejecting a kind of
        motion that was not enrolled. Such windows still count, so they help nobody to pass.
        """
        found = self._evidence(recordings, SECONDS_TO_VERIFY)
        scores, covered = self.judge(found.windows)
        score, threshold = float(pooled(scores)), self.classifier.threshold_for(found.seconds)
        if score <= threshold and covered.mean() < 0.5:
            raise NotEnoughEvidenceError(
                f"not enough evidence: {np.sum(~covered)} of {len(covered)} windows are of a kind "
                "of motion that the profile does not cover; move as when enrolling, or add such "
                "a recording with `enroll --add`"
            )
        return Decision(
            accepted=score > threshold,
            score=score,
            threshold=threshold,
            windows=len(scores),
            windows_accepted=int(np.sum(scores > threshold)),
            seconds=found.seconds,
            unused=found.unused,
        )

    def require(self, model: Model) -> None:
        """Raise unless this is the model that the profile was made for."""
        if (other := weights_sha256(model.weights)) != self.model_sha256:
            raise InputError(
                f"the profile was made for model {self.model_sha256[:12]}, not {other[:12]}; "
                "enrol again to use that one"
            )

    def write(self, path: Path, *, replace: bool = False) -> None:
        """Write a file that only its owner can read. `replace` allows it over another profile."""
        profile_file.write(path, self, replace=replace)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**vars(profile_file.read(path)))

    def _judge(self, windows: Floats) -> tuple[Floats, Mask | bool]:
        windows, kind = windows.astype(np.float32), self.encoder.settings
        if not (enrolled := self.enrolled):
            points = locate(self.encoder, self.weights, extract(windows, kind), self.settings)
            return self.classifier.scores(points), True
        located = enrolled.space.locate(Description.of(windows, kind))
        points = located.points(enrolled.embedding_share)
        return self.classifier.scores(points), enrolled.coverage.covers(located)

    def _evidence(self, recordings: Iterable[Recording], seconds: float) -> Evidence:
        seen, kind = self.enrolled.fingerprint if self.enrolled else None, self.encoder.settings
        return Evidence.gather(recordings, kind, least_seconds=seconds, enrolled=seen)
