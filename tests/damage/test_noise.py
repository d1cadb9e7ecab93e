import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from trpca_cli.damage.noise import NOISES, Additive, Gaussian, Impulse, Samples, Scaled

CLEAN = np.random.default_rng(0).uniform(-2, 6, (50, 40, 30))
MODELS = [Additive(fraction=0.2), Impulse(fraction=0.2), Scaled(fraction=0.2, c=10), Samples(fraction=0.2)]
MODELS.append(Gaussian(fraction=0.2, sigma=0.1))


def corrupted(noise, clean=CLEAN, view_axis=None):
    tensor = clean.copy()
    noise.corrupt(tensor, np.random.default_rng(1), view_axis)
    return tensor


@pytest.mark.parametrize("noise", MODELS)
def test_hits_its_fraction_and_leaves_gaps(noise):
    assert np.mean(corrupted(noise) != CLEAN) == 0.2
    holed = np.where(CLEAN > 5, np.nan, CLEAN)
    assert np.array_equal(np.isnan(corrupted(noise, holed)), np.isnan(holed))


@given(st.sampled_from(MODELS), st.floats(1e-9, 1e9))
def test_scales_with_the_units(noise, factor):
    assert np.allclose(corrupted(noise, CLEAN * factor) / factor, corrupted(noise))


def test_draws_follow_their_definitions():
    def span(values):
        return pytest.approx([values.min(), values.max()], abs=0.03)

    assert span(corrupted(Additive(fraction=1)) - CLEAN) == [0, 8]
    assert span(corrupted(Impulse(fraction=1))) == [-2, 6]
    assert span(corrupted(Scaled(fraction=1, c=3)) - CLEAN) == [-7.5, 7.5]  # The mean magnitude is 2.5.
    assert np.std(corrupted(Gaussian(fraction=1, sigma=0.1)) - CLEAN) == pytest.approx(0.8, rel=0.02)
    assert (corrupted(Samples(fraction=0.1)) != CLEAN).all(axis=(0, 2)).sum() == 4


def test_each_view_gets_noise_in_its_own_units():
    views = CLEAN[..., :2] * [1, 1000]
    assert np.abs(corrupted(Impulse(fraction=1), views, 2)).max(axis=(0, 1)) == pytest.approx([6, 6000], rel=0.01)


SENSORS = ["salt_pepper", "rician", "poisson", "stripes", "mixed"]


def sensor(name, **keys):
    return NOISES[name].configured(**keys)


@given(st.sampled_from(SENSORS), st.sampled_from([2.0**-30, 2.0**30]), st.sampled_from([None, 0, 1, 2]))
def test_sensor_noise_scales_with_the_units_and_leaves_gaps(name, factor, view_axis):
    holed = np.where(CLEAN > 5, np.nan, CLEAN)[:20, :20, :5]
    noisy = corrupted(sensor(name), holed, view_axis)
    assert np.array_equal(np.isnan(noisy), np.isnan(holed))
    assert np.allclose(corrupted(sensor(name), holed * factor, view_axis) / factor, noisy, equal_nan=True)


def test_sensor_noise_follows_its_definitions():
    flat = np.ones((60, 50, 20))
    flat[0, 0, 0], flat[0, 1, 0] = 0, 10
    magnitudes = corrupted(sensor("rician", sigma=0.1), flat)[1:]
    assert stats.kstest(magnitudes.ravel(), stats.rice(1).cdf).pvalue > 0.01
    counts = corrupted(sensor("poisson", peak=30), flat)[1:] * 3
    assert np.allclose(counts, counts.round())
    assert [counts.mean(), counts.var()] == pytest.approx([3, 3], rel=0.03)
    salted = corrupted(sensor("salt_pepper", fraction=0.2), flat)
    assert [np.mean(salted == 0), np.mean(salted == 10)] == pytest.approx([0.1, 0.1], rel=0.05)
    offsets = corrupted(sensor("stripes", columns=0.3)) - CLEAN
    assert np.ptp(offsets, axis=0).max() < 1e-12
    assert [np.mean(offsets != 0), np.abs(offsets).max()] == pytest.approx([0.3, 2], rel=0.1)


def test_mixed_noise_gives_each_band_its_own_level():
    noise = corrupted(sensor("mixed", sigma=0.1, fraction=0, columns=0)) - CLEAN
    levels = noise.std(axis=(0, 1)) / 8
    assert levels.min() < 0.03 < 0.15 < levels.max() < 0.21


def test_dense_noise_is_that_which_touches_most_entries():
    assert {name for name in NOISES if sensor(name).is_dense} == {"gaussian", "rician", "poisson", "mixed"}
    assert not sensor("gaussian", fraction=0.1).is_dense
