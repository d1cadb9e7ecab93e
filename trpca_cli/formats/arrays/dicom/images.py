"""What the header of one DICOM file says. Nothing here keeps, or lets out, a detail of the patient."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder
from pydicom.pixels.utils import get_expected_length, pixel_dtype
from pydicom.uid import UID

from trpca_cli.errors import InputError
from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request, quiet

PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_IDENTIFIERS = ("PatientName", "PatientID", "PatientBirthDate", "AccessionNumber")
#: An item of encapsulated pixel data has a header of this size.
_SMALLEST_FRAME = 8


@contextmanager
def redacted_errors(request: Request, failure: str) -> Iterator[None]:
    """pydicom's own messages quote the values that it failed on."""
    try:
        with quiet():
            yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        raise request.error(failure + cause) from None


def read_dataset(path: Path) -> Dataset:
    """Large values, such as the pixels, are read when they are first used."""
    dataset = pydicom.dcmread(path, defer_size=1024, force=True)
    # Files from before 1993's Part 10 have no file header.
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def holder(dataset: Dataset, number: int, sequence: str) -> Dataset:
    """Where a frame's attributes of one kind are: in its own group, in the shared group, or in the file itself."""
    groups = [dataset.PerFrameFunctionalGroupsSequence[number]] if "PerFrameFunctionalGroupsSequence" in dataset else []
    groups += dataset.get("SharedFunctionalGroupsSequence", [])
    return next((group[sequence][0] for group in groups if group.get(sequence)), dataset)


def plane_holder(dataset: Dataset, number: int, sequence: str) -> Dataset:
    """As `holder`, but a reconstruction of nuclear medicine has the plane of its first slice with its detector."""
    if "SliceVector" in dataset and dataset.get("DetectorInformationSequence"):
        detector = dataset.DetectorInformationSequence[0]
        return detector if detector.get("ImagePositionPatient") else dataset
    return holder(dataset, number, sequence)


def _vector(value: Any, length: int) -> np.ndarray | None:
    return np.array(value, float) if value is not None and np.size(value) == length else None


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    #: Its index in that file.
    number: int
    #: The centre of the first pixel, and the steps to the next row and column, in the patient's LPS millimetres.
    position: np.ndarray | None
    steps: np.ndarray | None
    thickness: float
    encoding: Encoding
    #: The lowest and the highest stored number that only pad the picture to a rectangle.
    padding: tuple[int, int] | None
    #: Sorts the frames at one position.
    rank: tuple[float | str, ...]
    is_timed: bool
    is_diffusion: bool

    def is_padding(self, pixels: np.ndarray) -> np.ndarray:
        low, high = self.padding or (1, 0)
        return (low <= pixels) & (pixels <= high)

    @property
    def writing(self) -> Encoding:
        """Its encoding, in which no value becomes padding."""
        if self.padding is None:
            return self.encoding
        (low, high), (least, most) = self.padding, self.encoding.limits
        if low == high:
            return self.encoding.with_gaps(low)
        return replace(self.encoding, storable=(high + 1, most) if most - high > low - least else (least, low - 1))


@dataclass(frozen=True)
class Image:
    path: Path
    uid: str
    series_uid: str
    series_number: str
    #: Free text, which may name the patient: it can be asked for, but is never shown.
    description: str
    modality: str
    unit: str
    syntax: UID
    #: Rows, columns and samples.
    size: tuple[int, int, int]
    #: Whether the pixels are bits or indices into a palette.
    holds_labels: bool
    has_value_table: bool
    frames: list[Frame]


def identifiers(dataset: Dataset) -> set[str]:
    """The words that would give the patient away in a file's name, where some scanners put them."""
    text = " ".join(str(dataset.get(keyword) or "") for keyword in _IDENTIFIERS)
    return {word for word in re.findall(r"[^\W_]+", text.lower()) if len(word) > 1}


def image_of(dataset: Dataset, path: Path) -> Image | None:
    """None for a whole file that is no image, such as a report or a DICOMDIR."""
    if not any(keyword in dataset for keyword in PIXEL_KEYWORDS):
        kind = UID(dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.SOPClassUID)
        if "Image" in kind.name or not ("SeriesInstanceUID" in dataset or kind == uid.MediaStorageDirectoryStorage):
            raise ValueError("an image without pixels")
        return None
    syntax, count = dataset.file_meta.TransferSyntaxUID, int(dataset.get("NumberOfFrames") or 1)
    needed = count * _SMALLEST_FRAME if syntax.is_compressed else get_expected_length(dataset)
    pixels: Any = next(
        dataset.get_item(keyword, keep_deferred=True) for keyword in PIXEL_KEYWORDS if keyword in dataset
    )
    if needed > (pixels.length if syntax.is_deflated else path.stat().st_size - pixels.value_tell):
        raise ValueError("fewer pixels than the header states")
    return Image(
        path,
        str(dataset.get("SOPInstanceUID", "")),
        str(dataset.get("SeriesInstanceUID", "")),
        str(int(dataset.get("SeriesNumber") or 0)),
        str(dataset.get("SeriesDescription", "")),
        "".join(re.findall("^[A-Z]{2,8}$", str(dataset.get("Modality")))),
        _unit(dataset),
        syntax,
        (int(dataset.Rows), int(dataset.Columns), int(dataset.get("SamplesPerPixel") or 1)),
        dataset.get("PhotometricInterpretation") == "PALETTE COLOR" or dataset.BitsAllocated == 1,
        "ModalityLUTSequence" in dataset,
        [_frame(dataset, path, number) for number in range(count)],
    )


