import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.restoration.interpolation import baseline_fill
from trpca_cli.roles import Role


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 5), min_size=2, max_size=5), st.integers(0, 4), st.integers(0, 99))
def test_interpolation_agrees_with_numpy_on_every_line(shape, axis, seed):
    rng, axis = np.random.default_rng(seed), axis % len(shape)
    observed = np.where(rng.random(shape) < 0.5, rng.standard_normal(shape), np.nan)

    def by_numpy(line):
        seen = np.flatnonzero(~np.isnan(line))
        return np.interp(np.arange(len(line)), seen, line[seen]) if len(seen) else line

    np.testing.assert_allclose(interpolated(observed, axis), np.apply_along_axis(by_numpy, axis, observed), atol=1e-12)


@pytest.mark.parametrize("roles", [(Role.SPACE,) * 3, (None,) * 3])
@pytest.mark.parametrize("axis", range(3))
def test_the_axis_that_predicts_best_is_taken_despite_a_wild_value(roles, axis):
    rng = np.random.default_rng(0)
    truth = np.moveaxis(rng.standard_normal((20, 20, 1)) + np.linspace(0, 1, 20), -1, axis)
    observed = np.where(rng.random(truth.shape) < 0.8, truth, np.nan)
    observed[3, 3, 3] = 1e30
    np.testing.assert_array_equal(baseline_fill(observed, roles), interpolated(observed, axis))


def test_missing_lines_are_filled_across_even_if_the_data_are_smoother_along_them():
    truth = np.arange(21.0)[:, None] + np.linspace(0, 0.01, 30)
    observed = truth.copy()
    observed[1::2] = np.nan
    np.testing.assert_allclose(baseline_fill(observed, (Role.SPACE, Role.SPACE)), truth)


def test_without_order_each_variable_gets_its_median_and_an_empty_one_stays_empty():
    observed = np.array([[1, 100, np.nan], [np.nan, 300, np.nan], [2, np.nan, np.nan], [9, 200, np.nan]], np.float32)
    filled = baseline_fill(observed, (Role.ITEM, Role.VARIABLE))
    assert (filled[1, 0], filled[2, 1], filled.dtype) == (2, 200, np.float32)
    assert np.isnan(filled[:, 2]).all()
