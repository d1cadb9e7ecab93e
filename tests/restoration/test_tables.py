import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import trpca_cli
from trpca_cli.algebra.flanks import interpolated
from trpca_cli.api import recover
from trpca_cli.restoration.geometry import Geometry
from trpca_cli.restoration.stacking import Ensemble, Residuals
from trpca_cli.restoration.tables.autoregression import autoregress
from trpca_cli.restoration.tables.box_cox import box_cox_of
from trpca_cli.restoration.tables.completion import complete
from trpca_cli.restoration.tables.cycles import kriged_across_cycles
from trpca_cli.restoration.tables.regimes import fill_by_regimes
from trpca_cli.restoration.tables.table import Table
from trpca_cli.restoration.validation import Splitter
from trpca_cli.solvers.driver import Driver

SERIES = ["time", "variable"]


def station(seed=0, rows=400):
    """Sunlight, a flux that follows it, a slow soil temperature and plain noise; gaps are scattered and in runs."""
    rng = np.random.default_rng(seed)
    light = np.maximum(np.sin(np.arange(rows) * 2 * np.pi / 24), 0) * rng.uniform(200, 800, rows)
    soil = 12 + np.cumsum(np.convolve(rng.standard_normal(rows), np.hanning(30), "same")) / 200
    truth = np.c_[light, 2 - light / 40 + rng.standard_normal(rows), soil, rng.standard_normal(rows) / 100]
    observed = np.where(rng.random(truth.shape) < 0.06, np.nan, truth)
    for start, column in zip(rng.integers(rows, size=8), np.arange(8) % 4, strict=True):
        observed[start : start + 10, column] = np.nan
    return truth, observed


def gap_errors(filled, truth, observed):
    return np.sqrt(np.nanmean(np.where(np.isnan(observed), filled - truth, np.nan) ** 2, axis=0))


def auto(observed, roles=SERIES, **keys):
    return recover(observed, "auto", roles=roles, threads=1, **keys)


@pytest.fixture(scope="module")
def clean():
    return auto(station()[1])


def test_no_variable_loses_to_straight_lines_and_related_ones_win(clean):
    truth, observed = station()
    ratios = gap_errors(clean.low_rank, truth, observed) / gap_errors(interpolated(observed, 0), truth, observed)
    assert (ratios < [0.5, 0.6, 1, 1]).all()
    assert clean.low_rank[:, 0].min() == 0
    assert clean.doubts is None
    np.testing.assert_array_equal(clean.low_rank[~np.isnan(observed)], observed[~np.isnan(observed)])


@pytest.mark.parametrize(("column", "wild"), [(0, -9999), (1, 1e30), (2, 25), (3, -1e300)])
def test_a_wild_cell_is_doubted_and_kept_and_hardly_harms_the_gaps(clean, column, wild):
    truth, observed = station()
    row = np.flatnonzero(np.diff(np.isnan(observed[:, column]).astype(int)) > 0)[5]
    observed[row, column] = wild
    result = auto(observed)
    assert np.argwhere(result.doubts).tolist() == [[row, column]]
    assert result.low_rank[row, column] == wild
    assert result.doubts[row, column] == pytest.approx(wild - truth[row, column], rel=0.05)
    assert (gap_errors(result.low_rank, truth, observed) < 1.2 * gap_errors(clean.low_rank, truth, observed)).all()


def test_a_wild_cell_is_replaced_on_request():
    truth, _ = station(rows=150)
    observed = truth.copy()
    observed[70, 2] = -9999
    result = auto(observed, outliers=True)
    assert np.argwhere(result.low_rank != observed).tolist() == [[70, 2]]
    assert result.low_rank[70, 2] == pytest.approx(truth[70, 2], abs=0.05)
    np.testing.assert_allclose(result.low_rank + result.sparse, observed, rtol=1e-5)


@pytest.mark.parametrize("roles", [["item", "variable"], None])
def test_counts_are_filled_on_the_log_scale(roles):
    rng = np.random.default_rng(0)
    levels = rng.normal(5, 1.7, (200, 1)) + 0.4 * rng.standard_normal((200, 2)) @ rng.standard_normal((2, 20))
    truth = rng.poisson(np.exp(levels + 0.25 * rng.standard_normal(levels.shape))).astype(float)
    gaps = rng.random(truth.shape) < 0.1
    result = auto(np.where(gaps, np.nan, truth), roles)
    assert np.sqrt(np.mean((np.log1p(result.low_rank) - np.log1p(truth))[gaps] ** 2)) < 0.38
    assert result.doubts is None