def can_decode(syntax: UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _unit(dataset: Dataset) -> str:
    """PS3.3 C.8.2.1: a CT image states its type only if that is not Hounsfield units."""
    rescale = holder(dataset, 0, "PixelValueTransformationSequence")
    stated = str(dataset.get("Units") or dataset.get("DoseUnits") or rescale.get("RescaleType") or "")
    usual = "HU" if dataset.get("Modality") == "CT" else ""
    # Only known codes, since free text may name the patient.
    return {"": usual, "HU": "HU", "BQML": "Bq/ml", "GML": "g/ml", "CNTS": "counts", "GY": "Gy"}.get(stated, "")


def _frame(dataset: Dataset, path: Path, number: int) -> Frame:
    measures = holder(dataset, number, "PixelMeasuresSequence")
    position = _vector(plane_holder(dataset, number, "PlanePositionSequence").get("ImagePositionPatient"), 3)
    axes = _vector(plane_holder(dataset, number, "PlaneOrientationSequence").get("ImageOrientationPatient"), 6)
    spacing = _vector(measures.get("PixelSpacing"), 2)
    # The orientation gives the direction along a row first, but the spacing gives the distance between rows first.
    steps = None if axes is None or spacing is None else axes.reshape(2, 3)[::-1] * spacing[:, None]
    if "GridFrameOffsetVector" in dataset and position is not None and axes is not None:
        offsets = np.atleast_1d(np.array(dataset.GridFrameOffsetVector, float))
        position = position + np.cross(axes[:3], axes[3:]) * (offsets[number] - offsets[0])
    elif "SliceVector" in dataset and position is not None and axes is not None:
        # PS3.3 C.8.4.15: the spacing has a sign, and counts along the normal.
        depth = (np.atleast_1d(dataset.SliceVector)[number] - 1) * float(dataset.get("SpacingBetweenSlices") or 0)
        position = position + np.cross(axes[:3], axes[3:]) * depth
    rescale = holder(dataset, number, "PixelValueTransformationSequence")
    slope = float(rescale.get("RescaleSlope") or dataset.get("DoseGridScaling") or 1)
    intercept = float(rescale.get("RescaleIntercept") or 0)
    stored, valid = pixel_dtype(dataset, as_float="PixelData" not in dataset).newbyteorder("="), (-np.inf, np.inf)
    if stored.kind != "f":
        levels = 2 ** int(dataset.BitsStored)
        valid = (0, levels - 1) if stored.kind == "u" else (-levels // 2, levels // 2 - 1)
    content = holder(dataset, number, "FrameContentSequence")
    moment = int(content.get("TemporalPositionIndex") or dataset.get("TemporalPositionIdentifier") or 0)
    return Frame(
        path,
        number,
        position,
        steps,
        abs(float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 1)),
        Encoding(stored, slope, intercept, storable=valid, adjustable=_adjustable(dataset, number, rescale)),
        _padding(dataset, stored),
        (moment, *_contrast(dataset, number), int(dataset.get("InstanceNumber") or 0), str(dataset.get("ImageType"))),
        moment > 1 or "FrameTime" in dataset or "FrameTimeVector" in dataset,
        bool(holder(dataset, number, "MRDiffusionSequence").get("DiffusionBValue")),
    )


def _adjustable(dataset: Dataset, number: int, rescale: Dataset) -> Literal["nothing", "scale", "scale and offset"]:
    # These tables start from the stored numbers, and would go wrong.
    is_mapped = holder(dataset, number, "RealWorldValueMappingSequence") is not dataset
    if is_mapped or "RealWorldValueMappingSequence" in dataset or "ModalityLUTSequence" in dataset:
        return "nothing"
    if rescale.get("RescaleSlope"):
        # The standard gives PET an intercept of 0.
        return "scale" if dataset.get("Modality") == "PT" else "scale and offset"
    return "scale" if dataset.get("DoseGridScaling") else "nothing"


def _padding(dataset: Dataset, stored: np.dtype) -> tuple[int, int] | None:
    stated = [dataset.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if not isinstance(stated[0], int) or stored.kind == "f" or dataset.get("SamplesPerPixel", 1) != 1:
        return None
    # Some scanners write a negative number as an unsigned one.
    numbers = np.array([each for each in stated if isinstance(each, int)]).astype(stored)
    return int(numbers.min()), int(numbers.max())


def _contrast(dataset: Dataset, number: int) -> list[float]:
    """What tells the images of one slice apart where their numbers do not: echo, b-value, trigger and frame time."""
    stated = (
        holder(dataset, number, "MREchoSequence").get("EffectiveEchoTime") or dataset.get("EchoTime"),
        dataset.get("EchoNumbers"),
        holder(dataset, number, "MRDiffusionSequence").get("DiffusionBValue"),
        holder(dataset, number, "CardiacSynchronizationSequence").get("NominalCardiacTriggerDelayTime")
        or dataset.get("TriggerTime"),
        dataset.get("FrameReferenceTime"),
    )
    return [float(np.ravel(value or 0)[0]) for value in stated]
