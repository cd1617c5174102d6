import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fedauth.auth.features import Features, extract, usable_windows
from fedauth.auth.rhythm import follow_steps, rhythm
from fedauth.auth.settings import ModelSettings
from fedauth.auth.statistics import describe
from fedauth.auth.views import align, mirror
from tests.auth.people import OWNER, model, recordings, windows

TIME = np.arange(150, dtype="f4") / 50


def turned(found):
    rotation = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix().astype("f4")
    return (found.reshape(-1, 150, 3, 3) @ rotation.T).reshape(found.shape)


def test_align_finds_up_and_forward():
    bounce, surge = np.sin(4 * np.pi * TIME), 2 * np.cos(4 * np.pi * TIME)
    window = np.zeros((1, 9, 150), "f4")
    window[0, 1], window[0, 2], window[0, 7] = bounce, -surge, 9.8  # up is y, forward is -z
    np.testing.assert_allclose(align(window)[0, :3], [bounce, surge, 0 * TIME], atol=1e-5)


def test_a_mirror_flips_only_sideways_yaw_and_roll():
    found = windows(OWNER)[:4]
    signs = np.array([1, 1, -1, -1, -1, 1])[:, None]
    np.testing.assert_allclose(align(mirror(found).mT), signs * align(found.mT), atol=1e-4)


@pytest.mark.parametrize("move", [turned, mirror])
def test_steady_statistics_survive_moving_the_phone(move):
    encoder, found = model().encoder, windows(OWNER)[:4]
    before, after = (
        encoder.standardise_statistics(extract(w, encoder.settings)) for w in (found, move(found))
    )
    change = abs(after - before)
    assert encoder.steady.sum() > 600
    assert change[:, encoder.steady].mean() < 0.005
    assert change[:, : encoder.recorded_width].mean() > 0.2


@pytest.mark.parametrize("rate", [1.5, 2.0, 2.9])
def test_steps_are_followed(rate):
    [found], [phase] = follow_steps(np.cos(2 * np.pi * rate * TIME)[None])
    assert found == pytest.approx(rate, abs=0.05)
    assert phase[100] - phase[50] == pytest.approx(2 * np.pi * rate, abs=0.1)


def test_the_rhythm_does_not_depend_on_where_a_window_starts():
    def shape(delay, skew):
        angle = 4 * np.pi * (TIME + delay)
        step = np.sin(angle) + 0.5 * np.sin(2 * angle + skew)
        window = np.float32([np.cos(angle), np.sin(angle / 2) / 3, step] * 2 + [0 * TIME] * 3)
        window[8] = 9.8
        return rhythm(window[None], align(window[None]))

    assert abs(shape(0.13, 0) - shape(0, 0)).mean() < abs(shape(0, 2) - shape(0, 0)).mean() / 3


def test_statistics_begin_with_the_mean_energy_and_centre():
    modes = 2 * np.sin(4 * np.pi * TIME).reshape(1, 1, 1, 150)
    found = describe(np.float32([[7]]), modes, np.float32([[[0.04]]]))[0]
    assert found[:4] == pytest.approx([7, np.log(2), np.log(0.042), np.log(2) / 2], abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "series", "width"),
    [({}, 30, 1_368), ({"rhythm": False}, 30, 1_002), ({"vmd": False}, 6, 1_233)],
)
def test_shapes_hold_for_dead_sensors_and_for_no_windows(settings, series, width):
    for count in 0, 2:
        features = extract(np.zeros((count, 150, 9), "f4"), ModelSettings(**settings))
        assert features.modes.shape == (count, 150, series)
        assert features.statistics.shape == (count, width)
        assert np.isfinite(features.statistics).all()


def test_a_window_is_described_alike_in_any_company():
    found = windows(OWNER)[:3]
    alone = Features.join([extract(window[None], ModelSettings()) for window in found])
    together = extract(found, ModelSettings())
    np.testing.assert_allclose(alone.statistics, together.statistics, atol=1e-3)


def test_moving_and_still_windows_make_up_all():
    moving, still, both = (
        len(usable_windows(recordings(OWNER), ModelSettings(windows=kind)))
        for kind in ("moving", "still", "all")
    )
    assert moving > still > 0
    assert moving + still == both