def test_missing_days_are_filled_as_well_for_variables_as_for_items():
    rng = np.random.default_rng(0)
    days = np.einsum(
        "sr,dr,hr->sdh", rng.uniform(1, 30, (8, 2)), rng.uniform(1, 4, (20, 2)), rng.uniform(0, 9, (12, 2))
    )
    counts = rng.poisson(days).astype(float)
    gaps = np.broadcast_to(rng.random((8, 20, 1)) < 0.3, days.shape)
    observed = np.where(gaps, np.nan, counts)
    items = auto(observed, ["item", "time", "time"]).low_rank
    variables = auto(observed.transpose(1, 2, 0), ["time", "time", "variable"]).low_rank.transpose(2, 0, 1)
    noise = np.std((counts - days)[gaps])
    assert np.std((items - counts)[gaps]) < 1.6 * noise
    assert np.std((variables - counts)[gaps]) < 1.6 * noise


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    st.sampled_from([SERIES, ["variable", "time"], ["item", "variable"], ["item", "time"], ["time", *SERIES]]),
    st.lists(st.integers(1, 9), min_size=3, max_size=3),
    st.integers(0, 999),
)
def test_any_small_table_is_filled_and_keeps_its_observations(roles, shape, seed):
    rng, shape = np.random.default_rng(seed), shape[: len(roles)]
    observed = np.round(rng.standard_normal(shape) ** 3, rng.integers(3))
    seen = rng.random(shape) < rng.uniform(0.2, 1.1)
    seen.flat[0] = True
    result = auto(np.where(seen, observed, np.nan), roles, outliers="flag")
    others = tuple(axis for axis, role in enumerate(roles) if role != "variable")
    np.testing.assert_array_equal(np.isfinite(result.low_rank), np.broadcast_to(seen.any(others, keepdims=True), shape))
    np.testing.assert_array_equal(result.low_rank[seen], observed[seen])


@pytest.mark.parametrize(
    ("fill", "limit"), [(lambda table, *rest: autoregress(table, 1, *rest)[0], 0.15), (fill_by_regimes, 0.35)]
)
def test_autoregression_nears_the_posterior_mean_under_the_true_process(fill, limit):
    rng, rows = np.random.default_rng(0), 600
    step, noise = np.array([[0.9, 0.0], [0.5, 0.3]]), np.array([[0.3, 0.0], [0.2, 0.1]])
    whitening = np.kron(np.eye(rows), np.linalg.inv(noise)) @ (np.eye(2 * rows) - np.kron(np.eye(rows, k=-1), step))
    values, gaps = np.linalg.solve(whitening, rng.standard_normal(2 * rows)), rng.random(2 * rows) < 0.3
    exact = np.linalg.lstsq(whitening[:, gaps], -whitening[:, ~gaps] @ values[~gaps])[0]
    filled = fill(np.where(gaps, np.nan, values).reshape(rows, 2), Driver(), rng)
    assert np.std(filled.ravel()[gaps] - exact) < limit * np.std(values[gaps] - exact)


def test_regimes_follow_a_relation_that_changes_with_the_level():
    rng = np.random.default_rng(0)
    level = lfilter([0.3], [1, -0.95], rng.standard_normal(3000))
    truth = np.c_[level, np.abs(level) + 0.05 * rng.standard_normal(3000)]
    gaps = np.c_[np.zeros(3000, bool), np.arange(3000) % 100 > 84]
    observed = np.where(gaps, np.nan, truth)
    # A linear model misses by 0.4.
    assert np.std((fill_by_regimes(observed, Driver(), rng) - truth)[gaps]) < 0.25


def _sensors(rng):
    """One process, its readings by four noisy sensors, and gaps in the first one's."""
    level = lfilter([0.3], [1, -0.95], rng.standard_normal(3000))[:, None]
    gaps = np.zeros((3000, 4), bool)
    gaps[:, 0] = np.arange(3000) % 100 > 59
    return level + 0.1 * rng.standard_normal(gaps.shape), gaps


