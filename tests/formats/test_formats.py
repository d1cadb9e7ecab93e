"""What every format must do. Files are made and reopened with their own libraries."""

import subprocess
import sys
import tracemalloc

import av
import h5py
import hdf5storage
import nibabel
import numpy as np
import pytest
import scipy.io
import segyio
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.formats.conversion import to_stored
from trpca_cli.formats.source import whole

TENSOR = np.random.default_rng(0).integers(1, 250, (10, 14, 6), dtype=np.uint8)
CROP = (slice(1, 8, 2), slice(3, 12, 1), slice(1, 6, 2))


def save_npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


def save_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["group/cube"] = array


def save_video(path, array):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(*(("ffv1", 12) if path.suffix == ".avi" else ("libx264rgb", 12, {"qp": "0"})))
        stream.height, stream.width = array.shape[:2]
        stream.pix_fmt = "gray" if path.suffix == ".avi" else "rgb24"
        for frame in np.moveaxis(array, 2, 0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([frame] * 3), format="rgb24")))
        container.mux(stream.encode())


def save_gif(path, array):
    first, *rest = (Image.fromarray(frame) for frame in np.moveaxis(array, 2, 0))
    first.save(path, save_all=True, append_images=rest, duration=50)


def save_folder(path, array):
    path.mkdir()
    for number, frame in enumerate(np.moveaxis(array, 2, 0), 7):
        Image.fromarray(frame).save(path / f"frame{number}.png")


WRITERS = {
    "c.npy": save_npy,
    "fortran.npy": lambda path, array: save_npy(path, np.asfortranarray(array.astype(">i4"))),
    "c.npz": lambda path, array: np.savez_compressed(path, cube=array, times=np.arange(4)),
    "v5.mat": lambda path, array: scipy.io.savemat(path, {"cube": array, "rate": 2.0}, do_compression=True),
    "v73.mat": lambda path, array: hdf5storage.savemat(str(path), {"cube": array, "note": "text"}),
    "c.h5": save_hdf5,
    "c.nii": lambda path, array: nibabel.Nifti1Image(array, np.eye(4)).to_filename(path),
    "c.nii.gz": lambda path, array: nibabel.Nifti2Image(array, np.eye(4)).to_filename(path),
    "c.sgy": lambda path, array: segyio.tools.from_array(str(path), array.astype(np.float32, order="C")),
    "c.tif": lambda path, array: tifffile.imwrite(path, np.moveaxis(array, 2, 0), photometric="minisblack"),
    "lzw.tiff": lambda path, array: tifffile.imwrite(path, np.moveaxis(array, 2, 0), compression="lzw"),
    "c.gif": save_gif,
    "c.avi": save_video,
    "c.mp4": save_video,
    "frames": save_folder,
}
FILES = [name for name in WRITERS if name != "frames"]
CONTAINERS = ["c.npz", "v5.mat", "v73.mat", "c.h5"]


def saved(folder, name, array=TENSOR):
    WRITERS[name](folder / name, array)
    return folder / name


def load(path, **choices):
    source = open_source(path, **choices)
    return source.read(whole(source.shape))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_tensor(tmp_path, name):
    source = open_source(saved(tmp_path, name))
    assert (source.shape, source.channels) == (TENSOR.shape, 1)
    for region in (whole(TENSOR.shape), CROP):
        assert source.read(region).dtype == source.dtype
        np.testing.assert_array_equal(source.read(region), TENSOR[region])


@pytest.mark.parametrize("region", [whole(TENSOR.shape), CROP, (slice(0, 9, 1), slice(0, 7, 1), slice(2, 3, 1))])
@pytest.mark.parametrize("name", WRITERS)
def test_written_values_read_back_and_the_input_stays(tmp_path, name, region):
    source = open_source(saved(tmp_path, name))
    before = [path.read_bytes() for path in source.files()]
    values = TENSOR[region].astype(np.float32)
    values[::2, 1] = 77
    target = source.write(values, region, tmp_path / "out")
    assert target.name == "restored" + "".join((tmp_path / name).suffixes)
    np.testing.assert_array_equal(load(target), values)
    assert before == [path.read_bytes() for path in source.files()]


