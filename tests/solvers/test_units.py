import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli.api import recover
from trpca_cli.roles import Role
from trpca_cli.solvers.units import with_evident_variables

SERIES = ["time", "variable"]


def weather(seed=0, rows=120):
    """Five related series in five units, and the same with gaps."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(rows)[:, None] * [0.11, 0.29] + rng.uniform(0, 6, 2))
    signal = waves @ rng.standard_normal((2, 5)) + 0.03 * rng.standard_normal((rows, 5))
    truth = signal * [3, 2, 0.01, 400, 1] + [-1, 1013, 7, 0, 50]
    return truth, np.where(rng.random(truth.shape) < 0.1, np.nan, truth)


def gap_errors(result, truth, observed):
    return np.sqrt(np.nanmean(np.where(np.isnan(observed), result.low_rank - truth, np.nan) ** 2, axis=0))


@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(0, 4), st.floats(-6, 6), st.floats(-1e4, 1e4))
@pytest.mark.parametrize("solver", ["auto", "gp", "trpca", "lowrank"])
def test_rescaling_and_shifting_a_variable_does_only_that(solver, column, exponent, shift):
    _, observed = weather(column)
    factors, shifts = np.ones(5), np.zeros(5)
    factors[column], shifts[column] = 10**exponent, shift * 10**exponent
    plain, moved = (recover(each, solver, roles=SERIES, threads=1) for each in (observed, observed * factors + shifts))
    differences = np.abs((moved.low_rank - shifts) / factors - plain.low_rank)
    assert (differences < 1e-3 * np.nanstd(observed, axis=0)).all()


def test_a_bare_array_in_several_units_does_as_well_as_a_declared_table():
    truth, observed = weather()
    bare, declared = (recover(observed, "auto", roles=roles, threads=1) for roles in (None, SERIES))
    assert (gap_errors(bare, truth, observed) < 1.3 * gap_errors(declared, truth, observed)).all()
    assert (gap_errors(bare, truth, observed) < 0.15 * truth.std(axis=0)).all()


def test_pictures_and_low_rank_matrices_hold_no_variables():
    rng = np.random.default_rng(0)
    picture = 200.0 * (np.arange(64) > 30) + rng.standard_normal((64, 64))
    colours = rng.standard_normal((30, 30, 3)) + 100 * np.arange(3)
    for array in picture, colours, rng.standard_normal((80, 2)) @ rng.standard_normal((2, 70)):
        assert Role.VARIABLE not in with_evident_variables(np.atleast_3d(array), (None,) * 3)


@pytest.mark.parametrize("solver", ["auto", "gp", "patches"])
def test_a_large_offset_changes_nothing_and_observations_come_back_exactly(solver):
    x, y, z = np.ogrid[:24, :24, :6]
    truth = np.sin(x / 5 + z / 4) * np.cos(y / 7) + 0.01 * np.random.default_rng(1).standard_normal((24, 24, 6))
    seen = np.random.default_rng(0).random(truth.shape) < 0.7
    plain, raised = (recover(truth + offset, solver, seen, threads=1).low_rank for offset in (0, 1e8))
    assert np.std((raised - 1e8 - truth)[~seen]) < 1.2 * np.std((plain - truth)[~seen]) < 0.03
    assert solver == "auto" or np.abs(raised - 1e8 - plain).max() < 1e-3
    np.testing.assert_array_equal(raised[seen], (truth + 1e8)[seen])
    np.testing.assert_array_equal(plain[seen], truth[seen])


@pytest.mark.parametrize("solver", ["auto", "gp", "tnn"])
def test_an_empty_variable_stays_empty_and_a_constant_one_constant(solver):
    _, observed = weather()
    observed[:, 0], observed[:, 1] = np.nan, np.where(np.isnan(observed[:, 1]), np.nan, 0.1)
    result = recover(observed, solver, roles=SERIES, threads=1)
    assert np.isnan(result.low_rank[:, 0]).all()
    assert result.unrecovered.all(axis=0).tolist() == [True, False, False, False, False]
    assert (result.low_rank[np.isnan(observed[:, 1]), 1] == 0.1).all()


@pytest.mark.parametrize("roles", [None, ["space", "space", "variable"]])
def test_values_that_are_never_negative_are_filled_so(roles):
    rng = np.random.default_rng(0)
    counts = rng.exponential(1, (20, 20, 4)) ** 4
    counts[..., 3] -= 5 * bool(roles)
    seen = rng.random(counts.shape) < 0.6
    filled = recover(counts, "gp", seen, roles=roles, threads=1).low_rank
    assert filled[..., :3].min() >= 0
    assert (filled[..., 3][~seen[..., 3]].min() < 0) == bool(roles)
