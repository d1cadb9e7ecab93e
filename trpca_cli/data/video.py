"""`data=video`: frames, with their true background and foreground where these are known."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import model_validator

from trpca_cli.data.dataset import Dataset, Header, as_shape
from trpca_cli.data.files import FileOrGenerated, shape_text, to_grey
from trpca_cli.data.generators import moving_objects
from trpca_cli.data.opening import opened
from trpca_cli.errors import InputError
from trpca_cli.formats import Source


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

    def _background(self, path: str) -> Source:
        source, frame = opened(path, "data.background"), self.source().shape[:2]
        if source.shape not in ((*frame, 1), (*frame, 3)) or source.channels > 1:
            found = f"has shape {shape_text(source.shape)}"
            raise InputError(f"data.background: {path} {found}, but should be one picture of {shape_text(frame)}")
        return source

    def header(self, restoring: bool) -> Header:
        header = super().header(restoring)
        sources = [self._background(self.background)] if self.background else []
        sources += [self.companion(self.foreground, "data.foreground")] if self.foreground else []
        return replace(header, files=header.files + [file for source in sources for file in source.files()])

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        if self.path is None:
            region = self.region(self.shape)
            video, background, masks = moving_objects(as_shape(self.shape))
            return Dataset(video[region], background=background[region[:2]], foreground=masks[region].astype(np.int8))
        dataset, region = super().load(restoring, dtype, rng), self.region(self.source().shape)
        if self.background:
            picture = self._background(self.background).read((*region[:2], slice(None)))
            if dataset.values.ndim == 3:
                picture = to_grey(picture) if picture.shape[2] == 3 else picture[..., 0]
            dataset.background = picture
        if self.foreground:
            dataset.foreground = _labels(self.companion(self.foreground, "data.foreground").read(region))
        return dataset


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
