import numpy as np
import pytest
import vmdpy
from hypothesis import given
from hypothesis import strategies as st

from fedauth.data import open_data_set
from fedauth.errors import InputError
from fedauth.signals.vmd import vmd
from fedauth.signals.windows import cut


def tones(samples, *cycles_per_sample):
    return np.array([np.cos(2 * np.pi * f * (np.arange(samples) + 0.5)) for f in cycles_per_sample])


def distances_from_vmdpy(signals):
    """With no tolerance, vmdpy returns the modes of its 498th iteration."""
    signals = signals - signals.mean(axis=1, keepdims=True)
    theirs = [vmdpy.VMD(signal, 1000, 0, 6, 0, 1, 0)[0] for signal in signals]
    ours = vmd(signals, tolerance=0, iterations=498)[0]
    # vmdpy also copies each mode's last bin to the Nyquist frequency, where there is none.
    nyquist, gap = (-1.0) ** np.arange(150) / 150**0.5, ours - theirs
    gap -= (gap @ nyquist)[..., None] * nyquist
    return np.linalg.norm(gap, axis=(1, 2)) / np.linalg.norm(signals, axis=1)


def channels(source):
    data = open_data_set(source, people=1, seed=0)
    recording = max(data.recordings(data.people[0]), key=lambda r: r.signal[:, :3].std())
    return cut(recording.signal, hop=150).windows[:3].mT.reshape(-1, 150).astype(float)


def test_modes_match_vmdpy_on_synthetic_windows():
    distances = distances_from_vmdpy(channels("synthetic"))
    assert np.median(distances) < 1e-4
    assert distances.max() < 1e-2


def test_modes_match_vmdpy_on_real_windows(data_dir):
    distances = distances_from_vmdpy(channels(str(data_dir / "motionsense.zip")))
    assert np.median(distances) < 1e-4
    assert distances.max() < 1e-2


@pytest.mark.parametrize("samples", [150, 151, 75])
def test_tones_are_separated_at_any_length(samples):
    frequencies = np.array([6, 40]) / (2 * samples)
    parts = tones(samples, *frequencies)
    modes, centres = vmd(parts.sum(axis=0), modes=2)
    np.testing.assert_allclose(modes, parts, atol=1e-2)
    np.testing.assert_allclose(centres, frequencies, atol=1e-4)


def test_zeros_give_zeros():
    modes, centres = vmd(np.zeros((2, 150)))
    assert not modes.any()
    np.testing.assert_allclose(centres[0], np.arange(6) / 12, atol=1e-7)


@given(st.integers(0, 2**32), st.integers(2, 200), st.integers(-60, 60))
def test_units_make_no_difference(seed, samples, exponent):
    signal = np.random.default_rng(seed).standard_normal(samples)
    modes, centres = vmd(signal)
    scaled_modes, scaled_centres = vmd(signal * 2.0**exponent)
    assert np.isfinite(modes).all()
    np.testing.assert_allclose(scaled_modes / 2.0**exponent, modes, atol=1e-6)
    np.testing.assert_array_equal(scaled_centres, centres)


@given(st.integers(0, 2**32), st.integers(2, 200), st.integers(1, 6))
def test_a_signal_played_backwards_has_its_modes_backwards(seed, samples, count):
    signal = np.random.default_rng(seed).standard_normal(samples)
    modes, centres = vmd(np.array([signal, signal[::-1]]), modes=count, tolerance=0, iterations=9)
    np.testing.assert_allclose(modes[0], modes[1, :, ::-1], atol=1e-3)
    assert ((centres >= 0) & (centres <= 0.5)).all()


def test_workers_and_batching_make_no_difference():
    signals = np.random.default_rng(0).standard_normal((3, 200, 64))
    together = vmd(signals, iterations=20, workers=2)[0]
    np.testing.assert_array_equal(together, vmd(signals, iterations=20)[0])
    np.testing.assert_allclose(together[2, 199], vmd(signals[2, 199], iterations=20)[0], atol=1e-4)


@pytest.mark.parametrize(("signal", "cause"), [([1.0], "2 samples"), ([1.0, np.nan], "finite")])
def test_unusable_signals_are_refused(signal, cause):
    with pytest.raises(InputError, match=cause):
        vmd(np.array(signal))
