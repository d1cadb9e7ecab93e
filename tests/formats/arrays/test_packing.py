"""Packed integers whose fills lie beyond their packing."""

import h5py
import numpy as np
import pytest
import xarray

from trpca_cli.formats import open_source
from trpca_cli.formats.regions import whole

NAMES = ["a.nc", "classic.nc", "v2.zarr", "v3.zarr", "a.h5"]
STORED = np.random.default_rng(0).integers(-30000, 30000, (4, 5, 6), dtype=np.int16)
STORED[0, 0, :2] = -9999


def save(path, stored, **attrs):
    attrs = {"scale_factor": 0.001, "add_offset": 280.0, "actual_range": np.array([250.0, 310.0]), **attrs}
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("v", data=stored).attrs.update(attrs | {"_FillValue": np.int16(-9999)})
        return path
    dataset = xarray.Dataset({"v": (("time", "y", "x"), stored, attrs | {"_FillValue": -9999})})
    if path.suffix == ".zarr":
        dataset.to_zarr(path, zarr_format=int(path.name[1]), consolidated=path.name == "v2.zarr")
    else:
        dataset.to_netcdf(path, format="NETCDF3_CLASSIC" if path.stem == "classic" else "NETCDF4")
    return path


def read(path):
    options = {"engine": "netcdf4"}
    if path.suffix == ".zarr":
        options = {"engine": "zarr", "consolidated": (path / ".zmetadata").exists()}
    with xarray.open_dataset(path, **options) as dataset:
        return dataset["v"].load()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fill", [340.0, 200.0])
def test_the_packing_is_widened_and_the_actual_range_follows(tmp_path, name, fill):
    source, values = open_source(path := save(tmp_path / name, STORED)), read(path).values
    values[0, 0, 0] = fill
    assert source.storable(values, whole(values.shape)) is values
    restored = read(source.write(values, (), tmp_path / "out"))
    assert restored.encoding["dtype"] == np.int16 and restored.encoding["scale_factor"] < 0.003
    np.testing.assert_allclose(restored, values, rtol=0, atol=0.501 * restored.encoding["scale_factor"])
    np.testing.assert_allclose(restored.actual_range, [restored.min(), restored.max()], rtol=1e-12)
    assert source.writing_notes


def test_a_shift_by_whole_steps_keeps_every_observation(tmp_path):
    source = open_source(path := save(tmp_path / "a.nc", np.abs(STORED)))
    values = read(path).values
    values[0, 0, 0] = 315
    np.testing.assert_allclose(read(source.write(values, (), tmp_path)), values, rtol=1e-13)


def test_a_valid_range_is_kept_and_the_fill_is_clipped_to_it(tmp_path):
    source = open_source(save(tmp_path / "a.nc", STORED, valid_range=np.array([-30000, 30000], "i2")))
    values = source.read()
    values[0, 0, 0] = 340
    assert source.storable(values, whole(values.shape))[0, 0, 0] == pytest.approx(310)
    assert read(source.write(values, (), tmp_path))[0, 0, 0] == pytest.approx(310)
