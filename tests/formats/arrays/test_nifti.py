import nibabel
import numpy as np
import pytest

from trpca_cli.formats import open_source

STORED = np.random.default_rng(0).integers(1, 250, (10, 14, 6, 5), dtype=np.int16)
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])


@pytest.fixture(params=["<", ">"])
def scan(tmp_path, request):
    image = nibabel.Nifti1Image(STORED, AFFINE, nibabel.Nifti1Header(endianness=request.param), dtype="i2")
    image.set_qform(AFFINE, code="scanner")
    image.header.set_slope_inter(0.25, -3)
    image.header.set_dim_info(slice=2)
    image.header["descrip"], image.header["pixdim"][4], image.header["slice_code"] = b"T1", 2, 3
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"kept"))
    image.to_filename(tmp_path / "scan.nii")
    return open_source(tmp_path / "scan.nii")


def test_only_the_bytes_of_a_repaired_voxel_change(scan, tmp_path):
    values = scan.read()
    np.testing.assert_array_equal(values, STORED * 0.25 - 3)
    values[1, 2, 3, 4], values[0, 0, 0, 0] = 1000.1, np.nan
    target = scan.write(values, (), tmp_path)
    assert nibabel.load(target).get_fdata()[1, 2, 3, 4] == 1000
    assert np.count_nonzero(np.fromfile(target, "i2") != np.fromfile(scan.path, "i2")) == 1


def test_values_past_the_integers_range_are_saved_as_floats(scan, tmp_path):
    values = scan.read()
    values[1, 2, 3, 4] = 9000.1
    restored = nibabel.load(scan.write(values, (), tmp_path))
    np.testing.assert_array_equal(restored.get_fdata(), values)
    assert restored.header.extensions[0].content == b"kept"


def test_the_place_and_times_of_a_crop(scan, tmp_path):
    region = (slice(1, 8, 2), slice(3, 12), slice(1, 6, 2), slice(1, 5, 3))
    assert "order of slices" in scan.check_writable(region)[0]
    restored = nibabel.load(scan.write(scan.read(region), region, tmp_path))
    np.testing.assert_array_equal(restored.dataobj.get_unscaled(), STORED[region])
    for form in (restored.get_sform(), restored.get_qform()):
        np.testing.assert_allclose(form @ [1, 2, 1, 1], AFFINE @ [3, 5, 3, 1], atol=1e-5)
    header = restored.header
    assert (header["descrip"], header["qform_code"], header["toffset"], header["slice_code"]) == (b"T1", 1, 2, 0)
    assert header.get_zooms() == (3, 2, 6, 6)


def test_b_values_make_the_volumes_items(scan, tmp_path):
    assert scan.roles == ("space", "space", "space", None)
    (tmp_path / "scan.bval").write_text("0 1000 1000 1000 1000")
    assert scan.roles[3] == "item"


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.Nifti2Pair])
@pytest.mark.parametrize("name", ["scan.hdr", "scan.img", "scan.img.gz"])
def test_a_pair_is_read_by_either_name_and_written_as_a_pair(tmp_path, kind, name):
    kind(STORED, AFFINE).to_filename(tmp_path / name)
    source, region = open_source(tmp_path / name), (slice(2, 8),)
    assert len(source.files()) == 2
    restored = nibabel.load(source.write(source.read(region) + 1, region, tmp_path / "out"))
    assert type(restored) is kind
    np.testing.assert_array_equal(restored.get_fdata(), STORED[region] + 1)
    np.testing.assert_allclose(restored.affine[:, 3], AFFINE @ [2, 0, 0, 1])
