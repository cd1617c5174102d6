import numpy as np
import pytest

from fedauth.errors import NotEnoughEvidenceError
from fedauth.pulse.settings import PulseSettings
from fedauth.pulse.windows import ONE_CHANNEL, gather_evidence
from fedauth.signals.resample import Track
from tests.pulse import synthetic

DEFAULT = PulseSettings()
REMOVING = PulseSettings(remove_artifacts=True)
GOOD = synthetic.pulse("ada", 24)


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        (np.zeros_like(GOOD.values), "flat"),
        (np.full_like(GOOD.values, 65535), "flat"),
        (GOOD.times[:, None], "flat"),
        (np.minimum(GOOD.values, 0.7), "clipped"),
        (np.maximum(GOOD.values, 0.1), "clipped"),
        (np.random.default_rng(0).normal(size=GOOD.values.shape), "without a steady pulse"),
        (GOOD.values[:390], "too short"),
        (GOOD.values[:1], "too short"),
        (GOOD.values[:0], "too short"),
    ],
)
def test_a_poor_recording_is_not_enough_evidence(values, fault):
    with pytest.raises(NotEnoughEvidenceError, match=fault):
        gather_evidence(Track(GOOD.times[: len(values)], values), DEFAULT)


@pytest.mark.parametrize("rate", [20, 25, 31.25, 50, 400])
def test_eight_seconds_are_enough_at_any_rate(rate):
    assert gather_evidence(synthetic.pulse("ada", rate=rate), DEFAULT).features.shape == (1, 198)


def test_no_window_crosses_a_gap():
    gapped = Track(GOOD.times + (GOOD.times > 12), GOOD.values)
    assert len(gather_evidence(GOOD, DEFAULT).features) == 3
    assert len(gather_evidence(gapped, DEFAULT).features) == 2


def test_a_bad_window_is_left_out_and_reported():
    values = np.where(GOOD.times[:, None] < 16, GOOD.values, 0)
    evidence = gather_evidence(Track(GOOD.times, values), REMOVING)
    assert len(evidence.features) == 2
    assert evidence.remarks() == ["1 window(s) left out: flat", ONE_CHANNEL]


@pytest.mark.parametrize("kind", ["contour", "geometric", "median-beat"])
def test_features_ignore_gain_offset_and_polarity(kind):
    settings = PulseSettings(features=kind)
    light = Track(GOOD.times, 40_000 - 300 * GOOD.values)
    expected = gather_evidence(GOOD, settings).features
    assert gather_evidence(light, settings).features == pytest.approx(expected, abs=1e-6)


def test_removal_rescues_shaken_windows_and_leaves_still_ones_alone():
    with pytest.raises(NotEnoughEvidenceError):
        gather_evidence(synthetic.shaken(GOOD, 2), DEFAULT)
    assert len(gather_evidence(synthetic.shaken(GOOD, 2), REMOVING).features) >= 2
    still = synthetic.shaken(GOOD, 0.002)
    assert np.array_equal(*(gather_evidence(still, s).features for s in (DEFAULT, REMOVING)))
