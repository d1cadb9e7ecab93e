import re
import shutil

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet
from pydicom.pixels import apply_rescale

from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, open_source

STORED = np.random.default_rng(0).integers(0, 4000, (10, 14, 6), dtype=np.uint16)
CROP = (slice(1, 8, 2), slice(3, 12, 3), slice(1, 6, 2))


def place(row, column, level):
    """In LPS, by the standard's equation C.7.6.2.1-1, for the fixtures' geometry."""
    return np.array([10, -20, 3 * level]) + column * 0.5 * np.array([0.6, 0.8, 0]) + row * 2 * np.array([-0.8, 0.6, 0])


def images_in(folder):
    return sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda image: image.ImagePositionPatient[2])


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def test_a_series_is_ordered_rescaled_placed_and_derived(tmp_path, save_dicom):
    save_dicom(tmp_path / "in", STORED, RescaleSlope=0.5, RescaleIntercept=-100, BitsStored=12, HighBit=11)
    (tmp_path / "in/notes.txt").write_text("no image")
    shutil.copy(tmp_path / "in/IM1", tmp_path / "in/IM1 (copy)")
    source = open_source(tmp_path / "in")
    np.testing.assert_array_equal(source.read(), STORED * 0.5 - 100)
    np.testing.assert_allclose(source.affine @ [3, 5, 2, 1], [*place(3, 5, 2) * [-1, -1, 1], 1])
    values = source.read(CROP)
    values[0, 0] = 7.1, 1947.6, np.nan
    images = images_in(source.write(values, CROP, tmp_path))
    values[0, 0] = 7, 4095 * 0.5 - 100, STORED[1, 3, 5] * 0.5 - 100
    np.testing.assert_array_equal(np.dstack([apply_rescale(each.pixel_array, each) for each in images]), values)
    np.testing.assert_allclose([each.ImagePositionPatient for each in images], [place(1, 3, n) for n in (1, 3, 5)])
    assert len({each.SOPInstanceUID for each in images}) == 3
    for image in images:
        assert (image.PixelSpacing, image.ImageType[0], image.StudyInstanceUID) == ([4, 1.5], "DERIVED", "1.2.3")
        assert image.SOPInstanceUID == image.file_meta.MediaStorageSOPInstanceUID
        assert image.SourceImageSequence[0].ReferencedSOPInstanceUID.startswith("1.2.3.1.")
        assert image.SeriesInstanceUID == images[0].SeriesInstanceUID != "1.2.3.1"
    assert images_in(source.write(values + 1, CROP, tmp_path / "b"))[0].SeriesInstanceUID != images[0].SeriesInstanceUID


def test_several_series_are_listed_without_their_free_text(tmp_path, save_dicom):
    save_dicom(tmp_path, STORED, "a{}.dcm", series=3)
    save_dicom(tmp_path, STORED[:4] + 1, "1.2.840.{}", series=12)
    with pytest.raises(InputError, match=r"data\.variable: 3 \(MR 10×14×6\), 12 \(MR 4×14×6\)$"):
        open_source(tmp_path)
    for name in ("12", "1.2.3.12", "Quixote 12"):
        np.testing.assert_array_equal(open_source(tmp_path, name).read(), STORED[:4] + 1)
    assert open_source(tmp_path / "1.2.840.1").shape == (4, 14, 1)


def test_an_export_with_a_dicomdir_is_searched_through(tmp_path, save_dicom):
    study = {"StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1"}
    save_dicom(tmp_path / "in", STORED, **study)
    export = FileSet()
    for path in (tmp_path / "in").iterdir():
        export.add(path)
    export.write(tmp_path / "cd")
    for path in (tmp_path / "cd", tmp_path / "cd/DICOMDIR"):
        np.testing.assert_array_equal(open_source(path).read(), STORED)


def test_a_missing_slice_is_noted_and_a_missing_volume_refused(tmp_path, save_dicom):
    save_dicom(tmp_path / "a", STORED)
    save_dicom(tmp_path / "b", np.stack([STORED] * 2, axis=3))
    for name in ("a", "b"):
        (tmp_path / name / "IM1").unlink()
    source = open_source(tmp_path / "a")
    assert (source.affine, "not evenly spaced" in source.notes[0]) == (None, True)
    with pytest.raises(InputError, match="incomplete"):
        open_source(tmp_path / "b")


