import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.signal import lfilter

from trpca_cli.errors import InputError
from trpca_cli.restoration.folding import Folding
from trpca_cli.roles import Role

SERIES = (Role.TIME, Role.VARIABLE, None)


def cycles(period, count, seed=0):
    rng = np.random.default_rng(seed)
    values = np.sin(2 * np.pi * np.arange(period * count)[:, None] / period + rng.random(4))
    values += 0.3 * rng.normal(size=values.shape)
    return np.where(rng.random(values.shape) < 0.3, np.nan, values)[:, :, None]


@pytest.mark.parametrize("period, count", [(7, 12), (12, 6), (24, 10), (48, 30)])
def test_the_period_is_found_despite_gaps_trends_units_and_a_wild_value(period, count):
    values = (cycles(period, count) + np.linspace(0, 10 * count, period * count)[:, None, None]) * np.c_[
        [1, 1e6, 1e-4, 5]
    ]
    values[5, 0] = -1e30
    folding = Folding.of(values + 1000, SERIES, "auto")
    assert (folding.period, folding.roles) == (period, (Role.TIME, Role.TIME, Role.VARIABLE))


@pytest.mark.parametrize("seed", range(5))
def test_noise_walks_lines_and_two_cycles_are_not_folded(seed):
    noise = np.random.default_rng(seed).normal(size=(500, 2, 1))
    line = np.linspace(0, 1, 1000).reshape(noise.shape)
    for values in (noise, noise.cumsum(axis=0), line, line**2, noise * 0, noise * np.nan, cycles(100, 2, seed)):
        assert Folding.of(values, SERIES, "auto") is None


def test_only_one_declared_time_axis_outside_imagery_is_folded_unasked():
    values = cycles(24, 10).reshape(240, 2, 2)
    for roles in ((None,) * 3, (Role.TIME, Role.SPACE, Role.SPACE), (Role.TIME, Role.TIME, Role.ITEM)):
        assert Folding.of(values, roles, "auto") is None
    assert Folding.of(values, (Role.TIME, Role.ITEM, Role.ITEM), None) is None
    assert Folding.of(values, (None,) * 3, 24).roles == (Role.TIME, Role.TIME, None, None)


@pytest.mark.parametrize(
    "shape, roles, period",
    [((9, 4, 1), (Role.ITEM, Role.VARIABLE, None), 3), ((9, 4, 1), SERIES, 9), ((9, 2, 2, 2, 2), (None,) * 5, 3)],
)
def test_an_impossible_period_is_refused(shape, roles, period):
    with pytest.raises(InputError, match=f"data.period={period}"):
        Folding.of(np.ones(shape), roles, period)


@given(st.sampled_from([(11, 9, 1), (11, 9, 10), (8, 9, 10, 2)]), st.integers(0, 1), st.integers(2, 7))
def test_each_time_step_goes_to_its_cycle_and_phase_and_back(shape, axis, period):
    values = np.arange(np.prod(shape), dtype=float).reshape(shape)
    folding = Folding.of(values, tuple(Role.TIME if n == axis else None for n in range(len(shape))), period)
    folded = folding.apply(values, np.nan)
    assert folded.ndim == len(folding.roles) == np.squeeze(values).ndim + 1
    np.testing.assert_array_equal(folded.take(1, axis).take(0, axis), np.squeeze(values.take(period, axis)))
    assert np.isfinite(folded).sum() == values.size
    np.testing.assert_array_equal(folding.undo(folded), values)
    assert folding.apply(np.ones((1,) * len(shape), bool), False).sum() == values.size


def test_car_parks_fold_by_day_not_by_week(shared):
    (cars,) = (v.astype(float) for k, v in loadmat(shared / "data/traffic/birmingham.mat").items() if k[0] != "_")
    cars[(cars == 0) | (np.random.default_rng(0).random((30, 77, 1)) < 0.4)] = np.nan
    assert Folding.of(cars.reshape(30, -1).T[:, :, None], SERIES, "auto").period == 18


@pytest.mark.parametrize("period", [96, 288, 1440])
def test_a_smooth_day_is_not_a_step_too_long_or_too_short(period):
    for seed in range(4):
        drift = lfilter([0.1], [1, -0.95], np.random.default_rng(seed).normal(size=7 * period))
        values = np.sin(2 * np.pi * np.arange(7 * period) / period) + drift
        assert Folding.of(values[:, None, None], SERIES, "auto").period == period