@pytest.mark.parametrize("name", WRITERS)
def test_awkward_paths_and_letter_case(tmp_path, name):
    folder = tmp_path / "a b,c=[d] é 数据 ~%d:"
    folder.mkdir()
    path = saved(tmp_path, name).rename(folder / name.title())
    source = open_source(path)
    target = source.write(TENSOR.astype(float), whole(TENSOR.shape), folder / "out")
    np.testing.assert_array_equal(load(target), TENSOR)


@pytest.mark.parametrize("name", WRITERS)
def test_the_input_is_never_overwritten(tmp_path, name):
    path = saved(tmp_path, name)
    path = path.rename(tmp_path / ("restored" + "".join(path.suffixes)))
    with pytest.raises(InputError, match="overwrite"):
        open_source(path).write(np.zeros(TENSOR.shape), whole(TENSOR.shape), tmp_path)
    np.testing.assert_array_equal(load(path), TENSOR)


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_refused_or_whole(tmp_path, name, caplog, recwarn):
    path = saved(tmp_path, name)
    content, refusals = path.read_bytes(), 0
    for length in range(0, len(content), len(content) // 37):
        # SEG-Y states no number of traces, so a cut between two of them leaves a valid survey.
        if name == "c.sgy" and (length - 3600) % (240 + 4 * 6) == 0:
            continue
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(load(path, key="data.mask"), TENSOR)
        except InputError as error:
            assert str(error).startswith(f"data.mask: {path}")
            refusals += 1
    assert refusals > 25
    assert (caplog.records, recwarn.list) == ([], [])


@pytest.mark.parametrize("name", [*FILES, "c.png", "c.jpg", "c.xlsx", "c.csv", "c.doc"])
def test_other_content_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(1).bytes(5000))
    with pytest.raises(InputError, match=name):
        load(tmp_path / name)


@pytest.mark.parametrize("name", ["c.npy", "c.nii", "c.tif", *CONTAINERS])
def test_complex_values_are_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match="values are complex"):
        load(saved(tmp_path, name, TENSOR * np.complex64(1j)))


@pytest.mark.parametrize("name", ["c.npy", "c.nii", "c.tif", *CONTAINERS])
def test_gaps_infinities_and_doubles_survive_a_single_precision_solver(tmp_path, name):
    array = TENSOR / 7
    array[0, 0, :2] = np.nan, np.inf
    source = open_source(saved(tmp_path, name, array))
    target = source.write(array.astype(np.float32), whole(array.shape), tmp_path / "out")
    np.testing.assert_array_equal(load(target), array)


@pytest.mark.parametrize("name", ["c.npy", *CONTAINERS])
@pytest.mark.parametrize("array", [np.arange(5.0), np.zeros((0, 3, 2)), np.array([[b"a", b"b"]] * 2), np.ones([2] * 5)])
def test_arrays_that_are_no_tensor_are_refused(tmp_path, name, array):
    with pytest.raises(InputError, match=r"[15]-D|empty|not numeric|no numeric"):
        load(saved(tmp_path, name, array))


@pytest.mark.parametrize("name", ["c.npy", "c.npz"])
def test_pickles_are_never_loaded(tmp_path, name):
    with pytest.raises(InputError, match="pickled"):
        load(saved(tmp_path, name, np.array([[{}, 1], [2, 3]], object)))


@pytest.mark.parametrize("name", ["c.npy", "c.nii", *CONTAINERS])
def test_matrices_and_volumes(tmp_path, name):
    np.testing.assert_array_equal(load(saved(tmp_path, name, TENSOR[:, :, 0])), TENSOR[:, :, :1])
    (tmp_path / name).unlink()
    path = saved(tmp_path, name, np.stack([TENSOR, TENSOR + 1], axis=3))
    np.testing.assert_array_equal(load(path, volume=1), TENSOR + 1)
    with pytest.raises(InputError, match=r"4-D.*data\.volume, from 0 to 1"):
        open_source(path)
    with pytest.raises(InputError, match=r"data\.volume=2"):
        open_source(path, volume=2)