def test_no_detail_of_the_patient_gets_out_through_a_files_name(tmp_path, save_dicom):
    save_dicom(tmp_path / "in", STORED, "QUIXOTE_ALONSO.MR.{}.IMA")
    target = open_source(tmp_path / "in").write(STORED, (), tmp_path)
    assert sorted(path.name for path in target.iterdir())[0] == "00001.dcm"
    (cut := tmp_path / "in/QUIXOTE_ALONSO.MR.4.IMA").write_bytes(cut.read_bytes()[:-9])
    with pytest.raises(
        InputError, match=r"in: its file 4, in order of name, is of a kind that is not read, truncated, or not DICOM$"
    ):
        open_source(tmp_path / "in")


@pytest.mark.parametrize(
    "syntax, compress",
    [
        (uid.JPEGLosslessSV1, lambda pixels: imagecodecs.ljpeg_encode(pixels, bitspersample=16)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True)),
        (uid.RLELossless, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
        (uid.ImplicitVRLittleEndian, None),
        (uid.ExplicitVRBigEndian, None),
    ],
)
def test_transfer_syntaxes(tmp_path, dicom_image, syntax, compress):
    frames = np.moveaxis(STORED, 2, 0).astype("i2", order="C") - 2000
    image = dicom_image(frames)
    if syntax == uid.RLELossless:
        image.compress(syntax)
    elif compress:
        bits = frames if syntax == uid.JPEG2000Lossless else frames.view("u2")
        image.PixelData = encapsulate([bytes(compress(frame)) for frame in bits])
    elif syntax == uid.ExplicitVRBigEndian:
        image.PixelData = frames.byteswap().tobytes()
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    source = open_source(tmp_path / "a.dcm")
    np.testing.assert_array_equal(source.read(CROP), STORED[CROP] - 2000.0)
    assert len(source.check_writable(())) == syntax.is_compressed
    np.testing.assert_array_equal(
        pydicom.dcmread(source.write(source.read() + 1, (), tmp_path) / "a.dcm").pixel_array, frames + 1
    )


def test_an_enhanced_file_has_a_place_and_a_rescale_for_each_frame(tmp_path, dicom_image):
    order = [(level, moment) for level in (5, 0, 3, 1, 4, 2) for moment in (1, 0)]
    image = dicom_image(np.stack([STORED[:, :, level] + moment for level, moment in order]))
    orientation = item(ImageOrientationPatient=image.pop("ImageOrientationPatient").value)
    measures = item(PixelSpacing=image.pop("PixelSpacing").value)
    del image.ImagePositionPatient
    image.SharedFunctionalGroupsSequence = [
        item(PlaneOrientationSequence=[orientation], PixelMeasuresSequence=[measures])
    ]
    image.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[10, -20, 3 * level])],
            FrameContentSequence=[item(TemporalPositionIndex=moment + 1)],
            PixelValueTransformationSequence=[item(RescaleSlope=level + 1, RescaleIntercept=0)],
        )
        for level, moment in order
    ]
    image.save_as(tmp_path / "a", enforce_file_format=True)
    source, expected = open_source(tmp_path / "a"), np.stack([STORED, STORED + 1], 3) * np.arange(1, 7)[:, None]
    assert source.roles == ("space", "space", "space", "time")
    np.testing.assert_array_equal(source.read(), expected)
    restored = pydicom.dcmread(source.write(expected[CROP], CROP, tmp_path) / "a")
    np.testing.assert_array_equal(restored.pixel_array[1], STORED[:, :, 5][CROP[:2]])
    positions = [
        each.PlanePositionSequence[0].ImagePositionPatient for each in restored.PerFrameFunctionalGroupsSequence
    ]
    np.testing.assert_allclose(positions, [place(1, 3, level) for level in (5, 5, 3, 3, 1, 1)])
    assert restored.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing == [4, 1.5]


def test_a_colour_cine_keeps_its_times(tmp_path, dicom_image):
    frames = np.random.default_rng(0).integers(0, 255, (6, 10, 14, 3), dtype=np.uint8)
    image = dicom_image(frames[..., 0], FrameIncrementPointer=0x00181065, FrameTimeVector=[0, 10, 20, 30, 40, 50])
    image.set_pixel_data(frames, "RGB", 8)
    image.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    source = open_source(tmp_path / "a.dcm")
    assert source.roles == ("space", "space", "time", "colour")
    restored = pydicom.dcmread(source.write(source.read(CROP), CROP, tmp_path) / "a.dcm")
    np.testing.assert_array_equal(restored.pixel_array, frames[CROP[2], CROP[0], CROP[1]])
    assert restored.FrameTimeVector == [0, 50, 90]
    with pytest.raises(InputError, match="three colours"):
        source.check_writable((*CROP, slice(0, 1)))


