"""What every array format must do."""

import gzip
import subprocess
import sys
import tracemalloc

import h5py
import hdf5storage
import netCDF4
import nibabel
import numpy as np
import pydicom
import pytest
import scipy.io
import xarray
import zarr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

TENSOR = np.random.default_rng(0).integers(1, 250, (10, 14, 6), dtype=np.int16)
CROP = (slice(1, 8, 2), slice(3, 12), slice(1, 6, 2))
PLAIN = ["c.npy", "c.npz", "v5.mat", "v73.mat", "c.h5"]
FILES = [*PLAIN, "fortran.npy", "classic.nc", "c.nc", "c.nii", "c.nii.gz", "c.sgy"]
ARRAYS = [*FILES[:-1], "v2.zarr", "v3.zarr", "bare.zarr"]
ALL = [*ARRAYS, "c.sgy", "dicom"]


def load(path, **choices):
    return open_source(path, **choices).read()


def contents(path):
    """Everything in a file: its bytes, or where they hold dates or layout, what its own library finds."""
    if path.name.endswith(".gz"):
        return gzip.decompress(path.read_bytes())
    if path.suffix in (".npy", ".nii", ".sgy"):
        return path.read_bytes()
    if path.suffix == ".zarr":
        metadata = {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("[.z]*")}
        return metadata, zarr.open_array(path / "cube" if (path / "cube").exists() else path, mode="r")[...]
    if path.suffix == ".nc":
        with xarray.open_dataset(path, decode_cf=False) as file:
            return file.to_dict(data="array")
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file["group/cube"][...], file["group/cube"].dtype, dict(file["group/cube"].attrs)
    if path.suffix in (".npz", ".mat"):
        found = np.load(path) if path.suffix == ".npz" else hdf5storage.loadmat(str(path))
        return {name: (value, np.asarray(value).dtype) for name, value in found.items() if name[0] != "_"}
    derived = ("SOPInstanceUID", "Series", "ImageType", "SourceImage", "Derivation")
    return {
        file.name: [e for e in pydicom.dcmread(file) if not e.keyword.startswith(derived)] for file in path.iterdir()
    }


@pytest.mark.parametrize("name", ALL)
@settings(max_examples=6, phases=[Phase.generate])
@given(st.data())
def test_writing_back_what_was_read_changes_nothing(saved, tmp_path_factory, name, data):
    is_array = name in ARRAYS
    shape = data.draw(array_shapes(min_dims=3 - is_array, max_dims=4 + is_array, min_side=2, max_side=3))
    dtype = data.draw(st.sampled_from(["i2", "i1", "i4", "f4", "f8"] if is_array else ["i2", "i1"]))
    array = data.draw(arrays(dtype, shape))
    folder = tmp_path_factory.mktemp("same")
    source = open_source(path := saved(folder / name, array))
    assert source.shape == shape
    target = source.write(source.read().astype(np.float32 if dtype == "i2" else np.float64), (), folder / "out")
    np.testing.assert_equal(contents(target), contents(path))


@pytest.mark.parametrize("region", [(), CROP, (slice(0, 9), slice(0, 7), slice(2, 3))])
@pytest.mark.parametrize("name", ALL)
def test_written_values_read_back_and_the_input_stays(saved, tmp_path, name, region):
    source = open_source(saved(tmp_path / name, TENSOR))
    before = [path.read_bytes() for path in source.files()]
    assert source.read(region).dtype == source.dtype
    np.testing.assert_array_equal(source.array[region], TENSOR[region])
    values = TENSOR[region].astype(np.float32)
    values[::2, 1] = 77
    assert source.check_writable(region) == []
    target = source.write(values, region, tmp_path / "out")
    assert target.name == "restored" + "".join((tmp_path / name).suffixes)
    np.testing.assert_array_equal(load(target), values)
    assert before == [path.read_bytes() for path in source.files()]


@pytest.mark.parametrize("name", ALL)
def test_four_and_five_axes_and_one_volume(saved, tmp_path, name):
    array = np.arange(1, 361, dtype=np.int16).reshape((3, 4, 5, 3, 2) if name in ARRAYS else (3, 4, 5, 6))
    source, region = open_source(path := saved(tmp_path / name, array)), (*[slice(1, 3)] * 3, slice(0, 3, 2))
    np.testing.assert_array_equal(
        load(source.write(source.read(region) + 1, region, tmp_path / "a")), array[region] + 1
    )
    one = open_source(path, volume=1)
    np.testing.assert_array_equal(load(one.write(one.read() + 1, (), tmp_path / "b")), array[..., 1] + 1)
    with pytest.raises(InputError, match=r"data\.volume=6"):
        open_source(path, volume=6)


