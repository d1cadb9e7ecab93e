"""`data=video`: frames, with their true background and foreground where these are known."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import model_validator

from trpca_cli.data.colours import to_grey
from trpca_cli.data.companions import covered_axes
from trpca_cli.data.dataset import Dataset, Header, as_shape, shape_text, with_depth
from trpca_cli.data.generators import moving_objects
from trpca_cli.data.imagery import MOST_COLOURS, FileOrGenerated, pictures_along
from trpca_cli.data.opening import opened
from trpca_cli.errors import InputError
from trpca_cli.formats import Source
from trpca_cli.formats.frames.frame_stack import FrameStack
from trpca_cli.roles import Role, Roles


class Video(FileOrGenerated):
    name = "video"
    defaults_file = "data/video"
    look = "slices"
    description = "a generated video"

    background: str | None
    foreground: str | None

    @model_validator(mode="before")
    @classmethod
    def _finds_frames_beside_masks(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """Change-detection sets keep `input` or `in` beside `groundtruth`, so the folder above both will do."""
        if isinstance(keys.get("path"), str):
            inside = {folder.name.lower(): str(folder) for folder in Path(keys["path"]).glob("*/")}
            if frames := inside.get("input") or inside.get("in"):
                return keys | {"path": frames, "foreground": keys.get("foreground") or inside.get("groundtruth")}
        return keys

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        if len(shape) == 4 and min(shape[2:]) <= MOST_COLOURS:  # MATLAB puts the colours before the frames.
            later = (Role.TIME, Role.COLOUR) if shape[3] <= MOST_COLOURS else (Role.COLOUR, Role.TIME)
            return Role.SPACE, Role.SPACE, *later
        return pictures_along(Role.TIME, shape)

    def _background(self, path: str) -> Source:
        source, frame = opened(path, "data.background"), self.source().shape[:2]
        if with_depth(source.shape) not in ((*frame, 1), (*frame, 3)):
            found = f"has shape {shape_text(source.shape)}"
            raise InputError(f"data.background: {path} {found}, but should be one picture of {shape_text(frame)}")
        return source

    def _foreground(self, path: str) -> Source:
        source = self.companion(path, "data.foreground")
        if len(covered_axes(source, self.source(), self.file_roles())) < 3:
            raise source.request.error("it is one picture, but a mask for each frame is needed")
        return source

    def header(self, restoring: bool) -> Header:
        header = super().header(restoring)
        if self.path and len(self.source().shape) == 2 and self.roles is None:
            raise self.source().request.error(
                f"it is a matrix, {shape_text(self.source().shape)}, but a video is height × width × frames. "
                "If it holds pixels × frames, reshape it, or run it with data=file"
            )
        sources = [self._background(self.background)] if self.background else []
        sources += [self._foreground(self.foreground)] if self.foreground else []
        return replace(header, files=header.files + [file for source in sources for file in source.files()])

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        if self.path is None:
            region = self.region(self.shape)
            video, background, masks = moving_objects(as_shape(self.shape))
            return Dataset(video[region], background=background[region[:2]], foreground=masks[region].astype(np.int8))
        dataset, region = super().load(restoring, dtype, rng), self.region(self.source().shape)
        if self.background:
            picture = np.atleast_3d(self._background(self.background).read(region[:2]))
            dataset = replace(dataset, background=picture if dataset.values.ndim > 3 else to_grey(picture))
        if self.foreground:
            frames = tuple(
                part for part, role in zip(region, self.file_roles(), strict=True) if role is not Role.COLOUR
            )
            dataset = replace(dataset, foreground=_labels(self._foreground(self.foreground).read(frames)))
        return dataset

    def can_stream(self) -> bool:
        """Whether the frames and their masks are decoded in order, and no other key changes what they hold."""
        if self.path is None or any(key is not None for key in (self.mask, self.fill, self.domain, self.truth)):
            return False
        sources = [self.source(), *([self._foreground(self.foreground)] if self.foreground else [])]
        return self.file_roles() == self.source().roles and all(isinstance(each, FrameStack) for each in sources)

    def _each_of(self, source: Source) -> Iterator[np.ndarray]:
        assert isinstance(source, FrameStack)
        frames = source.each(self.region(self.source().shape))
        while True:
            with source.request.reading():
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def each_frame(self) -> Iterator[np.ndarray]:
        """Colours × height × width."""
        region, is_greyed = self.region(self.source().shape), self.greyed_axis(restoring=False) is not None
        for frame in self._each_of(self.source()):
            colours = frame[(slice(None), slice(None), *region[3:])]
            yield to_grey(colours)[None] if is_greyed else np.ascontiguousarray(np.moveaxis(colours, 2, 0))

    def each_labels(self) -> Iterator[np.ndarray]:
        """As `Dataset.foreground`. What a level means depends on the others, so the masks are read twice."""
        source = self._foreground(str(self.foreground))
        levels = functools.reduce(np.union1d, (_brightest(masks) for masks in self._each_of(source)), np.zeros(0))
        labels = _labels(levels)
        return (labels[np.searchsorted(levels, _brightest(masks))] for masks in self._each_of(source))

    def true_background(self, colours: int) -> np.ndarray | None:
        """Laid out as `each_frame` gives a frame."""
        if not self.background:
            return None
        region = self.region(self.source().shape)
        picture = np.atleast_3d(self._background(self.background).read(region[:2]))
        return to_grey(picture)[None] if colours != 3 else np.moveaxis(picture, 2, 0)


def _brightest(picture: np.ndarray) -> np.ndarray:
    return functools.reduce(np.maximum, np.moveaxis(picture, 2, 0))


def _labels(masks: np.ndarray) -> np.ndarray:
    """CDnet's levels: 255 moves, 0 and 50 (shadow) are still, 85 and 170 are unknown."""
    masks = masks.max(axis=3) if masks.ndim == 4 else masks
    white = max(255, np.nanmax(masks))
    if np.nanmax(masks) <= 0.8 * white and not np.isin(masks, (50, 85, 170)).any():
        return (masks > 0).astype(np.int8)  # Flags, or a number for each object.
    labels = np.full(masks.shape, -1, np.int8)
    labels[masks < 0.25 * white] = 0
    labels[masks > 0.8 * white] = 1
    return labels
