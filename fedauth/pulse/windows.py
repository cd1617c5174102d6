"""From a recording to the beats of its usable 8 s windows. All signal quality is judged here."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fedauth.arrays import Floats
from fedauth.errors import NotEnoughEvidenceError
from fedauth.pulse.artifacts import remove_artifacts
from fedauth.pulse.beats import Beats, segment
from fedauth.pulse.contour import contour_features, median_beat
from fedauth.pulse.filtering import RATE, band_pass, upright
from fedauth.pulse.geometry import geometric_features
from fedauth.pulse.settings import PulseSettings
from fedauth.signals.resample import Track, resample, ticks, unbroken_spans

WINDOW_SECONDS = 8
ONE_CHANNEL = "one channel, so source separation and artifact removal were skipped"

_SHORTEST_WINDOW = 7.9  # the last sample of an 8 s recording comes a little before 8 s
_LEAST_COVERED = 0.5  # of the window, by whole and regular beats
_LEAST_LIKENESS = 0.9
_UNDISTURBED_LIKENESS = 0.98
_MOST_CLIPPED = 0.04  # of the samples, at the very top or the very bottom

_FEATURES = {
    "contour": contour_features,
    "geometric": geometric_features,
    "median-beat": median_beat,
}


@dataclass(frozen=True)
class Evidence:
    """What a recording says about its wearer. It is never stored."""

    features: Floats
    """(usable windows, features), in time order."""
    dropped: Counter[str]
    """How many windows were unusable, by fault."""
    removal_skipped: bool
    """Artifacts were to be removed, but that takes a second channel."""

    def remarks(self) -> list[str]:
        """Say what was left out on the way."""
        remarks = [f"{count} window(s) left out: {fault}" for fault, count in self.dropped.items()]
        if self.removal_skipped:
            remarks.append(ONE_CHANNEL)
        return remarks


def gather_evidence(recording: Track, settings: PulseSettings) -> Evidence:
    """Return the features of each usable window, or raise if there is none."""
    describe = _FEATURES[settings.features]
    features, dropped = [], Counter[str]()
    for times in window_times(recording):
        if fault := _sensor_fault(recording.around(times[0], times[-1]).values[:, 0]):
            dropped[fault] += 1
        elif steady(beats := find_beats(recording, times, settings)):
            features.append(describe(beats))
        else:
            dropped["without a steady pulse"] += 1
    if features:
        skipped = settings.remove_artifacts and recording.values.shape[1] == 1
        return Evidence(np.array(features), dropped, skipped)
    if not dropped:
        raise NotEnoughEvidenceError(
            f"not enough evidence: too short; record {WINDOW_SECONDS} s or more without a gap"
        )
    raise NotEnoughEvidenceError(
        f"not enough evidence: every window is {' or '.join(dropped)}; "
        "check the sensor's fit and gain, keep the wrist still and record again"
    )


def window_times(recording: Track) -> Iterator[Floats]:
    """Yield the sample times of each window. Windows neither overlap nor cross a gap."""
    for start, end in unbroken_spans([recording]):
        times = ticks(start, end, RATE, origin=start)
        for first in range(0, len(times) - round(_SHORTEST_WINDOW * RATE), WINDOW_SECONDS * RATE):
            yield times[first : first + WINDOW_SECONDS * RATE]


def find_beats(recording: Track, times: Floats, settings: PulseSettings) -> Beats:
    """Filter one window, on its own, and cut its first channel into beats."""
    channels = band_pass(resample(recording, times, RATE))
    beats = segment(upright(channels[:, 0]))
    # With no artifact to find, separation would take a part of the pulse for one.
    disturbed = beats.likeness < _UNDISTURBED_LIKENESS
    if disturbed and settings.remove_artifacts and channels.shape[1] > 1:
        return segment(upright(remove_artifacts(channels)))
    return beats


def _sensor_fault(raw: Floats) -> str | None:
    bends = np.abs(np.diff(raw, 2))
    if bends.max() <= 1e-12 * np.abs(raw).max():  # constant, or a bare ramp
        return "flat"
    if max(np.mean(raw == raw.max()), np.mean(raw == raw.min())) > _MOST_CLIPPED:
        return "clipped"
    return None


def steady(beats: Beats) -> bool:
    """Say whether a window's beats are many enough, and alike enough, to be a pulse."""
    covered = float(beats.seconds.sum()) / WINDOW_SECONDS
    return covered >= _LEAST_COVERED and beats.likeness >= _LEAST_LIKENESS
