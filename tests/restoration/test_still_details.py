"""A pixel that is sharp in space but still in time is part of the scene, unless it is stuck."""

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli import recover
from trpca_cli.restoration.detection.small_objects import find_objects

SHAPE = (48, 48, 16)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scene(rng):
    """A smooth, still background under a little noise, in levels."""
    background = scipy.ndimage.gaussian_filter(rng.standard_normal(SHAPE[:2]), 4)
    return (70 + 12 * background / background.std())[..., None] + 0.7 * rng.standard_normal(SHAPE)


def struck(video, rng):
    return np.where(rng.random(video.shape) < 0.02, rng.integers(256, size=video.shape), video.round())


def restored(observed, solver):
    return recover(observed, solver, roles=["space", "space", "time"], threads=1).low_rank


@pytest.mark.parametrize("solver", ["auto", "gp"])
def test_a_glinting_wire_is_kept_while_impulses_go(rng, solver):
    truth, glints = scene(rng), np.diag_indices(48)
    truth[glints] += rng.uniform(10, 150, (48, 1))
    observed = struck(truth, rng)
    result, sound = restored(observed, solver), observed == truth.round()
    assert np.abs(result - observed)[glints][sound[glints]].max() < 3
    assert np.sqrt(np.mean((result - truth)[~sound] ** 2)) < 5


def test_stuck_pixels_that_impulses_hide_from_the_screen_still_go(rng):
    truth, stuck = scene(rng), np.s_[8::16, 8::16]
    observed = truth.round()
    observed[stuck] = 220
    observed[(*stuck, 5)] = 10
    assert np.abs(restored(struck(observed, rng), "auto") - truth)[stuck].max() < 10


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(0.005, 0.3))
def test_independent_outliers_hardly_ever_pass_for_still_details(seed, share):
    rng = np.random.default_rng(seed)
    hit = rng.random((24, 30, 30)) < share
    values = np.where(hit, rng.choice([-1.0, 1.0], hit.shape), 0.01 * rng.standard_normal(hit.shape))
    assert len(find_objects(values, np.ones_like(hit), values, hit, frames=12)) <= 0.01 * hit.sum()


def test_trusted_frames_vouch_for_a_value_only_if_all_agree():
    values = np.ones((12, 20, 20))
    doubted = np.zeros(values.shape, bool)
    doubted[[0, 6, 6, 6], [2, 6, 10, 14], 3] = True
    values[7, 10:, 3] = 0
    found = find_objects(values, np.ones_like(doubted), np.ones_like(values), doubted, frames=12)
    assert np.array_equal(found, np.flatnonzero(doubted)[:2])


def test_the_frames_of_two_channels_are_no_neighbours():
    values = np.zeros((16, 20, 20))
    values[6:10, 5, 5] = 1
    arguments = values, np.ones(values.shape, bool), values, values > 0
    assert np.array_equal(find_objects(*arguments, frames=16), np.flatnonzero(values))
    assert not len(find_objects(*arguments, frames=8))