def test_a_restore_follows_a_turned_nifti_mask_and_records_no_detail_of_the_patient(run, tmp_path, save_dicom):
    save_dicom(tmp_path / "in", STORED, "QUIXOTE.{}.IMA")
    observed = np.ones(STORED.shape, np.uint8)
    observed[2, 3, 1] = 0
    mask = nibabel.Nifti1Image(observed, open_source(tmp_path / "in").affine)
    nibabel.as_closest_canonical(mask).to_filename(tmp_path / "mask.nii")
    result = run("mode=restore data=file data.path=in data.mask=mask.nii solver=tnn")
    assert result.code == 0, result.err
    restored = np.dstack([image.pixel_array for image in images_in(result.folder / "restored")])
    assert np.argwhere(restored != STORED).tolist() == [[2, 3, 1]]
    records = [path.read_bytes() for path in result.folder.rglob("*.*") if path.suffix != ".dcm" and path.is_file()]
    assert not re.search(rb"(?i)quixote|PID77421", b"".join([*records, (result.out + result.err).encode()]))


def test_a_real_series_matches_its_nifti_copy(shared, tmp_path):
    source = open_source(shared / "data/mri/dicom_mr_b0")
    copy = nibabel.load(shared / "data/mri/dwi_philips.nii.gz").dataobj[..., 0]
    images = images_in(source.write(source.read().astype(np.float32), (), tmp_path))
    np.testing.assert_array_equal(np.dstack([image.pixel_array for image in images]), copy)
    np.testing.assert_allclose(source.read(), copy * float(images[0].RescaleSlope))


def values_in(folder):
    return np.dstack([apply_rescale(each.pixel_array, each) for each in images_in(folder)])


@pytest.mark.parametrize("modality", ["PT", "CT"])
def test_only_the_slice_that_cannot_hold_its_fill_gets_a_new_rescale(tmp_path, save_dicom, modality):
    save_dicom(tmp_path / "in", STORED, Modality=modality, RescaleSlope=0.01, RescaleIntercept=0)
    source, values = open_source(tmp_path / "in"), STORED * 0.01
    values[0, 0, 2], values[0, 0, 4] = 10105, -5
    values = source.storable(values, np.s_[0:10:1, 0:14:1, 0:6:1])
    assert values[0, 0, 4] == (0 if modality == "PT" else -5)
    target = source.write(values, (), tmp_path)
    slopes, intercepts = np.array([(each.RescaleSlope, each.RescaleIntercept) for each in images_in(target)]).T
    assert np.flatnonzero(slopes != 0.01).tolist() == [2]
    assert intercepts.any() == (modality == "CT")
    assert (np.abs(values_in(target) - values) <= np.where(slopes == 0.01, 1e-9, 0.501 * slopes)).all()
    assert "new" in source.writing_notes[0]


def test_the_frames_of_a_dose_grid_are_rescaled_together(tmp_path, dicom_image):
    image = dicom_image(np.moveaxis(STORED, 2, 0), DoseGridScaling=0.001, GridFrameOffsetVector=list(range(6)))
    image.save_as(tmp_path / "dose.dcm", enforce_file_format=True)
    values = STORED * 0.001
    values[0, 0, 3] = 99
    (restored,) = images_in(open_source(tmp_path / "dose.dcm").write(values, (), tmp_path))
    np.testing.assert_allclose(np.moveaxis(restored.pixel_array, 0, 2) * restored.DoseGridScaling, values, atol=8e-4)


@pytest.mark.parametrize("keyword", ["EchoTime", "EchoNumbers", "DiffusionBValue", "TriggerTime", "FrameReferenceTime"])
def test_images_with_one_number_are_ordered_by_what_else_the_header_states(tmp_path, dicom_image, keyword):
    for name, (level, volume) in zip(np.random.default_rng(0).permutation(12), np.ndindex(6, 2), strict=True):
        image = dicom_image(STORED[..., level] + volume, (0, 0, level), number=level, **{keyword: 5 + 35 * volume})
        image.SOPInstanceUID += f".{volume}"
        image.save_as(tmp_path / f"{name}.dcm", enforce_file_format=True)
    for volume in (0, 1):
        np.testing.assert_array_equal(open_source(tmp_path, volume=volume).read(), STORED + volume)


