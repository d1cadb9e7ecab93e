"""Stated errors and intervals where hidden values easily mislead, against a truth that the restore does not see."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.signal import lfilter

from trpca_cli import restore
from trpca_cli.algebra.flanks import Flanks
from trpca_cli.restoration.geometry import DEPTH_GROUPS, Geometry, at_depths
from trpca_cli.restoration.matching import matched_folds
from trpca_cli.restoration.validation import Splitter

seeded = pytest.mark.parametrize("seed", [1, 2])


def field(rng, shape, width):
    return gaussian_filter(rng.standard_normal(shape), width, mode="wrap")


def runs(rng, length, count, longest):
    gaps = np.zeros(length, bool)
    for start in rng.integers(5, length - longest - 5, count):
        gaps[start : start + rng.integers(1, longest + 1)] = True
    return gaps


def judged(result, truth, gaps, column=0, turn=np.inf):
    """The stated error over the true one, and the coverage."""
    fills, lower, upper = (np.asarray(each)[gaps] for each in (result.data, result.lower, result.upper))
    errors = np.abs(fills - truth[gaps])
    covered = (lower <= truth[gaps]) & (truth[gaps] <= upper)
    return result.errors.rmse[column] / np.sqrt(np.mean(np.minimum(errors, turn - errors) ** 2)), covered.mean()


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_the_contrast_across_a_gap_is_the_rise_between_its_flanks(inner):
    seen = np.array([True, *inner, False, True])
    places, gaps = np.flatnonzero(seen), np.flatnonzero(~seen)
    values, after = np.arange(len(seen)) ** 2.0, np.searchsorted(places, gaps)
    expected = values[places[after]] - values[places[after - 1]]
    np.testing.assert_array_equal(Flanks.of(seen, gaps, 0).contrast(values), expected)


def test_distances_count_the_time_between_stamps():
    times, seen = np.array([0, 1, 2, 3, 9, 10, 11, 12, 13, 14.0]), np.arange(10) != 4
    spaced = Flanks.of(seen, np.array([4]), 0).in_usual_steps(times)
    assert (spaced.back[0], spaced.ahead[0]) == (6, 1)


def test_weights_pass_smoothly_from_depth_to_depth():
    weights = np.eye(2)[np.arange(DEPTH_GROUPS) % 2][:, None]
    rows = at_depths(weights, np.geomspace(1, 1000, 400), np.zeros(400, int))
    np.testing.assert_allclose(rows.sum(axis=1), 1)
    np.testing.assert_allclose(rows[[0, -1]], weights[[0, -1], 0])
    assert np.abs(np.diff(rows, axis=0)).max() < 0.02


@seeded
def test_hidden_slices_differ_and_keep_clear_of_the_edges_as_the_lost_ones_do(seed):
    rng, shape = np.random.default_rng(seed), (20, 20, 24)
    values, gaps = field(rng, shape, 2), np.broadcast_to(np.isin(range(24), [10, 11]), shape)
    folds = matched_folds(Splitter(Geometry.of(values, range(3))), np.where(gaps, np.nan, values), gaps, rng, 4)
    hidden = [frozenset(np.flatnonzero(fold.held.any(axis=(0, 1)))) for fold in folds]
    assert len(set(hidden)) == 4
    assert not {0, 1, 9, 12, 22, 23} & set(itertools.chain(*hidden[:2]))


@seeded
def test_a_series_of_states_gets_a_true_error(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 5, 400)[np.cumsum(rng.random(4000) < 0.05)].astype(float)[:, None]
    gaps = runs(rng, 4000, 120, 8)[:, None]
    ratio, coverage = judged(restore(np.where(gaps, np.nan, truth), ["time", "variable"]), truth, gaps)
    assert 2 / 3 < ratio < 1.5 and coverage > 0.88


@seeded
def test_classes_are_certain_inside_a_patch_and_not_on_its_border(seed):
    rng = np.random.default_rng(seed)
    truth = np.array([1.0, 2, 5, 9])[field(rng, (4, 120, 120), (0, 6, 6)).argmax(axis=0)]
    is_border = maximum_filter(truth, 2) != minimum_filter(truth, 2)
    gaps = rng.random(truth.shape) < 0.3
    result = restore(np.where(gaps, np.nan, truth), ["space", "space"])
    assert judged(result, truth, gaps & is_border)[1] > 0.8
    assert np.mean((result.upper == result.lower)[gaps & (maximum_filter(truth, 9) == minimum_filter(truth, 9))]) > 0.95


@seeded
def test_passing_north_does_not_make_a_course_look_rough(seed):
    rng = np.random.default_rng(seed)
    truth = (np.arange(2000) * 0.4 + lfilter([1], [1, -0.9], rng.normal(size=2000)))[:, None] % 360
    gaps = runs(rng, 2000, 50, 8)[:, None]
    result = restore(np.where(gaps, np.nan, truth), ["time", "variable"])
    assert 0.75 < judged(result, truth, gaps, turn=360)[0] < 1.33
    assert np.ptp((result.upper - result.lower)[gaps]) < 15


def test_a_fill_far_in_time_from_its_neighbours_has_a_wider_interval():
    rng = np.random.default_rng(0)
    steps = np.where(np.arange(1500) % 4, rng.uniform(0.7, 1.3, 1500), rng.uniform(20, 40, 1500))
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.rint(3600 * steps.cumsum()), "s")
    truth = pd.Series(np.cumsum(rng.normal(size=1500) * steps**0.5), times)
    whole, half = (np.isin(np.arange(1500) // 4, np.arange(first, 370, 14)) for first in (3, 10))
    pairs = np.roll(half, 2)  # As many rows, but each has a neighbour in its own night.
    result = restore(truth.mask(whole | pairs))
    widths = (result.upper - result.lower).to_numpy()
    assert np.median(widths[whole]) > 1.7 * np.median(widths[pairs])


@seeded
def test_hours_that_every_day_lacks_are_filled_better_than_by_straight_lines(seed):
    rng, hours = np.random.default_rng(seed), np.arange(48)
    truth = (5 + np.sin(hours / 2.2) + 0.2 * rng.normal(size=(8, 12, 1))) * rng.uniform(1, 3, (8, 1, 1))
    truth = truth + 0.02 * rng.normal(size=truth.shape)
    lost = np.isin(hours, [9, 10, 11, 25, 26, 27, 38, 39])
    result = restore(np.where(lost, np.nan, truth), ["item", "time", "time"], domain="all")
    lines = np.apply_along_axis(lambda day: np.interp(hours, hours[~lost], day[~lost]), 2, truth)
    assert np.linalg.norm(result.data - truth) < 0.5 * np.linalg.norm(lines - truth)


@seeded
def test_the_crossing_of_two_lost_lines_is_no_deep_gap(seed):
    rng = np.random.default_rng(seed)
    truth = field(rng, (150, 150), (12, 3)) + 1e-3 * rng.normal(size=(150, 150))
    rows, columns = runs(rng, 150, 5, 3)[:, None], runs(rng, 150, 6, 3)
    result = restore(np.where(rows | columns, np.nan, truth), ["space", "space"])
    widths = result.upper - result.lower
    assert widths[rows & columns].max() < 2 * widths[rows ^ columns].max()
    assert 2 / 3 < judged(result, truth, rows | columns)[0] < 1.5


def test_no_class_is_certain_deep_in_a_gap_longer_than_any_hidden_one():
    covered, gaps = [], np.isin(range(600), range(120, 480))
    for seed in (0, 1, 5, 7):
        truth = np.repeat(np.random.default_rng(seed).integers(0, 4, 12), 50).astype(float)
        result = restore(np.where(gaps, np.nan, truth))
        covered.append(((result.lower <= truth) & (truth <= result.upper))[gaps].mean())
    assert np.mean(covered) > 0.8