def test_choices_that_mean_nothing_are_refused_for_the_data_only(tmp_path):
    path = saved(tmp_path, "c.npy")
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


def test_hdf5_keeps_attributes_and_never_writes_through_to_other_files(tmp_path):
    part = saved(tmp_path, "c.h5")
    layout = h5py.VirtualLayout(TENSOR.shape, TENSOR.dtype)
    layout[...] = h5py.VirtualSource(str(part), "group/cube", TENSOR.shape)
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file.create_virtual_dataset("cube", layout).attrs["unit"] = "mV"
    target = open_source(tmp_path / "virtual.h5").write(TENSOR + 1.0, whole(TENSOR.shape), tmp_path / "out")
    with h5py.File(target) as file:
        assert file["cube"].attrs["unit"] == "mV"
        np.testing.assert_array_equal(file["cube"], TENSOR + 1)
    np.testing.assert_array_equal(load(part), TENSOR)


@pytest.mark.parametrize("dtype, gap", [("i2", -9999), ("f4", -9999.9)])
@pytest.mark.parametrize("name", ["c.h5", "c.tif", "frames"])
def test_a_declared_fill_value_is_a_gap_and_marks_what_stays_missing(tmp_path, name, dtype, gap):
    array, path = TENSOR[:, :, :1].astype(dtype), tmp_path / name
    array[0, :2] = gap
    if name == "c.h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("cube", data=array).attrs["_FillValue"] = [gap]
    else:
        (tmp_path / "frames").mkdir()
        page = path / "1.tif" if name == "frames" else path
        tifffile.imwrite(page, array[:, :, 0], extratags=[(42113, "s", 0, str(gap))])
    values = load(path)
    assert np.argwhere(np.isnan(values)).tolist() == [[0, 0, 0], [0, 1, 0]]
    values[0, 0] = array[0, 0] = 7
    target = open_source(path).write(values, whole(array.shape), tmp_path / "out")
    if name == "c.h5":
        with h5py.File(target) as file:
            stored = file["cube"][:, :, 0]
    else:
        stored = tifffile.imread(target / "1.tif" if name == "frames" else target)
    np.testing.assert_array_equal(stored, array[:, :, 0], strict=True)


@pytest.mark.parametrize("part, message", [(slice(None, None, -1), "negative step"), (slice(20, 30), "nothing")])
def test_impossible_crops_are_named(tmp_path, part, message):
    with pytest.raises(InputError, match=f"data.crop.*{message}"):
        open_source(saved(tmp_path, "c.npy")).read((part, *CROP[1:]))