def test_regimes_carry_a_sensors_drift_into_its_gaps():
    rng = np.random.default_rng(0)
    truth, gaps = _sensors(rng)
    truth[:, 0] += 0.2 * np.sin(np.arange(3000) / 100)
    errors = (fill_by_regimes(np.where(gaps, np.nan, truth), Driver(), rng) - truth)[gaps]
    # The sensors' noise alone leaves 0.115.
    assert np.std(errors) < 0.128


def test_regimes_keep_a_spike_out_of_the_other_sensors_gaps():
    rng = np.random.default_rng(0)
    truth, gaps = _sensors(rng)
    observed, spiked = np.where(gaps, np.nan, truth), np.arange(80, 3000, 300)
    observed[spiked, 1] += 2
    filled = fill_by_regimes(observed, Driver(), rng)
    # The mean of the others is 0.67 too high.
    assert np.mean((filled - truth)[spiked, 0]) < 0.2
    np.testing.assert_array_equal(filled[~gaps], observed[~gaps])


@pytest.mark.parametrize("columns", [1, 3])
def test_regimes_fill_constant_columns(columns):
    observed = np.ones((400, columns))
    observed[50:90, 0] = observed[:5] = observed[-5:] = np.nan
    np.testing.assert_allclose(fill_by_regimes(observed, Driver(), np.random.default_rng(0)), 1, atol=1e-3)


@pytest.mark.parametrize(("deep_weight", "is_fitted"), [(0.2, False), (1.0, True)])
def test_a_model_of_negligible_mean_weight_is_fitted_only_if_it_leads_in_some_gap(deep_weight, is_fitted):
    values = np.arange(4000.0)[:, None]
    values[1:3900:2] = values[3950:3990] = np.nan
    weights = [[[1, 0]]] * 4 + [[[1 - deep_weight, deep_weight]]] * 8
    table = Table(values, 1, 1, np.dtype(float), np.random.default_rng(0))
    filled = complete(table, np.isnan(values), Ensemble(["linear", "median"], weights), Driver())[0]
    assert np.allclose(filled[:, 0], np.arange(4000)) != is_fitted


def test_a_lost_cycle_gets_what_similar_series_share_and_its_own_lasting_departure():
    rng = np.random.default_rng(0)
    own = lfilter([0.2], [1, -0.98], rng.standard_normal((120, 1, 6)), axis=0)
    truth = rng.standard_normal((120, 8, 1)) * rng.uniform(1, 2, 6) + own + 0.1 * rng.standard_normal((120, 8, 6))
    seen = np.ones(truth.shape, bool)
    seen[3::5, :, 0] = seen[0, 0, 1] = False
    guess = np.where(seen, truth, 0)
    kriged = kriged_across_cycles(guess, seen)
    assert np.std((kriged - truth)[3::5, :, 0]) < 0.35
    np.testing.assert_allclose(kriged[..., 1:], guess[..., 1:])


@pytest.mark.parametrize("model", ["autoregression-regimes", "regression-cycles"])
def test_a_slab_of_a_larger_table_is_filled_by_the_models_of_the_whole(model):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((40, 10, 1)) + 0.05 * rng.standard_normal((40, 10, 6))
    gaps = rng.random(truth.shape) < 0.05
    slab = table_of(np.where(gaps, np.nan, truth), ordered=2)
    filled, _ = complete(slab, np.isnan(slab.rows), Ensemble.single(model), Driver())
    assert np.std((filled.reshape(truth.shape) - truth)[gaps]) < 0.2


@pytest.mark.parametrize("shape", [(2, 2, 2), (6, 4, 3), (30, 3, 2)])
def test_cycles_with_constant_and_empty_series_are_filled(shape):
    observed = np.ones(shape)
    observed[0, :, 0] = observed[..., 1] = np.nan
    np.testing.assert_allclose(auto(observed, ["time", "time", "item"]).low_rank, 1, atol=1e-3)


def table_of(values, ordered=1):
    return Table(values, ordered, values.shape[-1], np.dtype(np.float32), np.random.default_rng(0))


