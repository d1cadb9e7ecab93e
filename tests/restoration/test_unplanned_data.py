"""Each general mechanism, on data that the test generates from a seed."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from trpca_cli import recover, restore
from trpca_cli.algebra.flanks import Flanks
from trpca_cli.restoration.geometry import DEPTH_GROUPS, Geometry
from trpca_cli.restoration.monotone import _rising
from trpca_cli.restoration.quantities import fixed_in_the_cycle
from trpca_cli.restoration.validation import Splitter

PICTURE, FILM, SERIES = ["space", "space"], ["space", "space", "time"], ["time", "variable"]


@pytest.fixture
def rng(request):
    return np.random.default_rng(request.param)


# Hypothesis would draw other seeds in an editable install, from the constants in the source.
seeded = pytest.mark.parametrize("rng", [0, 1], indirect=True)


def field(rng, shape, width):
    values = gaussian_filter(rng.standard_normal(shape), width, mode="wrap")
    return values / values.std()


def rms(errors):
    return np.sqrt(np.mean(np.square(np.asarray(errors))))


def repaired(truth, gaps, roles, **keys):
    return restore(np.where(gaps, np.nan, truth), roles, threads=1, **keys)


@given(st.lists(st.booleans(), min_size=2, max_size=30), st.booleans())
def test_flanks_give_straight_lines(seen, wraps):
    seen = np.array([*seen, True])
    places = np.arange(len(seen))
    values, gaps = np.where(seen, places**2, np.nan), np.flatnonzero(~seen)
    expected = np.interp(gaps, places[seen], values[seen], period=len(seen) if wraps else None)
    np.testing.assert_allclose(Flanks.of(seen, gaps, 0, wraps).line(values), expected)


@pytest.mark.parametrize("shape", ["clouds", "frames", "one hole among specks"])
def test_a_weighted_fold_is_as_deep_as_the_gaps(shape):
    rng, geometry = np.random.default_rng(0), Geometry((0, 1, 2))
    gaps = {
        "clouds": field(rng, (64, 64, 24), 5) > 0.8,
        "frames": np.broadcast_to(np.isin(range(24), [5, 6, 15]), (64, 64, 24)),
        "one hole among specks": np.pad(np.ones((16, 16, 12), bool), [(24, 24), (24, 24), (6, 6)])
        | (rng.random((64, 64, 24)) < 0.1),
    }[shape]
    fold = Splitter(geometry).split(~gaps, gaps, rng)
    real = np.bincount(geometry.groups(~gaps, np.flatnonzero(gaps)), minlength=DEPTH_GROUPS) / gaps.sum()
    assert not (fold.held & gaps).any() and fold.held.sum() < 0.36 * np.sum(~gaps)
    np.testing.assert_allclose(np.bincount(fold.groups, fold.weights, DEPTH_GROUPS) / fold.held.sum(), real, atol=0.1)


@seeded
def test_the_stated_error_and_the_intervals_hold_under_heavy_cloud(rng):
    truth = field(rng, (64, 64, 8), (4, 4, 1)) + 0.1 * field(rng, (64, 64, 8), 0.7)
    gaps = field(rng, truth.shape, (5, 5, 0.5)) > 0
    result = repaired(truth, gaps, FILM, domain="all")
    assert 0.6 < result.errors["rmse"].item() / rms((result.data - truth)[gaps]) < 1.7
    assert 0.8 < np.mean(((result.lower <= truth) & (truth <= result.upper))[gaps]) < 0.98


@seeded
def test_values_that_are_missing_because_they_are_low_are_called_so(rng):
    truth = rng.normal(20, 2, (800, 1)) + rng.normal(0, 0.4, (800, 8))
    gaps = truth + rng.normal(0, 0.6, truth.shape) < 17.5
    result, chance = (
        repaired(truth, gaps, ["item", "variable"]),
        repaired(truth, rng.permutation(gaps.ravel()).reshape(gaps.shape), ["item", "variable"]),
    )
    assert np.mean((result.lower <= truth)[result.flags == 1]) > 0.8
    assert "fall on low values" in " ".join(result.notes) and "fall on" not in " ".join(chance.notes)


@seeded
def test_uneven_stamps_count_as_they_are(rng):
    times = np.cumsum(rng.exponential(size=400) ** 2 + 0.01)
    truth = pd.DataFrame(
        {"level": np.sin(times / 25), "flow": times / 9}, pd.Timestamp("2020") + pd.to_timedelta(times, "h").round("s")
    )
    given = truth.mask(np.pad(rng.random((398, 2)) < 0.15, [(1, 1), (0, 0)]))
    for name, errors in (restore(given, threads=1).data - truth).items():
        assert rms(errors) < 1.1 * rms((given.interpolate("time") - truth)[name]) + 1e-4 * truth[name].std()


@seeded
def test_a_longitude_that_spans_the_globe_wraps(rng):
    truth = field(rng, (30, 72), 5)
    gaps = np.broadcast_to(np.arange(72) >= 66, truth.shape)
    coords = {"lat": np.linspace(-70, 70, 30), "lon": np.arange(0.0, 360, 5)}
    result = restore(xr.DataArray(np.where(gaps, np.nan, truth), coords), domain="all", threads=1)
    lines = truth[:, [65]] + (truth[:, [0]] - truth[:, [65]]) * np.arange(1, 7) / 7
    assert rms((result.data.values - truth)[:, 66:]) < 1.1 * rms(lines - truth[:, 66:])


@seeded
def test_angles_on_a_grid_go_the_short_way(rng):
    truth = np.angle(np.exp(5j * field(rng, (64, 64), 8)))
    gaps = rng.random(truth.shape) < 0.3
    fills = repaired(truth, gaps, PICTURE).data
    assert np.abs(fills).max() <= np.pi + 1e-6 and rms(np.angle(np.exp(1j * (fills - truth)))[gaps]) < 0.1


@seeded
def test_a_band_of_codes_and_a_map_of_classes_get_only_their_codes(rng):
    codes = np.float32([10, 30, 80, 95])[field(rng, (4, 48, 48), (0, 6, 6)).argmax(axis=0)]
    truth = np.dstack([50 + 10 * field(rng, (48, 48, 4), 2), codes]).astype("f4")
    gaps = field(rng, (48, 48), 1) > 1.1
    for fills in (
        repaired(truth, gaps[..., None], [*PICTURE, "band"]).data[..., 4],
        repaired(codes, gaps, PICTURE).data,
    ):
        assert np.isin(fills, codes).all() and np.mean((fills == codes)[gaps]) > 0.75


@seeded
def test_ratings_stay_on_their_scale_and_use_both_kinds_of_level(rng):
    truth = np.rint(3.4 + rng.normal(0, 0.6, (150, 1)) + rng.normal(0, 0.6, 60) + rng.normal(0, 0.5, (150, 60))).clip(
        1, 5
    )
    gaps = rng.random(truth.shape) < 0.8
    fills = repaired(truth, gaps, ["item", "variable"]).data
    assert np.isin(fills, truth).all() and rms((fills - truth)[gaps]) < 0.75


@seeded
def test_counters_never_fall_and_percentages_stay_under_100(rng):
    truth = np.c_[np.cumsum(rng.exponential(size=(400, 2)) ** 3, axis=0), 100 * np.tanh(np.exp(field(rng, 400, 4)))]
    fills = repaired(truth, field(rng, truth.shape, (2, 0)) > 1, SERIES, domain="all").data
    assert (np.diff(fills[:, :2], axis=0) >= 0).all() and fills[:, 2].max() <= 100


@seeded
def test_filled_rain_keeps_its_total(rng):
    wetness = field(rng, (3000, 1), (1, 0)) + rng.normal(0, 0.8, (3000, 3))
    truth, gaps = 4 * wetness.clip(0) ** 2, rng.random((3000, 3)) < 0.15
    assert 0.75 < repaired(truth, gaps, SERIES).data[gaps].sum() / truth[gaps].sum() < 1.3


@seeded
def test_nothing_is_invented_for_a_dead_channel_or_before_a_series_begins(rng):
    truth = rng.normal(size=(200, 5)).cumsum(axis=0)
    gaps, unknown = rng.random(truth.shape) < 0.03, np.zeros(truth.shape, bool)
    gaps[80, 1], unknown[:80, 1], unknown[:, 3] = False, True, True
    result = repaired(truth, gaps | unknown, ["time", "item"])
    np.testing.assert_array_equal(np.isnan(result.data), unknown)
    assert " ".join(result.notes).count('domain="all"') == 2
    assert np.isfinite(repaired(truth, gaps | unknown, ["time", "item"], domain="all").data).all()
    assert np.isfinite(recover(truth, mask=~(gaps | unknown), roles=["time", "item"], threads=1).low_rank).all()


def test_observations_along_tracks_are_hidden_a_whole_track_at_a_time():
    rows, columns = np.indices((40, 400))
    seen, tracks = (rows + columns) % 10 < 3, (rows + columns) // 10
    held = Splitter(Geometry((0, 1))).split(seen, ~seen, np.random.default_rng(0)).held
    assert held.any() and np.array_equal(held, seen & np.isin(tracks, tracks[held]))


def test_a_place_that_the_clouds_never_left_does_not_make_them_a_cross():
    rng = np.random.default_rng(0)
    gaps = field(rng, (64, 64, 24), (4, 4, 0.5)) > -0.1
    gaps[:4, :4] = True
    assert Splitter(Geometry((0, 1, 2))).split(~gaps, gaps, rng).run > 5


@seeded
def test_a_counter_falls_only_where_it_was_reset(rng):
    truth = np.cumsum(rng.exponential(size=(300, 3)) ** 2, axis=0)
    truth[200:, 0] -= truth[200, 0]
    gaps = field(rng, truth.shape, (3, 0)) > 0.9
    gaps[199:201] = False
    steps = np.diff(repaired(truth, gaps, SERIES, domain="all").data, axis=0)
    assert np.argwhere(steps < -1e-9).tolist() == [[199, 0]]


@seeded
def test_short_cumulative_series_rise_too(rng):
    truth = np.cumsum(rng.exponential(size=(40, 10)), axis=1)
    fills = repaired(truth, rng.random(truth.shape) < 0.3, ["item", "time"], domain="all").data
    assert np.diff(fills).min() >= 0


@seeded
def test_a_minimum_stays_below_its_mean_and_maximum(rng):
    truth = np.sort(rng.normal(size=(300, 1)) + rng.normal(size=(300, 3)) * rng.random((300, 1)) ** 3, axis=1)
    fills = repaired(truth, rng.random(truth.shape) < 0.15, ["item", "variable"], domain="all").data
    assert np.diff(fills).min() >= 0


def test_a_track_crosses_the_date_line_inside_a_gap():
    truth = (np.linspace(170, 190, 200) + 180) % 360 - 180
    fills = repaired(truth, np.isin(range(200), range(95, 105)), ["time"]).data
    np.testing.assert_allclose(fills, truth, atol=0.05)


def test_a_class_with_a_distant_code_is_no_outlier():
    codes = np.repeat(np.random.default_rng(0).choice([30000, 65000, 65030, 70000], 20), 15)
    truth = np.c_[codes, np.sin(np.arange(300) / 9)]
    result = repaired(truth, np.broadcast_to(np.arange(300)[:, None] % 15 == 7, truth.shape), SERIES)
    assert np.array_equal(result.data[:, 0], codes) and not (result.flags == 3).any()


def test_the_intervals_of_ratings_cover_them():
    rng = np.random.default_rng(0)
    truth = np.rint(3 + rng.normal(size=(500, 1)) + 0.6 * rng.normal(size=(500, 6))).clip(1, 5)
    result = repaired(truth, gaps := rng.random(truth.shape) < 0.1, ["item", "variable"])
    assert np.mean(((result.lower <= truth) & (truth <= result.upper))[gaps]) > 0.85


def test_what_lies_under_the_floor_of_a_section_stays_empty():
    truth, floor = field(np.random.default_rng(0), (50, 60), 4), np.arange(60) > 15 + 2 * np.arange(50)[:, None]
    section = xr.DataArray(np.where(floor, np.nan, truth), {"cast": range(50), "depth": range(60)})
    assert np.array_equal(np.isnan(restore(section, threads=1).data), floor)


def test_the_error_of_gaps_at_night_is_that_of_the_night():
    rng, hours = np.random.default_rng(0), np.arange(24 * 60) % 24
    is_day = (hours > 7) & (hours < 20)
    truth = 20 * is_day + np.where(is_day, 3, 0.3) * rng.normal(size=len(hours))
    gaps = (hours < 5) & np.repeat(np.arange(60) % 7 == 3, 24)
    result = repaired(truth, gaps, ["time"])
    assert 0.6 < result.errors["rmse"].item() / rms((result.data - truth)[gaps]) < 1.7


@seeded
def test_a_log_normal_field_is_filled_nearly_as_well_as_by_its_logarithms_and_keeps_its_total(rng):
    logarithms = 1.2 * field(rng, (48, 48, 8), (3, 3, 1)) + 0.15 * rng.standard_normal((48, 48, 8))
    truth, gaps = np.exp(logarithms), rng.random(logarithms.shape) < 0.4
    filled, knowing = repaired(truth, gaps, FILM).data, np.exp(repaired(logarithms, gaps, FILM).data)
    assert rms((filled - truth)[gaps]) < 1.15 * rms((knowing - truth)[gaps])
    assert filled[gaps].sum() == pytest.approx(truth[gaps].sum(), rel=0.03)


def stations(rng, length=2000, count=6):
    weather = lfilter([1], [1, -0.99], rng.standard_normal((length, 1)), axis=0)
    return weather + 0.3 * rng.standard_normal((length, count))


def test_rows_of_land_are_not_taken_for_missing_lines():
    rng = np.random.default_rng(0)
    truth = field(rng, (48, 48, 8), (3, 3, 1))
    gaps = field(rng, truth.shape, (3, 3, 0)) > 0.8
    gaps[:20] = True
    (scores,) = (note for note in repaired(truth, gaps, FILM).notes if "Each model" in note)
    assert "smooth" in scores and "dips" not in scores


@seeded
def test_one_wide_cloud_is_not_validated_as_a_cross(rng):
    gaps = np.broadcast_to(
        (field(rng, (56, 56, 1), (3, 3, 0)) + np.linspace(-4, 4, 56)[:, None, None]) > 0.3, (56, 56, 8)
    )
    assert Splitter(Geometry((0, 1, 2))).split(~gaps, gaps, rng).run > 20


@seeded
def test_a_flank_beyond_the_range_of_correlation_does_not_make_a_gap_shallow(rng):
    """Neighbours in space are the more alike, but 20 steps away they tell less than the next frame does."""
    truth = field(rng, (96, 96, 24), (3, 3, 1))
    seen = np.ones(truth.shape, bool)
    seen[:, :, 3] = seen[28:68, 28:68, 12:21] = False
    geometry = Geometry.of(np.where(seen, truth, np.nan), (0, 1, 2))
    entries = np.ravel_multi_index(([48, 48], [48, 48], [3, 16]), truth.shape)
    in_a_lost_frame, in_the_block = geometry.depths(geometry.flanks(seen, entries), 2)
    assert in_the_block > 2 * in_a_lost_frame


@seeded
def test_hours_that_are_always_zero_stay_zero_and_dry_hours_of_rain_need_not(rng):
    hours = np.arange(96 * 30) % 96 / 4
    sun = np.sin(np.pi * (hours - 6) / 12).clip(0).round(3) * (2 + 0.4 * field(rng, hours.shape, 20))
    gaps = field(rng, hours.shape, 25) > 1
    assert not repaired(sun, gaps, ["time"]).data[(hours < 6) | (hours > 18)].any()
    rain = rng.random((12, 24, 1)) * (rng.random((12, 24, 1)) < 0.1)
    assert (rain == 0).all(axis=0).any() and np.isnan(fixed_in_the_cycle(rain)).all()


@seeded
def test_gaps_along_edges_are_said_to_be_harder_than_the_hidden_values(rng):
    rows, columns = np.indices((120, 120))
    is_near = (rows % 60 > 25) & (columns % 60 > 35)
    depth = np.where(is_near, 1000, 4000 + 3 * rows) + rng.normal(0, 5, rows.shape)
    shadows = np.roll(is_near, -4, axis=1) & ~is_near
    assert "much harder places" in " ".join(repaired(depth, shadows, PICTURE).notes)
    assert "much harder places" not in " ".join(repaired(depth, rng.random(depth.shape) < 0.1, PICTURE).notes)


@seeded
def test_an_outage_of_all_series_gets_wide_intervals(rng):
    truth = stations(rng)
    gaps = rng.random(truth.shape) < 0.1
    for series in range(6):
        gaps[300 * series + 20 : 300 * series + 100, series] = True
    gaps[1040:1100] = True
    result = repaired(truth, gaps, "time,item")
    widths = result.upper - result.lower
    assert widths[1060:1080].mean() > 4 * widths[40:80, 0].mean()


@seeded
def test_a_lone_spike_in_an_outage_is_listed_and_spoils_no_fill(rng):
    truth, gaps = stations(rng), np.zeros((2000, 6), bool)
    given = truth.copy()
    gaps[500:800, 0], gaps[650, 0], given[650, 0] = True, False, truth[650, 0] + 1.5 * np.ptp(truth)
    result = repaired(given, gaps, "time,item")
    assert result.flags[650, 0] == 3 and rms((result.data - truth)[gaps]) < 0.5


def test_real_zeros_are_not_called_a_gap_code_and_no_interval_reaches_below_them():
    rng = np.random.default_rng(0)
    pressure, rain = 1000 + stations(rng, 600, 1)[:, 0], rng.exponential(2, 600) * (rng.random(600) < 0.3)
    pressure[50::100], rain[7::13] = 0, np.nan
    result = restore(pd.DataFrame({"pressure": pressure, "rain": rain}), "time,variable", threads=1)
    assert len(result.suspects) >= 6 and "data.fill=0" not in " ".join(result.notes)
    assert result.lower["rain"].min() == 0 and result.upper["rain"][7::13].min() > 0


def test_a_counters_fill_that_wanders_gives_way_to_a_straight_line():
    counter = np.arange(100.0)[:, None]
    observed = np.where((counter > 40) & (counter < 60), np.nan, counter)
    wandering = counter + 8 * np.sin(counter) * np.isnan(observed)
    assert np.allclose(_rising(wandering, observed, 0, [1]), counter)


@seeded
def test_shares_still_sum_to_100_and_parts_to_their_total(rng):
    shares, parts = 100 * rng.dirichlet([4, 3, 2], 60), rng.lognormal(2, 0.6, (60, 2))
    truth, gaps = np.c_[shares, parts, parts.sum(axis=1)], np.zeros((60, 6), bool)
    gaps[:8, :3] = gaps[8:14, 1:3] = gaps[14:20, 4:] = True
    filled = repaired(truth, gaps, ["item", "variable"]).data
    np.testing.assert_allclose(filled[:, :3].sum(axis=1), 100, rtol=1e-4)
    np.testing.assert_allclose(filled[:, 3] + filled[:, 4], filled[:, 5], rtol=1e-4)


@seeded
def test_the_cumulative_claims_of_a_short_table_never_fall(rng):
    truth = np.cumsum(rng.lognormal(8, 0.2, (24, 1)) * rng.gamma(30, 1 / 30, (24, 10)) * 0.6 ** np.arange(10), axis=1)
    filled = repaired(truth, np.add.outer(range(24), range(10)) >= 24, ["item", "variable"]).data
    assert (np.diff(filled) >= 0).all()


@seeded
def test_the_clipped_peaks_of_one_periodic_series_are_rebuilt(rng):
    offsets = np.arange(2400)[:, None] - np.arange(100, 2400, 200)
    truth = np.exp(-0.5 * (offsets / 10) ** 2) @ rng.permutation(np.geomspace(100, 3500, 12))[:, None]
    truth += rng.normal(size=truth.shape)
    result = repaired(truth, gaps := truth > 2000, SERIES, period=200)
    assert rms((result.data - truth)[gaps]) < 0.2 * rms(truth[gaps] - 2000)


def test_an_order_between_unrelated_variables_is_not_kept():
    rng = np.random.default_rng(0)
    truth, gaps = np.c_[rng.lognormal(-2, 0.8, 400).clip(max=2), rng.normal(2.7, 0.05, 400)], np.zeros((400, 2), bool)
    truth[7, 0], truth[8, 0], gaps[5:60, 1] = 4.6, 2.9, True
    assert repaired(truth, gaps, ["item", "variable"]).data[7, 1] < 3


@seeded
def test_totals_that_rise_within_each_year_do_so_along_a_second_time_axis(rng):
    truth = np.cumsum(rng.lognormal(8, 0.2, (16, 1)) * rng.gamma(30, 1 / 30, (16, 16)) * 0.7 ** np.arange(16), axis=1)
    filled = repaired(truth, np.add.outer(range(16), range(16)) >= 16, ["time", "time"], domain="all").data
    assert (np.diff(filled) >= 0).all()


@seeded
def test_neither_a_fill_nor_its_interval_passes_a_turbines_rated_power(rng):
    wind = 9 + 3 * field(rng, (1500, 1), 6)
    truth = np.c_[wind, (wind.clip(0) ** 3 * rng.lognormal(0, 0.05, wind.shape)).clip(max=2000)]
    result = repaired(truth, field(rng, truth.shape, (3, 0)) > 1, SERIES)
    assert result.data[:, 1].max() == result.upper[:, 1].max() == 2000


def test_a_relation_that_only_the_complete_rows_keep_is_not_forced_on_the_others():
    truth, gaps = np.random.default_rng(0).normal(size=(400, 3)).cumsum(axis=0), np.zeros((400, 3), bool)
    truth[:, 1] = truth[:, 0] + np.pad(10 * np.sin(np.arange(150) / 150 * np.pi), (150, 100))
    gaps[150:300, 2] = gaps[225, 1] = True
    assert abs(repaired(truth, gaps, SERIES).data[225, 1] - truth[225, 1]) < 2


def test_the_exact_edge_of_a_drawing_is_not_blurred_by_steering():
    rows, columns = np.indices((96, 96))
    truth, gaps = np.sin(columns / 4 + rows / 7) + (columns > rows), np.random.default_rng(0).random((96, 96)) < 0.5
    assert rms((repaired(truth, gaps, PICTURE).data - truth)[gaps]) < 0.004