def test_nifti_scaling_and_the_affine_of_a_crop(tmp_path):
    affine = np.array([[0, -2, 0, 10], [1.5, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(TENSOR.astype(np.int16), affine)
    image.set_qform(affine, code="scanner")
    image.header.set_slope_inter(0.25, -3)
    image.header["descrip"] = b"T1"
    image.to_filename(tmp_path / "scan.nii")
    source = open_source(tmp_path / "scan.nii")
    np.testing.assert_array_equal(source.read(CROP), TENSOR[CROP] * 0.25 - 3)
    values = source.read(CROP) + 1e-3
    restored = nibabel.load(source.write(values, CROP, tmp_path))
    np.testing.assert_array_equal(restored.get_fdata(), values)
    for form in (restored.get_sform(), restored.get_qform()):
        np.testing.assert_allclose(form @ [1, 2, 1, 1], affine @ [3, 5, 3, 1], atol=1e-5)
    assert (restored.header["descrip"], restored.header["qform_code"]) == (b"T1", 1)
    assert restored.header.get_zooms() == (3, 2, 6)


@given(st.sampled_from(["u1", "i1", "i2", "u2", "i4", "i8", "u8"]), st.floats(allow_nan=False))
def test_integers_are_rounded_and_clipped(dtype, value):
    limits = np.iinfo(dtype)
    stored = to_stored(np.array([[value, np.nan]]), np.array([[5, 9]], dtype), np.dtype(dtype))
    expected = round(min(max(value, limits.min), limits.max))
    assert abs(int(stored[0, 0]) - expected) <= abs(expected) // 2**52
    assert stored[0, 1] == 9


@pytest.mark.parametrize("name", ["c.npy", "fortran.npy", "c.npz", "c.h5", "c.nii", "c.tif", "c.avi"])
def test_a_crop_does_not_load_the_whole(tmp_path, name):
    large = np.zeros((200, 200, 600), np.uint8)
    source = open_source(saved(tmp_path, name, large))
    tracemalloc.start()
    part = source.read((slice(0, 200, 1), slice(0, 200, 1), slice(590, 595, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.shape == (200, 200, 5)
    assert peak < large.nbytes * 0.6


def test_opening_one_format_imports_no_other_library(tmp_path):
    code = (
        "import sys, pathlib; from trpca_cli.formats import open_source; open_source(pathlib.Path(sys.argv[1]));"
        "print({'av', 'h5py', 'nibabel', 'openpyxl', 'segyio', 'tifffile'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code, saved(tmp_path, "c.npy")], capture_output=True, text=True)
    assert result.stdout.strip() == "set()"


REAL = {
    "mri/heart_la_030.nii.gz": (256, 256, 110),
    "video/ucsd_test001.avi": (158, 238, 200),
    "video/ucsd_test003.avi": (158, 238, 200),
    "video/ucsd_test003_anomaly_masks": (158, 238, 200),
    "video/peds/in": (152, 232, 25),
    "video/peds/groundtruth": (152, 232, 25),
    "video/ibmtest2/input": (240, 320, 90, 3),
    "video/ibmtest2/groundtruth": (240, 320, 90),
    "video/hall.mat": (144, 176, 50),
    "video/highway.avi": (240, 320, 1699, 3),
    "seismic/penobscot.mat": (250, 150, 40),
    "seismic/f3.sgy": (23, 18, 75),
    "image/cityscape.jpg": (2160, 3840, 3),
    "image/street.jpg": (2160, 3840, 3),
    "image/starfish.jpg": (321, 481, 3),
    "omics/tcga_acc/expression.csv": (197, 77, 1),
    "omics/tcga_acc/copy_number.csv": (197, 77, 1),
    "omics/tcga_coread/COREAD_CMS13_cnv.csv": (100, 121, 1),
    "omics/tcga_coread/COREAD_CMS13_gex.csv": (500, 121, 1),
    "omics/tcga_coread/COREAD_CMS13_muts.csv": (200, 121, 1),
    "formats/f3-withdead.sgy": (23, 18, 75),
    "formats/small-ps.sgy": (4, 3, 10),
    "formats/functional.nii": (17, 21, 3),
    "formats/calcium_imaging.tif": (30, 40, 1000),
    "formats/newtonscradle.gif": (150, 200, 36, 3),
    "formats/derived_cave_band16_16bit.png": (256, 256, 1),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_load_and_write_back(shared, tmp_path, name):
    source = open_source(shared / "data" / name, volume=1 if name.endswith(("ps.sgy", ".nii")) else None)
    assert (*source.shape, source.channels) == (*REAL[name], 1)[:4]
    region = tuple(slice(max(0, n - length), n, 1) for n, length in zip(source.shape, (99, 99, 4), strict=True))
    values = source.read(region)
    target = source.write(values.astype(np.float32), region, tmp_path)
    np.testing.assert_array_equal(load(next(tmp_path.glob("restored-lossless*"), target)), values)
