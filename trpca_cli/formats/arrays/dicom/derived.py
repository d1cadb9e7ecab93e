"""An image of the derived series: the input's own header, with new pixels, new UIDs and the geometry of the crop."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import DSfloat

from trpca_cli.formats.arrays.dicom.images import PIXEL_KEYWORDS, Frame, holder, plane_holder
from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.regions import Region

#: These describe the input's pixels or its bytes, and would be wrong.
_STALE = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries", "LargestPixelValueInSeries"),
    *("IconImageSequence", "ExtendedOffsetTable", "ExtendedOffsetTableLengths", "DigitalSignaturesSequence"),
)
#: Viewers sort by the series' number, and by custom a derived one follows at such a distance.
_SERIES_OFFSET = 1000
_LONGEST_DESCRIPTION = 64
_SUFFIX = " restored"


def _decimals(values: Sequence[float] | np.ndarray) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]


def set_pixels(dataset: Dataset, pixels: np.ndarray) -> None:
    """`pixels` is frames × rows × columns (× 3), in the stored type."""
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    is_little = dataset.file_meta.TransferSyntaxUID.is_little_endian
    content = pixels.astype(pixels.dtype.newbyteorder("<" if is_little else ">")).tobytes()
    kind = {"f4": "OF", "f8": "OD"}.get(pixels.dtype.str[1:], "OB" if pixels.itemsize == 1 else "OW")
    keyword = next(keyword for keyword in PIXEL_KEYWORDS if keyword in dataset)
    dataset.add_new(keyword, kind, content + bytes(len(content) % 2))
    dataset.Rows, dataset.Columns = pixels.shape[1:3]
    if pixels.ndim == 4:
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
    for keyword in _STALE:
        dataset.pop(keyword, None)


def set_rescale(rescale: Dataset, encoding: Encoding) -> None:
    """`rescale` holds the attributes of the frames that have this encoding."""
    slope, intercept = _decimals([float(encoding.scale), float(encoding.offset)])
    if rescale.get("RescaleSlope"):
        rescale.RescaleSlope, rescale.RescaleIntercept = slope, intercept
    else:
        rescale.DoseGridScaling = slope


def mark_derived(dataset: Dataset, digest: str, number: int) -> None:
    """The UIDs follow from `digest`, so that they are the same exactly when the result is."""
    source = Dataset()
    source.ReferencedSOPClassUID = dataset.get("SOPClassUID")
    source.ReferencedSOPInstanceUID = dataset.get("SOPInstanceUID")
    dataset.SourceImageSequence = [source]
    dataset.DerivationDescription = "Gaps and damaged values were replaced by trpca-run"
    dataset.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[digest, str(dataset.get("SeriesInstanceUID"))])
    dataset.SeriesNumber = (int(dataset.get("SeriesNumber") or 0) + _SERIES_OFFSET) % 2**31
    description = str(dataset.get("SeriesDescription") or "")[: _LONGEST_DESCRIPTION - len(_SUFFIX)]
    dataset.SeriesDescription = (description + _SUFFIX).strip()
    dataset.ImageType = ["DERIVED", *(list(np.atleast_1d(dataset.get("ImageType", []))[1:]) or ["SECONDARY"])]
    for keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for element in (element for group in dataset.get(keyword, []) for element in group.iterall()):
            if element.keyword == "FrameType" and element.VM > 1:
                element.value[0] = "DERIVED"
    # The preamble may be a TIFF header that points into the old bytes.
    dataset.preamble = bytes(128)
    instance = uid.generate_uid(entropy_srcs=[dataset.SeriesInstanceUID, str(number)])
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = instance


def crop(dataset: Dataset, frames: Sequence[Frame], region: Region) -> None:
    """Keep these frames, in the file's order, and the region's rows and columns."""
    starts, steps = (np.array(each) for each in zip(*((part.start, part.step) for part in region[:2]), strict=True))
    numbers, count = [frame.number for frame in frames], int(dataset.get("NumberOfFrames") or 1)
    is_enhanced = "PerFrameFunctionalGroupsSequence" in dataset
    for frame in frames if is_enhanced else frames[:1]:
        if frame.position is not None and frame.steps is not None:
            place = plane_holder(dataset, frame.number, "PlanePositionSequence")
            place.ImagePositionPatient = _decimals(frame.position + starts @ frame.steps)
    # Frames may share their measures, which must grow only once.
    for measures in {
        id(each): each for each in (holder(dataset, n, "PixelMeasuresSequence") for n in numbers)
    }.values():
        for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
            if measures.get(keyword) and (steps > 1).any():
                measures[keyword].value = _decimals(np.array(measures[keyword].value, float) * steps)
        if measures.get("SpacingBetweenSlices") and region[2].step > 1:
            measures.SpacingBetweenSlices = _decimals([measures.SpacingBetweenSlices * region[2].step])[0]
    if len(numbers) < count:
        _keep_frames(dataset, numbers, count)


def _keep_frames(dataset: Dataset, numbers: list[int], count: int) -> None:
    dataset.NumberOfFrames = len(numbers)
    if "PerFrameFunctionalGroupsSequence" in dataset:
        dataset.PerFrameFunctionalGroupsSequence = [dataset.PerFrameFunctionalGroupsSequence[n] for n in numbers]
    if dataset.get("FrameTime") and len(numbers) > 1:
        dataset.FrameTime = _decimals([dataset.FrameTime * (numbers[1] - numbers[0])])[0]
    for tag in np.atleast_1d(dataset.get("FrameIncrementPointer", [])).tolist():
        if tag in dataset and count == (element := dataset[tag]).VM:
            if element.keyword == "FrameTimeVector":
                element.value = _decimals([0, *np.diff(np.cumsum(np.array(element.value, float))[numbers])])
            elif element.keyword == "GridFrameOffsetVector":
                element.value = _decimals([element.value[n] - element.value[numbers[0]] for n in numbers])
            elif element.keyword == "SliceVector":
                kept, ranks = np.unique([element.value[n] for n in numbers], return_inverse=True)
                element.value, dataset.NumberOfSlices = (ranks + 1).tolist(), len(kept)
            else:
                element.value = [element.value[n] for n in numbers]


def renumber(dataset: Dataset, place: Sequence[int], counts: Sequence[int]) -> None:
    """A PET image states its place among the slices and the times of its series, and how many there are."""
    (level, moment), (levels, moments) = (*place, 0)[:2], (*counts, 1)[:2]
    dataset.ImageIndex, dataset.NumberOfSlices = moment * levels + level + 1, levels
    if "NumberOfTimeSlices" in dataset:
        dataset.NumberOfTimeSlices = moments
    elif "NumberOfTimeSlots" in dataset and dataset.get("NumberOfRRIntervals", 1) == 1:
        dataset.NumberOfTimeSlots = moments


def drop_pixel_places(dataset: Dataset) -> None:
    """Overlays and ultrasound regions are placed by the uncropped rows and columns."""
    dataset.pop("SequenceOfUltrasoundRegions", None)
    del dataset[0x60000000:0x60200000]
