import numpy as np

from fedauth.pulse.artifacts import cancel, remove_artifacts, separate
from fedauth.pulse.filtering import band_pass
from tests.pulse import synthetic

CLEAN = synthetic.pulse("ada", bpm=75)
PULSE = band_pass(CLEAN.values)[:, 0]


def likeness(signal):
    return abs(np.corrcoef(signal, PULSE)[0, 1])


def test_separation_finds_the_periodic_mixture():
    channels = band_pass(synthetic.shaken(CLEAN).values)
    heartbeat, artifact = separate(channels, period=40)
    assert likeness(channels[:, 0]) < 0.6
    assert likeness(heartbeat) > 0.95
    assert likeness(artifact) < 0.3


def test_the_adaptive_filter_cancels_a_delayed_artifact_that_no_mixture_could():
    artifact = np.random.default_rng(0).normal(size=len(PULSE))
    disturbed = PULSE + np.roll(artifact, 2)
    assert likeness(disturbed) < 0.45
    assert likeness(cancel(disturbed, artifact)) > 0.95


def test_both_stages_restore_a_shaken_pulse():
    assert likeness(remove_artifacts(band_pass(synthetic.shaken(CLEAN).values))) > 0.8


def test_copies_of_one_channel_are_left_as_they_are():
    assert likeness(remove_artifacts(np.column_stack([PULSE, 2 * PULSE]))) > 0.9999
