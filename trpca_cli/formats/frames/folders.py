"""A folder of pictures, as the frames of a video in natural order."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.folder_listing import visible_files
from trpca_cli.formats.frames.frame_stack import FrameStack
from trpca_cli.formats.frames.members import open_member, require_alike
from trpca_cli.formats.frames.pixels import count_channels, has_colour, sample
from trpca_cli.formats.regions import Deferred, Region, indices, whole
from trpca_cli.formats.source import Source

_TIFF = (".tif", ".tiff")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *_TIFF)


def open_folder(request: Request) -> Source:
    paths = visible_files(request.path, _PICTURES)
    tiffs = [path for path in paths if path.suffix.lower() in _TIFF]
    if tiffs:
        from trpca_cli.formats.frames.tiff import is_map

        tiffs = tiffs if any(open_member(request, path, is_map) for path in tiffs) else []
    # GDAL also writes a header beside other files, so headers count only where there are no pictures.
    if scenes := tiffs or (not paths and visible_files(request.path, (".hdr",))):
        from trpca_cli.formats.frames.scenes import SceneFolder

        return SceneFolder(request, scenes, left_out=[path.name for path in paths if path.suffix.lower() not in _TIFF])
    if not paths:
        folders = sorted(path.name for path in request.path.iterdir() if path.is_dir() and path.name[0] != ".")
        hint = f". Name one of its folders: {listing(folders)}" if folders else ""
        raise request.error(f"the folder holds no frames ({' '.join(_PICTURES)} .hdr){hint}")
    return FrameFolder(request, paths)


def _open_frame(request: Request) -> Source:
    picture: Source
    if request.path.suffix.lower() in _TIFF:
        from trpca_cli.formats.frames.tiff import TiffSource

        picture = TiffSource(request)
    else:
        from trpca_cli.formats.frames.pictures import PictureSource

        picture = PictureSource(request, is_frame=True)
    if picture.kind != "image" or picture.shape[2] not in (1, 3):
        raise request.error("a frame must be one grey or colour picture, but this has several pages or bands")
    return picture


class FrameFolder(FrameStack):
    def __init__(self, request: Request, paths: list[Path]) -> None:
        super().__init__(request)
        self.pictures = [open_member(request, path, _open_frame) for path in paths]
        require_alike(request, self.pictures, "frames have mixed sizes", lambda one: "{}×{}".format(*one.shape))
        require_alike(request, self.pictures, "frames have mixed bit depths", lambda one: one.dtype)
        height, width, _ = self.pictures[0].shape
        self.shape, self.dtype = (height, width, len(paths)), self.pictures[0].dtype
        self.grain = self.frame_grain
        coloured = [number for number, picture in enumerate(self.pictures) if picture.shape[2] == 3]
        if coloured:
            chosen = [coloured[place] for place in sample(len(coloured), height, width)]
            self.set_channels(count_channels(self.frames(chosen), height, width))

    @property
    def coords(self) -> Mapping[str, Any]:
        return {"frame": [picture.path.name for picture in self.pictures]}

    def files(self) -> list[Path]:
        return [picture.path for picture in self.pictures]

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return (self.pictures[number].read() for number in numbers)

    def target_name(self) -> str:
        return "restored"

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        losses = (loss for picture in self.pictures[region[2]] for loss in picture.check_writable(region[:2]))
        return super().check_writable(region) + list(dict.fromkeys(losses))

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        target.mkdir(exist_ok=True)
        for place, number in enumerate(indices(region[2])):
            picture = self.pictures[number]
            part = (*region[:2], whole(picture.shape)[2])
            pixels = self.patched(picture.read(part), stored, region, place)
            # A grey file among colour ones stays grey unless a repair gives it colour.
            pixels = pixels if has_colour(pixels) else pixels[..., : picture.shape[2]]
            picture.save(pixels, part, target / picture.path.name)
