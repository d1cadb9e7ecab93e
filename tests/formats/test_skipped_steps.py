"""A file whose times skip steps is restored as if it had an empty slice for each."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray

DAYS = np.r_[0:20, 40:60]
DATES = pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D")
RESTORE = "mode=restore data=file solver=gp"


def ramp(side):
    """The truth, and a copy that lacks the two days beside the break."""
    rows, columns = np.ogrid[:side, :side]
    truth = (DAYS[:, None, None] + np.sin(rows / 5) + np.cos(columns / 7)).astype(np.float32)
    return truth, np.where(np.isin(DAYS, (19, 40))[:, None, None], np.nan, truth)


@pytest.mark.parametrize("times, way", [(DATES, 1), (DAYS / 2, 1), (DATES, -1)], ids=["dates", "numbers", "backwards"])
@pytest.mark.parametrize("keys", ["", "data.axes=[1,2,0]"])
def test_fills_beside_a_break_follow_their_own_side(run, times, way, keys):
    truth, holed = (array[::way] for array in ramp(8))
    xarray.Dataset({"v": (("time", "lat", "lon"), holed)}, {"time": times[::way]}).to_netcdf("a.nc")
    done = run(f"{RESTORE} data.path=a.nc {keys}")
    assert "skips steps (20)" in done.row["notes"] and done.array("flags").shape == truth.shape
    np.testing.assert_allclose(xarray.load_dataarray(done.folder / "restored.nc"), truth, atol=2)


def test_tiles_know_the_break_too(run, monkeypatch):
    monkeypatch.setattr("trpca_cli.config.job._LIBRARIES", 0)
    monkeypatch.setattr("trpca_cli.config.job._DRAWING", 0)
    truth, holed = ramp(34)
    xarray.Dataset({"v": (("time", "lat", "lon"), holed)}, {"time": DATES}).to_netcdf("a.nc")
    done = run(f"{RESTORE} data.path=a.nc memory=2MB")
    assert done.row["tiles"] > 1
    np.testing.assert_allclose(xarray.load_dataarray(done.folder / "restored.nc"), truth, atol=2)


def test_the_dates_of_scenes_count(run, tmp_path):
    (tmp_path / "scenes").mkdir()
    truth, holed = ramp(8)
    profile = {"count": 1, "dtype": "float32", "transform": rasterio.Affine(9, 0, 5, 0, -9, 5)}
    for date, scene in zip(DATES, holed, strict=True):
        with rasterio.open(f"scenes/{date:%Y%m%d}.tif", "w", "GTiff", 8, 8, **profile) as file:
            file.write(scene, 1)
    with rasterio.open(run(f"{RESTORE} data.path=scenes").folder / "restored/20200120.tif") as file:
        np.testing.assert_allclose(file.read(1), truth[19], atol=2)