@pytest.mark.parametrize("name", ALL)
def test_awkward_paths_and_letter_case(saved, tmp_path, name):
    folder = tmp_path / "a b,c=[d] é 数据 ~%d:#"
    folder.mkdir()
    source = open_source(saved(tmp_path / name, TENSOR).rename(folder / name.title()))
    np.testing.assert_array_equal(load(source.write(TENSOR + 1.0, (), folder / "out")), TENSOR + 1)


@pytest.mark.parametrize("name", ["c.npy", "v3.zarr", "dicom"])
def test_the_input_is_never_overwritten(saved, tmp_path, name):
    path = saved(tmp_path / name, TENSOR)
    path = path.rename(tmp_path / f"restored{path.suffix}")
    for opened in (path, *path.glob("cube"), *path.glob("IM1")):
        with pytest.raises(InputError, match="overwrite"):
            (source := open_source(opened)).write(np.zeros(source.shape), (), tmp_path)
    np.testing.assert_array_equal(load(path), TENSOR)


@pytest.mark.parametrize("name", ALL)
def test_a_truncated_file_is_refused_or_whole(saved, tmp_path, name, caplog, recwarn):
    path = saved(tmp_path / name, TENSOR)
    cut = max(open_source(path).files(), key=lambda file: ("cube" in file.parts, file.name[0] not in ".z"))
    if name == "dicom":
        cut = cut.rename(cut.with_suffix(".dcm"))
    content, refusals = cut.read_bytes(), 0
    recwarn.clear()
    for length in (*range(0, len(content), len(content) // 17), len(content) - 4):
        # SEG-Y states no number of traces, so a cut between two of them leaves a valid survey.
        if name == "c.sgy" and (length - 3600) % (240 + 4 * 6) == 0:
            continue
        cut.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(open_source(path, key="data.mask").array.values, TENSOR)
        except InputError as error:
            assert str(error).startswith(f"data.mask: {path}")
            assert len(str(error)) < len(str(path)) + 250
            refusals += 1
    assert refusals > 12
    assert (caplog.records, recwarn.list) == ([], [])


@pytest.mark.parametrize("name", [*FILES, "c.dcm", "c.doc", "c"])
def test_other_content_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(1).bytes(5000))
    with pytest.raises(InputError, match=name):
        load(tmp_path / name)


def test_an_impossible_size_is_known_without_allocating(tmp_path, dicom_image):
    shape = (10**9, 10**5, 10**4)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", shape, "u1", chunks=(1, 9, 9))
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(name, length) for name, length in zip("tyx", shape, strict=True)]
        file.createVariable("cube", "u1", dims, chunksizes=(1, 9, 9))
        file.createVariable("t", "f8", "t", chunksizes=[9])
    zarr.create_array(tmp_path / "a.zarr", shape=shape, dtype="u1", chunks=(1, 9, 9))
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
    header = nibabel.Nifti2Header()
    header.set_data_shape(shape)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(99)))
    dicom_image(TENSOR[..., 0], NumberOfFrames=10**9).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    open_source(tmp_path / "a.h5"), open_source(tmp_path / "a.nc"), open_source(tmp_path / "a.zarr")
    tracemalloc.start()
    assert [open_source(tmp_path / name).shape for name in ("a.h5", "a.nc", "a.zarr")] == [shape] * 3
    for name in ("a.npy", "a.nii.gz", "a.dcm"):
        with pytest.raises(InputError, match="truncated"):
            open_source(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


@pytest.mark.parametrize("name", [*PLAIN, "c.nii", "v3.zarr"])
def test_complex_values_are_refused_by_name(saved, tmp_path, name):
    with pytest.raises(InputError, match="values are complex"):
        load(saved(tmp_path / name, TENSOR * np.complex64(1j)))


@pytest.mark.parametrize("name", ARRAYS)
def test_gaps_infinities_and_doubles_survive_a_single_precision_solver(saved, tmp_path, name):
    array = TENSOR / 7
    array[0, 0, :2] = np.nan, np.inf
    target = open_source(saved(tmp_path / name, array)).write(array.astype(np.float32), (), tmp_path / "out")
    np.testing.assert_array_equal(load(target), array)


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("array", [np.arange(5.0), np.zeros((0, 3, 2)), np.array([[b"a", b"b"]] * 2), np.ones([2] * 6)])
def test_arrays_that_are_no_tensor_are_refused(saved, tmp_path, name, array):
    if array.ndim == 1 and name.endswith(".npy"):  # A file that holds nothing else is a single series.
        np.testing.assert_array_equal(load(saved(tmp_path / name, array)).ravel(), array)
        return
    with pytest.raises(InputError, match=r"[16]-D|empty|not numeric|no numeric"):
        load(saved(tmp_path / name, array))


@pytest.mark.parametrize("name", [*PLAIN, "bare.zarr"])
def test_a_logical_array_stays_logical(saved, tmp_path, name):
    source = open_source(saved(tmp_path / name, TENSOR > 99))
    restored = load(source.write(0.9 - source.read(CROP), CROP, tmp_path / "out"))
    np.testing.assert_array_equal(restored, TENSOR[CROP] <= 99, strict=True)


@pytest.mark.parametrize("name", ["c.npy", "c.npz"])
def test_pickles_are_never_loaded(saved, tmp_path, name):
    with pytest.raises(InputError, match="pickled"):
        load(saved(tmp_path / name, np.array([[{}, 1], [2, 3]], object)))


def test_choices_that_mean_nothing_are_refused_for_the_data_only(saved, tmp_path):
    path = saved(tmp_path / "c.npy", TENSOR)
    for choice in ({"variable": "x"}, {"volume": 1}):
        with pytest.raises(InputError, match=f"data.{next(iter(choice))} is set"):
            open_source(path, **choice)
        assert open_source(path, key="data.mask", **choice).shape == TENSOR.shape


@pytest.mark.parametrize(
    "name, save, reopen",
    [
        ("a.npz", lambda path, arrays: np.savez(path, **arrays), lambda path: dict(np.load(path))),
        ("a.mat", scipy.io.savemat, scipy.io.loadmat),
        ("b.mat", lambda path, arrays: hdf5storage.savemat(str(path), arrays), lambda p: hdf5storage.loadmat(str(p))),
    ],
)
def test_containers_list_their_choices_and_keep_the_rest(tmp_path, name, save, reopen):
    path = tmp_path / name
    save(path, {"first": TENSOR, "second": TENSOR / 2, "last": np.array([[1.0, 2.0]])})
    with pytest.raises(InputError, match=r"data\.variable: first \(10×14×6\), second \(10×14×6\)$"):
        open_source(path)
    with pytest.raises(InputError, match=r"data\.variable=third.*first"):
        open_source(path, variable="third")
    target = open_source(path, variable="second").write(TENSOR[CROP] / 4, CROP, tmp_path / "out")
    found = reopen(target)
    for variable, expected in (("first", TENSOR), ("second", TENSOR[CROP] / 4), ("last", np.array([[1.0, 2.0]]))):
        np.testing.assert_array_equal(found[variable], expected, strict=True)
    if path.suffix == ".mat":
        assert scipy.io.matlab.matfile_version(target) == scipy.io.matlab.matfile_version(path)


def test_a_sparse_matlab_matrix_stays_sparse(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"links": scipy.sparse.eye_array(4, format="csc")})
    found = scipy.io.loadmat(open_source(tmp_path / "a.mat").write(2 * np.eye(4), (), tmp_path))["links"]
    np.testing.assert_array_equal(found.toarray(), 2 * np.eye(4))


