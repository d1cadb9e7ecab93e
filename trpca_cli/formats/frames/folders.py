"""A folder of pictures, as the frames of a video in natural order."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from trpca_cli.formats.file_request import Request, listing, size_text
from trpca_cli.formats.folder_listing import visible_files
from trpca_cli.formats.frames.frame_stack import FrameStack, each_frame
from trpca_cli.formats.frames.pictures import PictureSource
from trpca_cli.formats.frames.tiff import TiffSource
from trpca_cli.formats.source import LOSSLESS_NAME, Region, Source, indices, whole

_TIFF = (".tif", ".tiff")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *_TIFF)


class FolderSource(FrameStack):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.pictures = [self._open(path) for path in visible_files(self.path, _PICTURES)]
        if not self.pictures:
            folders = sorted(path.name for path in self.path.iterdir() if path.is_dir() and path.name[0] != ".")
            hint = f". Name one of its folders: {listing(folders)}" if folders else ""
            raise request.error(f"the folder holds no frames ({' '.join(_PICTURES)}){hint}")
        first = self.pictures[0]
        for picture in self.pictures:
            if picture.shape[:2] != first.shape[:2]:
                found, expected = (f"{p.path.name} is {size_text(p.shape[:2])}" for p in (picture, first))
                raise request.error(f"its frames have mixed sizes: {found}, but {expected}")
            if picture.dtype != first.dtype:
                found, expected = (f"{p.path.name} is {p.dtype}" for p in (picture, first))
                raise request.error(f"its frames have mixed bit depths: {found}, but {expected}")
        self.shape = (*first.shape[:2], len(self.pictures))
        self.dtype = first.dtype
        self.find_channels(self.frames([n for n in self.probe_numbers() if self.pictures[n].shape[2] == 3]))

    def _open(self, path: Path) -> Source:
        request = Request(path, key=self.request.key)
        request.require_file()
        with request.reading():
            picture = TiffSource(request) if path.suffix.lower() in _TIFF else PictureSource(request)
        if picture.kind != "image" or picture.shape[2] not in (1, 3):
            raise request.error("a frame must be one grey or colour picture, but this has several pages or bands")
        return picture

    def files(self) -> list[Path]:
        return [picture.path for picture in self.pictures]

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return (self.pictures[n].read(whole(self.pictures[n].shape)) for n in numbers)

    def target_name(self) -> str:
        return "restored"

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        target.mkdir(exist_ok=True)
        for number, frame in zip(indices(region[2]), each_frame(stored), strict=True):
            picture = self.pictures[number]
            name = picture.path.name
            pixels = np.broadcast_to(frame, (*frame.shape[:2], max(frame.shape[2], picture.shape[2])))
            part = (*region[:2], whole(picture.shape)[2])
            if isinstance(picture, PictureSource):
                picture.save_with_copy(pixels, part, target / name, target.with_name(LOSSLESS_NAME) / f"{name}.png")
            else:
                picture.save_values(pixels, part, target / name)
