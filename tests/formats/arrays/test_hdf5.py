import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest
import xarray

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

hdf5plugin.register(force=True)
CUBE = np.random.default_rng(0).random((10, 14, 6))
CROP = (slice(1, 8, 2), slice(3, 12), slice(1, 6, 2))
DIMS = ("y", "x", "wavelength")


def test_a_crop_cuts_the_scales_and_what_shares_them(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        cube = file.create_dataset("cube", data=np.rint(CUBE * 99).astype("i2"), compression="gzip")
        cube.attrs.update(scale_factor=0.5, add_offset=3.0, missing_value=np.int16(cube[1, 3, 1]), note="é")
        for axis, dim in enumerate(DIMS):
            file.create_dataset(dim, data=np.arange(CUBE.shape[axis]) * 2.0).make_scale(dim)
            cube.dims[axis].attach_scale(file[dim])
        file.create_dataset("gain", data=np.arange(6)).dims[0].attach_scale(file["wavelength"])
    source, expected = open_source(tmp_path / "a.h5"), xarray.load_dataset(tmp_path / "a.h5", engine="netcdf4")
    assert (source.dims, source.roles, source.check_writable(CROP)) == (DIMS, ("space", "space", "band"), [])
    np.testing.assert_array_equal(source.array.wavelength, expected.wavelength)
    np.testing.assert_array_equal(source.read(), expected.cube)
    target = source.write(source.read(CROP), CROP, tmp_path)
    expected = expected.isel(dict(zip(DIMS, CROP, strict=True)))
    xarray.testing.assert_identical(xarray.load_dataset(target, engine="netcdf4"), expected)
    with h5py.File(target) as file:
        assert [axis[0].name for axis in file["cube"].dims] == ["/y", "/x", "/wavelength"]


def test_what_a_crop_cannot_follow_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(cube=CUBE, times=np.arange(6), other=np.arange(5))
    assert open_source(tmp_path / "a.h5").check_writable(CROP)[0].endswith("uncropped: times.")


@pytest.mark.parametrize("region", [(), CROP])
@pytest.mark.parametrize("compression", [hdf5plugin.Zstd(), hdf5plugin.Blosc(), hdf5plugin.Bitshuffle(), "lzf"])
def test_plugin_compressions_are_read_and_kept(tmp_path, compression, region):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        number = file.create_dataset("cube", data=CUBE, compression=compression).id.get_create_plist().get_filter(0)[0]
    source = open_source(tmp_path / "a.h5")
    with h5py.File(source.write(source.read(region) + 1, region, tmp_path)) as file:
        np.testing.assert_array_equal(file["cube"], CUBE[region] + 1)
        assert file["cube"].id.get_create_plist().get_filter(0)[0] == number


def test_plugin_compressions_work_after_a_netcdf_file_was_opened(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", data=CUBE, compression=hdf5plugin.Blosc())
    code = (
        "import netCDF4, pathlib; from trpca_cli.formats import open_source; source = open_source('a.h5');"
        "source.write(source.read()[:2], (slice(2),), pathlib.Path())"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    with h5py.File(tmp_path / "restored.h5") as file:
        np.testing.assert_array_equal(file["cube"], CUBE[:2])


@pytest.mark.parametrize("lossy", [{"compression": hdf5plugin.Zfp(rate=8)}, {"scaleoffset": 2}])
def test_a_lossy_compression_is_not_applied_twice(tmp_path, lossy):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", data=CUBE, **lossy)
    source = open_source(tmp_path / "a.h5")
    assert "without loss" in source.check_writable(())[0]
    with h5py.File(source.write(CUBE, (), tmp_path)) as file:
        np.testing.assert_array_equal(file["cube"], CUBE)


@pytest.mark.parametrize("region", [(), CROP])
@pytest.mark.parametrize("variable", [None, "entry/data/data", "/shortcut/data", "zzz"])
def test_every_link_to_a_dataset_finds_it_and_shows_the_result(tmp_path, variable, region):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["entry/detector/data"] = CUBE
        file["entry/data/data"] = h5py.SoftLink("/entry/detector/data")
        file.update(shortcut=h5py.SoftLink("/entry/detector"), broken=h5py.SoftLink("/no"))
        file["zzz"] = file["entry/detector/data"]
    with h5py.File(open_source(tmp_path / "a.h5", variable).write(CUBE[region] + 1, region, tmp_path)) as file:
        assert isinstance(file.get("entry/data/data", getlink=True), h5py.SoftLink)
        assert file["entry/data/data"] == file["zzz"]
        np.testing.assert_array_equal(file["zzz"], CUBE[region] + 1)


def test_other_files_are_never_written_through(saved, tmp_path):
    part = saved(tmp_path / "c.h5", CUBE)
    before, layout = part.read_bytes(), h5py.VirtualLayout(CUBE.shape, CUBE.dtype)
    layout[...] = h5py.VirtualSource("c.h5", "group/cube", CUBE.shape)
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file.create_virtual_dataset("cube", layout).attrs["unit"] = "mV"
        file["outside"] = h5py.ExternalLink("c.h5", "group")
    source = open_source(tmp_path / "virtual.h5")
    assert (source.files()[1], "c.h5" in source.check_writable(())[1]) == (part, True)
    with h5py.File(source.write(CUBE + 1, (), tmp_path)) as file:
        assert file["cube"].attrs["unit"] == "mV"
        np.testing.assert_array_equal(file["cube"], CUBE + 1)
    with pytest.raises(InputError, match=r"data\.path=.*c\.h5 data\.variable=/group/cube"):
        open_source(source.path, "outside/cube")
    assert part.read_bytes() == before
    part.unlink()
    with pytest.raises(InputError, match=r"missing: c\.h5"):
        open_source(source.path)


def test_a_deleted_scale_and_an_odd_attribute_do_not_hide_the_values(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(cube=CUBE, y=np.arange(10))
        file["cube"].dims[0].attach_scale(file["y"])
        h5py.h5a.create(file["y"].id, b"when", h5py.h5t.UNIX_D32LE, h5py.h5s.create(h5py.h5s.SCALAR))
        file["y_too"] = np.arange(14)
        file["cube"].dims[1].attach_scale(file["y_too"])
        del file["y_too"]
    source = open_source(tmp_path / "a.h5")
    with h5py.File(source.write(source.read((slice(None), CROP[1])), (slice(None), CROP[1]), tmp_path)) as file:
        np.testing.assert_array_equal(file["cube"], CUBE[:, CROP[1]])
        assert file["cube"].dims[0][0] == file["y"]


def test_hdf4_is_named(tmp_path):
    (tmp_path / "MOD11.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(999))
    with pytest.raises(InputError, match=r"HDF4.*convert"):
        open_source(tmp_path / "MOD11.hdf")
