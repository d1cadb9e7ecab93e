"""A mask or a reference that is saved in another order than the data. The grid is square, so no shape gives it away."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

FIELD = xarray.DataArray(
    np.random.default_rng(0).random((6, 6, 6)),
    {"time": pd.date_range("2020", periods=6), "lat": 40 + np.arange(6) / 10, "lon": np.arange(6) / 10},
    name="sst",
)


@pytest.fixture
def aligned(tmp_path):
    FIELD.to_netcdf(tmp_path / "data.nc")

    def read(companion, region=()):
        if isinstance(companion, xarray.DataArray):
            companion.to_netcdf(companion := tmp_path / "other.nc")
        return open_source(tmp_path / "data.nc").aligned(open_source(companion, key="data.mask")).read(region)

    return read


@pytest.mark.parametrize(
    "other",
    [
        FIELD,
        FIELD[:, ::-1],
        FIELD[::-1].transpose("lon", "time", "lat"),
        FIELD.roll(lon=2, roll_coords=True).assign_coords(lat=FIELD.lat.astype("f4")),
        FIELD[:, ::-1].rename(lat="latitude", lon="longitude").transpose("time", "longitude", "latitude"),
        FIELD.reindex(lon=np.arange(-2, 9) / 10),
        FIELD.assign_coords(time=pd.date_range("1999", periods=6)),
        FIELD.drop_vars(["lat", "lon"]).transpose("lon", "lat", "time"),
    ],
)
def test_a_companion_is_read_on_the_grid_of_the_data(aligned, other):
    crop = (slice(1, 5), slice(0, 6, 2), slice(3, 6))
    np.testing.assert_array_equal(aligned(other, crop), FIELD[crop])


def test_a_map_with_north_up_lies_on_rising_latitudes(aligned, tmp_path):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, -0.05, 0, -0.1, 40.55)}
    with rasterio.open(tmp_path / "map.tif", "w", "GTiff", 6, 6, 1, dtype="float64", **place) as file:
        file.write(FIELD.values[0, ::-1], 1)
    np.testing.assert_array_equal(aligned(tmp_path / "map.tif")[..., 0], FIELD[0])


def test_another_grid_is_refused(aligned):
    with pytest.raises(InputError, match=r"other.nc: its lon puts it on another grid"):
        aligned(FIELD.assign_coords(lon=FIELD.lon + 180))


def test_a_restore_fills_what_a_mask_from_north_to_south_names(run, tmp_path):
    field = (FIELD.lat + FIELD.lon + FIELD.time.dt.day).transpose(*FIELD.dims).rename("sst")
    is_seen = FIELD > 0.1
    field.where(is_seen, 0).to_netcdf(tmp_path / "data.nc")
    is_seen[:, ::-1].to_netcdf(tmp_path / "mask.nc")
    result = run("mode=restore data=file data.path=data.nc data.mask=mask.nc")
    np.testing.assert_allclose(xarray.load_dataarray(result.folder / "restored.nc"), field, atol=0.5)
