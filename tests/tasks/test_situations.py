"""Default restores of data from other fields, against a truth that they do not see."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter

from trpca_cli import recover
from trpca_cli.tasks import slice_previews

RESTORE = "mode=restore data=file"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("codes", [(10, 20, 50, 80), (1, 2, 3, 4), (0, 255)])
def test_a_map_of_classes_is_filled_with_its_classes(run, rng, codes):
    truth = np.take(codes, gaussian_filter(rng.normal(size=(len(codes), 48, 48)), (0, 4, 4)).argmax(axis=0))
    gaps = gaussian_filter(rng.normal(size=truth.shape), 1.5) > 0.22
    np.save("map.npy", np.where(gaps, np.nan, truth))
    restored = run(f"{RESTORE} data.path=map.npy data.roles=[space,space]").array("restored")
    assert set(np.unique(restored)) == set(codes) and np.mean((restored == truth)[gaps]) > 0.8


def test_rounded_heights_and_a_picture_on_black_are_no_classes(rng):
    field = gaussian_filter(rng.normal(size=(32, 32)), 4)
    for values in (np.rint(field / field.std()), np.rint(field * 3000).clip(np.quantile(field * 3000, 0.8) // 1)):
        result = recover(np.where(rng.random(field.shape) < 0.1, np.nan, values), "auto", roles=["space", "space"])
        assert not any("classes" in note for note in result.notes)


def test_a_wind_from_the_north_is_not_filled_with_one_from_the_south(run, rng):
    hours = np.arange(200)
    truth = (40 * np.sin(hours / 3.3) * np.cos(hours / 17) + rng.normal(size=200) * 3) % 360
    sunlight = (350 * np.sin(hours / 5)).clip(0)
    gaps = rng.random(200) < 0.2
    table = pd.DataFrame({"wind_dir": truth, "SW_DIR": sunlight}, pd.date_range("2020", periods=200, freq="h"))
    table.mask(np.c_[gaps, np.roll(gaps, 3)]).rename_axis("time").to_csv("wind.csv")
    done = run(f"{RESTORE} data.path=wind.csv data.period=null")
    restored = pd.read_csv(done.folder / "restored.csv")
    assert np.abs((restored["wind_dir"] - truth + 180) % 360 - 180).max() < 30
    assert restored["wind_dir"].between(0, 360).all() and np.allclose(restored["wind_dir"][~gaps], truth[~gaps])
    assert np.abs(restored["SW_DIR"] - sunlight).max() < 100
    assert pd.read_csv(done.folder / "errors.csv")["rmse"][0] < 15


def test_intervals_widen_in_a_gap_longer_than_any_that_can_be_rehearsed(run):
    covered = []
    for rng in map(np.random.default_rng, range(6)):
        truth = np.cumsum(rng.normal(size=(240, 3)), axis=0)
        gaps = rng.random(truth.shape) < [0.03, 0.03, 0]
        gaps[:150, 2] = True
        np.save("prices.npy", np.where(gaps, np.nan, truth))
        done = run(f"{RESTORE} data.path=prices.npy data.roles=[time,variable] data.period=null data.domain=all")
        covered.append(np.mean((np.abs(done.array("restored") - truth) <= done.array("uncertainty"))[:150, 2]))
        assert "twice as far" in done.out and len(pd.read_csv(done.folder / "errors.csv")) == 3
    assert np.mean(covered) > 0.7


def test_a_repeated_suspect_is_named_as_a_possible_mark(run, rng):
    values = np.sin(np.arange(150)[:, None] / [9, 13]) + 0.05 * rng.normal(size=(150, 2))
    values[60:70, 0], values[::17] = -9999, np.nan
    np.save("logger.npy", values)
    said = " ".join(run(f"{RESTORE} data.path=logger.npy data.roles=[time,variable] data.period=null").out.split())
    assert "add data.fill=-9999" in said and "whole slices" not in said and "solver.denoise" not in said


def test_a_fill_value_without_its_underscore_marks_gaps(run, smooth):
    gaps = np.random.default_rng(0).random(smooth.shape) < 0.1
    xr.Dataset({"t": (("a", "b", "c"), np.where(gaps, -999, smooth), {"FillValue": -999.0})}).to_netcdf("t.nc")
    assert np.array_equal(run(f"{RESTORE} data.path=t.nc solver=tnn").array("flags") == 1, gaps)


def test_a_solver_that_replaces_most_values_is_called_out(run, rng):
    np.save("noise.npy", rng.normal(size=(20, 20)))
    assert "rarely all damage" in run(f"{RESTORE} data.path=noise.npy solver=pcp").out


def test_one_corrupted_sample(run, smooth):
    assert run("data=file data.path=smooth.npy solver=median noise=samples noise.fraction=0.05").code == 0


def test_a_vessel_in_a_series_of_volumes_is_kept(run, rng):
    anatomy = 800 + 900 * gaussian_filter(rng.normal(size=(14, 14, 6)), 2)
    anatomy[7, 7, 3] = 1900
    np.save("bold.npy", series := anatomy[..., None] * rng.normal(1, 0.01, (14, 14, 6, 10)))
    done = run(f"{RESTORE} data.path=bold.npy data.roles=[space,space,space,time]")
    assert np.array_equal(done.array("restored"), series) and done.array("flags")[7, 7, 3].all()


@pytest.mark.parametrize("months", [1, 8])
def test_a_chimney_on_a_map_is_kept_but_a_code_is_not(run, rng, months):
    emissions = np.exp(4 * gaussian_filter(rng.normal(size=(24, 24)), 2)) * rng.normal(1, 0.03, (months, 24, 24))
    emissions[:, 9, 12] *= 60
    emissions[0, 3, 3] = -9999
    xr.Dataset({"nox": (("time", "lat", "lon"), emissions)}).to_netcdf("nox.nc")
    flags = run(f"{RESTORE} data.path=nox.nc").array("flags")
    assert np.argwhere(flags == 2).tolist() == [[0, 3, 3]] and (flags[:, 9, 12] == 3).all()


def test_one_bright_volume_does_not_darken_the_pictures_of_the_others(run, smooth, monkeypatch):
    drawn, draw = [], slice_previews._levels
    monkeypatch.setattr(slice_previews, "_levels", lambda *given: drawn.append(given[2]) or draw(*given))
    np.save("dwi.npy", smooth[..., None] * [8, 1, 1, 1, 1])
    assert run("data=file data.path=dwi.npy data.roles=[space,space,space,item] solver=tnn solver.max_iter=2").code == 0
    assert drawn and max(drawn) <= smooth.max()
