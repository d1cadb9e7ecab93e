"""Results are checked with netCDF4's and xarray's own decoding, which the readers do not use."""

import json

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray
import zarr

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type")
CROP = (slice(1, 6, 2), slice(2, 5), slice(0, 7, 3))
DIMS = ("time", "lat", "lon")
SST = 280 + np.random.default_rng(0).integers(0, 999, (6, 5, 7)) / 100


def ocean():
    sst = SST.copy()
    sst[:, 2, 0] = sst[1, 3, 3] = np.nan
    data = xarray.Dataset(
        {
            "sst": (DIMS, sst, {"units": "K", "ancillary_variables": "quality"}),
            "quality": (DIMS, np.arange(210, dtype="i2").reshape(SST.shape)),
            "lat_edges": (("lat", "side"), np.arange(10.0).reshape(5, 2)),
            "crs": ((), np.int32(4326), {"grid_mapping_name": "latitude_longitude"}),
            "ship": ("time", np.array(list("abcdef"), object)),
        },
        {
            "time": pd.date_range("2020-01-01", periods=6),
            "lat": ("lat", np.arange(5.0), {"bounds": "lat_edges"}),
            "lon": np.arange(7.0),
            "area": (("lat", "lon"), np.arange(35.0).reshape(5, 7)),
        },
        {"title": "Mar de Alborán", "geospatial_lat_min": 0.0},
    )
    data.sst.encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 285.0, "_FillValue": -32768}
    data.time.encoding = {"dtype": "i4"}
    return data


STORES = {
    "a.nc": lambda data, path: data.to_netcdf(path, unlimited_dims="time"),
    "a.h5": lambda data, path: data.to_netcdf(path, engine="netcdf4"),
    "classic.nc": lambda data, path: data.to_netcdf(path, format="NETCDF3_64BIT", unlimited_dims="time"),
    "v2.zarr": lambda data, path: data.to_zarr(path, zarr_format=2),
    "v3.zarr": lambda data, path: data.to_zarr(path, zarr_format=3),
}


@pytest.mark.parametrize("region", [(), CROP])
@pytest.mark.parametrize("name", STORES)
def test_a_cloud_is_filled_the_land_stays_and_all_else_is_identical(tmp_path, name, region):
    STORES[name](ocean(), tmp_path / name)
    source = open_source(tmp_path / name)
    assert (source.dims, source.roles) == (DIMS, ("time", "space", "space"))
    np.testing.assert_array_equal(source.coords["time"], ocean().time)
    np.testing.assert_allclose(values := source.read(), ocean().sst)
    values[1, 3, 3] = 290.004
    assert ["geospatial_lat_min" in loss for loss in source.check_writable(region)] == [True] * bool(region)
    target = source.write(values[region], region, tmp_path / "out")
    engine = "zarr" if name.endswith("zarr") else "netcdf4"
    expected, found = (xarray.load_dataset(path, engine=engine, decode_cf=False) for path in (source.path, target))
    expected.sst[1, 3, 3] = 500
    xarray.testing.assert_identical(found, expected.isel(dict(zip(DIMS, region, strict=False))))
    assert (found.dtypes, found.encoding.get("unlimited_dims")) == (
        expected.dtypes,
        expected.encoding.get("unlimited_dims"),
    )


@pytest.mark.parametrize("name", ["a.nc", "v2.zarr", "v3.zarr"])
def test_a_crop_follows_a_dimension_through_groups_but_not_into_a_namesake(tmp_path, name):
    groups = {
        "/": xarray.Dataset(coords={"time": np.arange(6)}),
        "/sea": xarray.Dataset({"sst": (DIMS, SST)}, {"lat": np.arange(5)}),
        "/air": xarray.Dataset({"wind": (DIMS, SST + 1)}, {"lat": np.arange(5) + 50}, {"height": 10}),
    }
    tree = xarray.DataTree.from_dict(groups)
    STORES[name](tree, tmp_path / name) if name != "a.nc" else tree.to_netcdf(tmp_path / name)
    with pytest.raises(InputError, match=r"data\.variable: .*air/wind \(6×5×7\)"):
        open_source(tmp_path / name)
    target = open_source(tmp_path / name, variable="/sea/sst").write(SST[CROP], CROP, tmp_path / "out")
    expected = tree.isel(time=CROP[0])
    expected["sea"] = expected["sea"].isel(lat=CROP[1], lon=CROP[2])
    with xarray.open_datatree(target) as found:
        xarray.testing.assert_identical(found, expected)