@pytest.mark.parametrize("power", [0.5, 0])
def test_a_warp_is_undone_on_either_side_of_its_floor(power):
    values = np.random.default_rng(0).lognormal(size=(50, 3))
    warp = box_cox_of(table_of(values), power)
    np.testing.assert_allclose(warp.inverse(warp.forward(values - 1)), values - 1, atol=1e-9)


def test_hidden_observations_come_in_runs_where_the_gaps_do():
    values = np.ones((1000, 2))
    values[100:130, 0] = values[::50, 1] = np.nan
    hidden = Splitter(Geometry((0,)), {1: 0}).split(~np.isnan(values), np.isnan(values), np.random.default_rng(0)).held
    lengths = hidden.sum(axis=0) / (np.diff(hidden.astype(int), axis=0) > 0).sum(axis=0)
    assert lengths[0] > 20
    assert lengths[1] < 2


def test_each_variable_gets_the_model_that_suits_it():
    variables = np.arange(600) % 2
    errors = np.random.default_rng(0).standard_normal((600, 2)) * np.where(variables[:, None], [1e3, 3e4], [30, 1])
    np.testing.assert_allclose(
        Residuals(errors, 0 * variables, variables, 1).stacked(1, 2)[0], [[0, 1], [1, 0]], atol=0.01
    )


def test_steps_resets_and_rare_events_are_not_doubted_but_a_repeated_code_is():
    rng, rows = np.random.default_rng(0), np.arange(300)
    table = np.c_[rows % 24, rows > 150, rows == 7, rng.lognormal(size=300), np.sin(rows / 9)]
    assert auto(table).doubts is None
    table[40:100, 4] = -9999
    np.testing.assert_array_equal(auto(table).doubts != 0, table == -9999)


def test_only_variables_whose_steps_grow_with_their_level_are_warped():
    walk = np.random.default_rng(0).standard_normal(500).cumsum()
    assert box_cox_of(table_of(np.c_[np.exp(walk / 4), walk]), 0).bent.tolist() == [True, False]


def test_many_short_series_are_filled_from_each_other():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((400, 2)) @ rng.standard_normal((2, 10)) + 0.1 * rng.standard_normal((400, 10))
    gaps = rng.random(truth.shape) < 0.1
    assert np.std((auto(np.where(gaps, np.nan, truth), ["item", "time"]).low_rank - truth)[gaps]) < 0.16


def long_series(rng, length, count):
    walks = lfilter([1], [1, -0.97], rng.normal(size=(length, 3)), axis=0) @ rng.normal(size=(3, count))
    return walks + rng.normal(0, 0.3, walks.shape)


def test_a_sample_of_a_large_table_does_as_well_as_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    truth = long_series(rng, 9000, 6)
    gaps = rng.random(truth.shape) < 0.05
    gaps[5000:5100, 2] = True
    observed, errors = np.where(gaps, np.nan, truth), []
    for large in (10**9, 12_000):
        for module in ("tables.table", "assessment"):
            monkeypatch.setattr(f"trpca_cli.restoration.{module}.LARGE_TABLE", large)
        monkeypatch.setattr("trpca_cli.restoration.tables.sampling._SAMPLE_CELLS", 12_000)
        result = trpca_cli.restore(observed, ["time", "item"], period=None, threads=1)
        errors.append(np.sqrt(np.mean((result.data - truth)[gaps] ** 2)))
        assert 0.75 < result.errors["rmse"].item() / errors[-1] < 1.33
    assert errors[1] != errors[0] and errors[1] < 1.05 * errors[0]


@pytest.mark.parametrize("axis", [0, 2])
def test_a_thin_array_is_filled_as_the_series_that_it_holds(axis):
    rng = np.random.default_rng(0)
    truth = np.moveaxis(long_series(rng, 1200, 9).reshape(-1, 3, 3), 0, axis)
    gaps = rng.random(truth.shape) < 0.2
    result = trpca_cli.recover(np.where(gaps, np.nan, truth), threads=1)
    # The noise alone is 0.3, and a straight line misses by about 1.3.
    assert np.sqrt(np.mean((result.low_rank - truth)[gaps] ** 2)) < 0.5
    assert "regression" in result.solver_parameters["model"]
