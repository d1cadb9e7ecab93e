import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.damage.noise import Additive, Gaussian, Impulse, Samples, Scaled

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