def variable(path, dtype, numbers, fill=None, model="NETCDF4", **attrs):
    with netCDF4.Dataset(path, "w", format=model) as file:
        dims = file.createDimension("y", 2), file.createDimension("x", len(numbers))
        created = file.createVariable("v", dtype, dims, fill_value=fill)
        created[:] = [numbers, numbers]
        created.setncatts(attrs)
    return open_source(path)


@pytest.mark.parametrize(
    "dtype, numbers, fill, attrs, edge",
    [
        ("i2", [5, 0, 0], 0, {}, 0.2),
        ("f4", [5, -999.9, -999.9], None, {"missing_value": np.float32(-999.9)}, -999.9),
        ("i2", [5, 8, 9], 8, {"missing_value": np.array([9, 10], "i2")}, 9),
        ("i2", [5, -1, 101], None, {"valid_range": np.array([0, 100], "i2"), "scale_factor": 0.5}, 77),
        ("f8", [5, -1, -2], None, {"valid_min": 0.0}, -0.1),
        ("i2", [5, -32767, -32767], None, {}, -32767),
        ("f4", [5, 9.969209968386869e36, 9.969209968386869e36], None, {}, 3),
        ("i1", [-56, -1, -1], -1, {"_Unsigned": "true", "scale_factor": np.float32(2)}, 508.9),
    ],
)
def test_every_kind_of_fill_value_is_a_gap_that_no_fill_lands_on(tmp_path, dtype, numbers, fill, attrs, edge):
    source = variable(tmp_path / "a.nc", dtype, numbers, fill, **attrs)
    values = source.read().astype(float)
    with netCDF4.Dataset(source.path) as file:
        np.testing.assert_array_equal(values, file["v"][:].astype(float).filled(np.nan))
    values[:, 1] = edge
    with netCDF4.Dataset(source.write(values, (), tmp_path)) as file:
        assert file["v"][0].mask.tolist() == [False, False, True]
        file.set_auto_maskandscale(False)
        np.testing.assert_array_equal(file["v"][0, ::2], np.array(numbers[::2], dtype))


def test_a_range_of_floats_for_packed_integers_is_in_the_values_units(tmp_path):
    source = variable(tmp_path / "a.nc", "i2", [-500, 0, 9000], add_offset=280.0, scale_factor=0.01, valid_max=350.0)
    np.testing.assert_allclose(source.read()[0], [275, 280, np.nan])


def test_a_stated_precision_does_not_round_trusted_values(tmp_path):
    source = variable(tmp_path / "a.nc", "f8", [1.2345, 2.3456], least_significant_digit=1)
    with netCDF4.Dataset(source.write(source.read(), (), tmp_path)) as file:
        assert (file["v"][0].tolist(), file["v"].least_significant_digit) == ([1.2345, 2.3456], 1)


@pytest.mark.parametrize("model", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_a_classic_file_that_lacks_one_byte_is_refused(tmp_path, model):
    path = variable(tmp_path / "a.nc", "f4", [1, 2, 3], 9, model, units="metre", levels=np.arange(3, dtype="i2")).path
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="truncated"):
        open_source(path)