@pytest.mark.parametrize("limit", [None, -1990])
@pytest.mark.parametrize("keys", ["", "memory=1MB"])
def test_padding_is_out_of_the_fit_and_stays(run, tmp_path, save_dicom, monkeypatch, limit, keys):
    monkeypatch.setattr("trpca_cli.config.job._LIBRARIES", 0)
    monkeypatch.setattr("trpca_cli.config.job._DRAWING", 0)
    rows, columns, levels = np.ogrid[:44, :40, :8]
    truth = np.where(columns < 9, limit or -2000, 1000 + rows + columns + levels)
    stored = truth.astype(np.int16)
    stored[20:24, 9:12, 3:5] = 0
    save_dicom(tmp_path / "in", stored, RescaleSlope=1, RescaleIntercept=-1024)
    for path in (tmp_path / "in").iterdir():
        image = pydicom.dcmread(path)
        image.add_new("PixelPaddingValue", "SS", -2000)
        if limit:
            image.add_new("PixelPaddingRangeLimit", "SS", limit)
        image.save_as(path)
    done = run(f"mode=restore data=file data.path=in data.fill=-1024 solver=gp {keys}")
    assert ("tiles" in done.row) == bool(keys)
    error = np.abs(values_in(done.folder / "restored") + 1024 - truth)
    assert error.max() <= 3 and not error[stored != 0].any()


def test_padding_keeps_its_number_under_a_new_rescale_unless_it_is_the_fill(tmp_path, save_dicom):
    stored = np.where(np.arange(14)[:, None] < 3, 0, STORED + 1).astype(np.uint16)
    save_dicom(tmp_path / "in", stored, RescaleSlope=1, RescaleIntercept=-1024, PixelPaddingValue=0)
    source = open_source(tmp_path / "in")
    values = source.read()
    values[5, 5] = -1500
    target = source.write(values, (), tmp_path)
    np.testing.assert_array_equal(np.dstack([each.pixel_array for each in images_in(target)]) == 0, stored == 0)
    np.testing.assert_array_equal(values_in(target)[stored != 0], values[stored != 0])
    assert source.has_domain and not open_source(tmp_path / "in", hints=Hints(fill=-1024)).has_domain


@pytest.mark.parametrize("spacing", [2, -2])
def test_a_crop_of_a_nuclear_medicine_volume_moves_its_detector_and_counts_its_slices(tmp_path, dicom_image, spacing):
    image = dicom_image(np.moveaxis(STORED, 2, 0), SliceVector=[1, 2, 3, 4, 5, 6], NumberOfSlices=6)
    plane = {"ImagePositionPatient": [10, -20, 0], "ImageOrientationPatient": image.ImageOrientationPatient}
    del image.ImagePositionPatient, image.ImageOrientationPatient
    image.DetectorInformationSequence, image.FrameIncrementPointer = [item(**plane)], "SliceVector"
    image.SpacingBetweenSlices = spacing
    image.save_as(tmp_path / "nm.dcm", enforce_file_format=True)
    source = open_source(tmp_path / "nm.dcm")
    restored = pydicom.dcmread(next(source.write(source.read(CROP), CROP, tmp_path).iterdir()))
    first = 1 if spacing > 0 else 0
    np.testing.assert_array_equal(np.moveaxis(restored.pixel_array, 0, 2), STORED[(*CROP[:2], slice(first, 6, 2))])
    position = restored.DetectorInformationSequence[0].ImagePositionPatient
    np.testing.assert_allclose(position, place(1, 3, first * spacing / 3))
    assert (restored.SliceVector, restored.NumberOfSlices, restored.SpacingBetweenSlices) == ([1, 2, 3], 3, 2 * spacing)


def test_a_crop_of_a_pet_series_counts_its_images_anew(tmp_path, save_dicom):
    save_dicom(tmp_path / "in", STORED, Modality="PT", ImageIndex=9, NumberOfSlices=6)
    source = open_source(tmp_path / "in")
    images = images_in(source.write(source.read(CROP), CROP, tmp_path))
    assert [(each.ImageIndex, each.NumberOfSlices) for each in images] == [(1, 3), (2, 3), (3, 3)]