@pytest.mark.parametrize("part, message", [(slice(None, None, -1), "negative step"), (slice(20, 30), "nothing")])
def test_impossible_crops_are_named(saved, tmp_path, part, message):
    with pytest.raises(InputError, match=f"data.crop.*{message}"):
        open_source(saved(tmp_path / "c.npy", TENSOR)).read((part, *CROP[1:]))


@pytest.mark.parametrize("name", ["c.npy", "fortran.npy", "c.npz", "c.h5", "classic.nc", "bare.zarr", "c.nii"])
def test_a_crop_does_not_load_the_whole(saved, tmp_path, name):
    large = np.ones((200, 200, 300), np.int8)
    source = open_source(saved(tmp_path / name, large))
    tracemalloc.start()
    part = source.read((slice(0, 200), slice(0, 200), slice(290, 295)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.shape == (200, 200, 5)
    assert peak < large.nbytes * 0.6


def test_opening_one_format_imports_no_other_library(saved, tmp_path):
    code = (
        "import sys, pathlib; from trpca_cli.formats import open_source; open_source(pathlib.Path(sys.argv[1]));"
        "print({'av', 'h5py', 'netCDF4', 'nibabel', 'pydicom', 'segyio', 'xarray', 'zarr'} & set(sys.modules))"
    )
    path = saved(tmp_path / "c.npy", TENSOR)
    assert subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True).stdout.strip() == "set()"


@pytest.mark.parametrize(
    "name, shape",
    [
        ("mri/heart_la_030.nii.gz", (256, 256, 110)),
        ("formats/functional.nii", (17, 21, 3, 20)),
        ("video/hall.mat", (144, 176, 50)),
        ("seismic/penobscot.mat", (250, 150, 40)),
        ("seismic/f3.sgy", (23, 18, 75)),
        ("formats/small-ps.sgy", (4, 3, 10, 2)),
    ],
)
def test_real_files_load_and_write_back(shared, tmp_path, name, shape):
    source = open_source(shared / "data" / name)
    assert source.shape == shape
    region = (slice(-99, None), slice(-99, None), slice(-4, None))
    values = source.read(region)
    np.testing.assert_array_equal(load(source.write(values.astype(np.float32), region, tmp_path)), values)