def test_a_crop_keeps_compression_and_types_of_the_files_own(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for dim, length in zip(DIMS, SST.shape, strict=True):
            file.createDimension(dim, length)
        file.createVariable("sst", ">f8", DIMS, "zstd", complevel=7, chunksizes=(6, 5, 7), endian="big")[:] = SST
        sky = file.createEnumType("u1", "sky_t", {"clear": 0, "cloudy": 1})
        file.createVariable("sky", sky, "time")[:] = np.array([0, 1, 0, 0, 0, 1], "u1")
        pair = file.createCompoundType(np.dtype([("u", "f4"), ("v", "f4")]), "pair_t")
        file.createVariable("wind", pair, "time")[:] = np.array([(n, -n) for n in range(6)], pair.dtype)
        file.createVariable("name", str)[...] = "buoy"
    with netCDF4.Dataset(open_source(tmp_path / "a.nc").write(SST[CROP], CROP, tmp_path)) as file:
        np.testing.assert_array_equal(file["sst"][:], SST[CROP])
        assert (file["sst"].filters()["zstd"], file["sst"].filters()["complevel"], file["sst"].endian()) == (
            True,
            7,
            "big",
        )
        assert (file["sky"][:].tolist(), file["sky"].datatype.enum_dict["cloudy"]) == ([1, 0, 1], 1)
        assert (file["wind"][:]["v"].tolist(), file["name"][...]) == ([-1, -3, -5], "buoy")


@pytest.mark.parametrize(
    "attrs, roles",
    [
        ({"a": {"axis": "T"}, "b": {"units": "degrees_north"}, "c": {"positive": "down"}}, ("time", "space", "space")),
        ({"a": {"units": "months since 1-1-1"}, "b": {"standard_name": "radiation_wavelength"}}, ("time", "band")),
        ({"valid_time": {}, "nStations": {"standard_name": "station"}, "dim_0": {}}, ("time", "item", None)),
        ({"eta_rho": {}, "xi_rho": {}, "bands": {}, "number_of_bands": {}}, ("space", "space", "band", "band")),
    ],
)
def test_names_and_attributes_give_the_roles(tmp_path, attrs, roles):
    coords = {dim: (dim, [1, 2], each) for dim, each in attrs.items()}
    xarray.Dataset({"v": (list(attrs), np.ones([2] * len(attrs)))}, coords).to_netcdf(tmp_path / "a.nc")
    assert tuple(open_source(tmp_path / "a.nc").array.attrs["roles"].values()) == roles


def test_two_axes_of_one_dimension_are_cut_alike(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createVariable("distance", "f4", [file.createDimension("site", 4)] * 2)[:] = np.eye(4)
    source = open_source(tmp_path / "a.nc")
    assert (source.dims, source.check_writable((slice(0, 2),) * 2)) == (("site_0", "site_1"), [])
    with pytest.raises(InputError, match="cut both alike"):
        source.check_writable((slice(0, 2),))


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_fill_values(tmp_path, version):
    data = xarray.Dataset({"sst": ocean().sst.variable.copy()})
    data.sst.encoding = {"_FillValue": -9.0}
    data.to_zarr(tmp_path / "a.zarr", zarr_format=version)
    np.testing.assert_array_equal(open_source(tmp_path / "a.zarr").read(), data.sst)
    for fill, expected in ((0, 0), (-9999, np.nan)):
        bare = zarr.create_array(tmp_path / str(fill), shape=(2, 2), dtype="i2", fill_value=fill, zarr_format=version)
        bare[0] = 3
        np.testing.assert_array_equal(open_source(tmp_path / str(fill)).read(), [[3, 3], [expected] * 2])


def test_a_sharded_store_is_listed_whole_and_leaves_no_chunk_of_an_earlier_result(tmp_path):
    zarr.create_array(tmp_path / "a", data=SST, chunks=(1, 5, 7), shards=(2, 5, 7))
    source = open_source(tmp_path / "a")
    assert len(source.files()) == 4
    source.write(SST, (), tmp_path)
    target = source.write(SST[:1], (slice(0, 1),), tmp_path)
    np.testing.assert_array_equal(zarr.open_array(target), SST[:1])
    assert len(open_source(target).files()) == 2
    with pytest.raises(InputError, match="inside it"):
        source.write(SST, (), tmp_path / "a")


@pytest.mark.parametrize("name", ["sst", "ship"])
def test_a_zarr_codec_never_unpickles(tmp_path, name):
    ocean().to_zarr(tmp_path / "a", zarr_format=2)
    metadata = tmp_path / "a" / name / ".zarray"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(InputError, match="pickle"):
        open_source(tmp_path / "a")


def test_the_alboran_sea(shared, tmp_path):
    source = open_source(shared / "data/ocean/alboranSST_small.nc", variable="SST")
    expected = xarray.load_dataset(source.path)
    np.testing.assert_array_equal(source.read(), expected.SST)
    expected.SST.values[expected.SST.isnull() & (expected["mask"] == 1)] = 18
    xarray.testing.assert_identical(xarray.load_dataset(source.write(expected.SST.values, (), tmp_path)), expected)


@pytest.mark.parametrize("fill", [-9999, 185.01])
def test_an_undeclared_mark_among_packed_integers_is_found_as_stored_or_as_shown(run, tmp_path, fill):
    stored = np.arange(210, dtype="i2").reshape(SST.shape)
    stored[2, 2, 2] = -9999
    attrs = {"scale_factor": np.float32(0.01), "add_offset": 285.0}
    xarray.Dataset({"sst": (DIMS, stored, attrs)}).to_netcdf(tmp_path / "a.nc")
    result = run(f"mode=restore data=file data.path=a.nc data.fill={fill} solver.outliers=false")
    assert "Gaps filled: 1." in result.out
    assert xarray.load_dataset(result.folder / "restored.nc").sst[2, 2, 2] == pytest.approx(285.86, abs=0.2)
