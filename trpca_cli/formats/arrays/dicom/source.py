"""A DICOM series, from a folder or from one file, as rows × columns × slices (× volumes) (× colours)."""

import hashlib
import io
from collections import defaultdict
from pathlib import Path

import numpy as np
from natsort import natsorted
from pydicom import Dataset, dcmwrite
from pydicom.pixels import iter_pixels

from trpca_cli.errors import InputError
from trpca_cli.formats.arrays.dicom import decoders, derived, series
from trpca_cli.formats.arrays.dicom.images import (
    Frame,
    Image,
    can_decode,
    holder,
    identifiers,
    image_of,
    read_dataset,
    redacted_errors,
)
from trpca_cli.formats.conversion import value_range
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.meaning import Meaning, upright
from trpca_cli.formats.recognition import is_dicom
from trpca_cli.formats.regions import Region, Values, indices, region_shape
from trpca_cli.formats.source import RESCALED, Source
from trpca_cli.roles import Role, Roles

_UNREAD = "is of a kind that is not read, truncated, or not DICOM"
#: A frame, and the index of its picture in a region's values.
_Placed = tuple[Frame, tuple[slice | int, ...]]


class DicomSource(Source):
    kind = "scan"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        decoders.register()
        self.images = {image.path: image for image in series.pick_series(self._find_images(), request)}
        images = list(self.images.values())
        if unknown := [image.syntax for image in images if not can_decode(image.syntax)]:
            raise request.error(f"its pixels are compressed as {unknown[0].name}, which is not read")
        if images[0].holds_labels:
            raise request.error("its pixels are single bits or indices into a palette, not measurements")
        if images[0].has_value_table:
            self.notes.append("The series maps its pixels to values by a table. The stored pixels are what is solved.")
        frames = np.array(series.arrange(images, request), object)
        self.affine = series.affine_of(list(frames[:, 0]))
        if self.affine is None and len(frames) > 1:
            self.notes.append("The slices are not evenly spaced: some may be missing. They are solved as they come.")
        is_timed, is_diffusion = any(f.is_timed for f in frames.flat), any(f.is_diffusion for f in frames.flat)
        volumes = Role.ITEM if is_diffusion else Role.TIME if is_timed else None
        self.frame_roles: Roles = (Role.SPACE, volumes)
        if min(frames.shape) > 1 and (volume := request.pick_volume(frames.shape[1], "volumes")) is not None:
            frames = frames[:, [volume]]
        if frames.shape[1] == 1:
            frames, self.frame_roles = frames[:, 0], (Role.SPACE,)
        elif len(frames) == 1:
            frames, self.frame_roles, self.affine = frames[0], (volumes,), None
        self.frames, (rows, columns, samples) = frames, images[0].size
        self.shape = (rows, columns, *frames.shape, *[samples] * (samples > 1))
        self.storage_order, self.grain = tuple(range(2, 2 + frames.ndim)), (rows, columns, *[1] * frames.ndim, samples)
        self.dtype = np.result_type(*{frame.encoding.dtype for frame in frames.flat})
        self.has_domain = any(map(self._is_padded, frames.flat))
        if self.has_domain:
            self.notes.append("Pixels with the series' PixelPaddingValue are no data, and stay as they are.")

    def _find_images(self) -> list[Image]:
        """A DICOMDIR stands for the folders beside it."""
        folder = self.path.parent if self.path.name.upper() == "DICOMDIR" else self.path
        has_index = folder.is_dir() and any(path.name.upper() == "DICOMDIR" for path in folder.iterdir())
        found = folder.glob("**/*" if has_index else "*") if folder.is_dir() else [folder]
        self._candidates = natsorted((path for path in found if path == self.path or is_dicom(path)), key=str)
        self._private_words: set[str] = set()
        images, unread = [], []
        for path in self._candidates:
            try:
                with redacted_errors(self.request, _UNREAD):
                    dataset = read_dataset(path)
                    self._private_words |= identifiers(dataset)
                    images.append(image_of(dataset, path))
            except InputError:
                unread.append(path)
        if unread:
            raise self.request.error(f"{self._mention(unread[0])} {_UNREAD}")
        if not any(images):
            raise self.request.error("it holds no DICOM image")
        return [image for image in images if image]

    def _is_private(self, path: Path) -> bool:
        return any(word in path.stem.lower() for word in self._private_words)

    def _mention(self, path: Path) -> str:
        if path == self.path:
            return "it"
        return (
            f"its file {self._candidates.index(path) + 1}, in order of name," if self._is_private(path) else path.name
        )

    @property
    def meaning(self) -> Meaning:
        unit = next(iter(self.images.values())).unit
        return Meaning(unit=unit, directions=upright(self.affine, self.dims) or {"column": "x", "row": "down"})

    @property
    def roles(self) -> Roles:
        return (Role.SPACE, Role.SPACE, *self.frame_roles, Role.COLOUR)[: len(self.shape)]

    @property
    def dims(self) -> tuple[str, ...]:
        third = "slice" if self.frame_roles[0] is Role.SPACE else "frame"
        return ("row", "column", *(third, "volume")[: self.frames.ndim], "colour")[: len(self.shape)]

    def files(self) -> list[Path]:
        return list(self.images)

    def target_name(self) -> str:
        return "restored"

    def _by_file(self, region: Region) -> dict[Path, list[_Placed]]:
        files = defaultdict(list)
        for place, frame in np.ndenumerate(self.frames[region[2 : 2 + self.frames.ndim]]):
            files[frame.path].append((frame, (slice(None), slice(None), *place)))
        return {path: sorted(placed, key=lambda each: each[0].number) for path, placed in files.items()}

    def _pixels(self, path: Path, placed: list[_Placed], region: Region) -> list[np.ndarray]:
        image = self.images[path]
        with redacted_errors(self.request, f"{self._mention(path)} {_UNREAD}"):
            # Given a path, pydicom reads only the frames that are wanted.
            file = path if len(image.frames) > 1 and not image.syntax.is_deflated else read_dataset(path)
            frames = iter_pixels(file, indices=[frame.number for frame, _ in placed])
            return [pixels[(*region[:2], *region[2 + self.frames.ndim :])].copy() for pixels in frames]

    def load(self, region: Region) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype)
        for path, placed in self._by_file(region).items():
            for (frame, place), pixels in zip(placed, self._pixels(path, placed, region), strict=True):
                values[place] = frame.encoding.decode(pixels)
        return values

    def _is_padded(self, frame: Frame) -> bool:
        """Unless `data.fill` says that its padding is to be filled."""
        fill = self.request.hints.fill
        return frame.padding is not None and (fill is None or not frame.is_padding(np.rint(frame.encoding.pack(fill))))

    def domain(self, region: Region) -> np.ndarray:
        inside = np.ones(region_shape(region), bool)
        for path, placed in self._by_file(region).items():
            for (frame, place), pixels in zip(placed, self._pixels(path, placed, region), strict=True):
                if self._is_padded(frame):
                    inside[place] = ~frame.is_padding(pixels)
        return inside

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        held = values.copy()
        for placed in self._by_file(region).values():
            for frame, place in placed:
                held[place] = frame.writing.clip(values[place], self.request.hints.fill)
        return held

    def _cuts_pictures(self, region: Region) -> bool:
        return region_shape(region[:2]) != self.shape[:2]

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        if self.roles[-1] is Role.COLOUR and len(indices(region[-1])) != 3:
            raise self.request.error("data.crop must keep the three colours of a DICOM image")
        path, placed = next(iter(self._by_file(region).items()))
        with redacted_errors(self.request, "its header breaks the standard, so that no series can be derived from it"):
            dataset, frame = read_dataset(path), placed[0][0]
            has_places = "SequenceOfUltrasoundRegions" in dataset or len(dataset[0x60000000:0x60200000])
            self._derive(dataset, np.zeros((1, 1, 1), frame.encoding.stored), [frame], region, "", 0, io.BytesIO())
        losses = []
        if any(image.syntax.is_compressed for image in self.images.values()):
            losses.append("The restored series is not compressed.")
        if has_places and self._cuts_pictures(region):
            losses.append("The crop drops the series' overlays and ultrasound regions.")
        return losses

    def save_values(self, values: Values, region: Region, target: Path) -> None:
        """Each frame may have a rescale of its own, so `save` converts the values."""
        self.save(values, self._bounded(region), target)

    def save(self, stored: Values, region: Region, target: Path) -> None:
        files = self._by_file(region)
        places = repr([(self.images[path].uid, [frame.number for frame, _ in files[path]]) for path in files])
        digest = hashlib.sha256(f"{region}{places}".encode())
        for piece in self.pieces(stored.shape):
            digest.update(np.ascontiguousarray(stored[piece]).data)
        # A name that was the old UID would mislead, and one that names the patient would enter the run's record.
        keeps_names = len({path.name for path in files}) == len(files) and not any(
            self._is_private(path) or self.images[path].uid in path.name for path in files
        )
        target.mkdir(exist_ok=True)
        for number, (path, placed) in enumerate(files.items(), 1):
            pictures = self._pixels(path, placed, region)
            frames, copy = [frame for frame, _ in placed], target / (path.name if keeps_names else f"{number:05}.dcm")
            with redacted_errors(self.request, f"the image derived from {self._mention(path)} cannot be written"):
                dataset = read_dataset(path)
                pixels = self._encoded(dataset, stored, placed, pictures)
                if "ImageIndex" in dataset and region_shape(region)[2:] != self.shape[2:]:
                    self._renumber(dataset, placed[0], region)
                self._derive(dataset, pixels, frames, region, digest.hexdigest(), number, copy)

    def _renumber(self, dataset: Dataset, placed: _Placed, region: Region) -> None:
        place, counts = [index for index in placed[1] if isinstance(index, int)], region_shape(region)[2:]
        if self.frame_roles[0] is not Role.SPACE:
            place, counts = [0, *place], (1, *counts)
        derived.renumber(dataset, place, counts)

    def _encoded(
        self, dataset: Dataset, values: Values, placed: list[_Placed], pictures: list[np.ndarray]
    ) -> np.ndarray:
        """The stored pixels of one file. Where its rescale cannot hold the values, `dataset` gets a new one."""
        rescales = [holder(dataset, frame.number, "PixelValueTransformationSequence") for frame, _ in placed]
        sharing = defaultdict(list)
        for number, rescale in enumerate(rescales):
            sharing[id(rescale)].append(number)

        def own_values(number: int) -> np.ndarray:
            """With NaN for the padding that stays."""
            (frame, place), picture = placed[number], pictures[number]
            own = values[place]
            stays = frame.is_padding(picture) & (own == frame.encoding.decode(picture).astype(own.dtype))
            return np.where(stays, np.nan, own)

        pixels = np.stack(pictures)
        for numbers in sharing.values():
            frame = placed[numbers[0]][0]
            new = writing = frame.writing
            if writing.can_rescale:
                new = writing.holding(*value_range(map(own_values, numbers)))
            if new is not writing:
                derived.set_rescale(rescales[numbers[0]], new)
                self.writing_notes = [RESCALED]
            for number in numbers:
                own, picture = own_values(number), pictures[number]
                encoded = new.encode(own, picture, self.request.hints.fill, writing)
                # DICOM has no mark of a gap, so what is left empty keeps its value, and padding its number.
                kept = np.where(frame.is_padding(picture), picture, new.repack(picture, writing))
                pixels[number] = np.where(np.isnan(own), kept, encoded)
        return pixels

    def _derive(
        self,
        dataset: Dataset,
        pixels: np.ndarray,
        frames: list[Frame],
        region: Region,
        digest: str,
        number: int,
        file: Path | io.BytesIO,
    ) -> None:
        if region_shape(region) != self.shape or len(frames) < len(self.images[frames[0].path].frames):
            derived.crop(dataset, frames, region)
        if self._cuts_pictures(region):
            derived.drop_pixel_places(dataset)
        derived.set_pixels(dataset, pixels)
        derived.mark_derived(dataset, digest, number)
        dcmwrite(file, dataset, enforce_file_format=True)
