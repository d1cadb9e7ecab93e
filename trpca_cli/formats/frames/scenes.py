"""A folder of GeoTIFF or ENVI scenes on one grid, as rows × columns × time (× bands)."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.dated_names import dates_in_names
from trpca_cli.formats.file_request import Request, listing, size_text
from trpca_cli.formats.frames.envi import EnviSource
from trpca_cli.formats.frames.geotiff import GeoTiffSource
from trpca_cli.formats.frames.members import open_member, require_alike
from trpca_cli.formats.frames.rasters import Raster
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Deferred, Region, Values, region_shape, whole
from trpca_cli.formats.source import Source
from trpca_cli.roles import Role, Roles

#: In pixels. Programs round the corners that they write.
_SAME_PLACE = 0.01


def _open_scene(request: Request) -> Raster:
    return EnviSource(request) if request.extension.lower() == ".hdr" else GeoTiffSource(request)


def _of_scene(stored: Values, place: int, part: Region) -> np.ndarray:
    return stored[(*part[:2], slice(place, place + 1), *part[2:])[: len(stored.shape)]].reshape(region_shape(part))


class SceneFolder(Source):
    kind = "video"

    def __init__(self, request: Request, paths: list[Path], left_out: list[str]) -> None:
        super().__init__(request)
        self.dates = dates_in_names(request, paths)
        in_time = list(self.dates) or paths
        if in_time != paths:
            self.notes.append("The scenes are in the order of the dates in their names.")
        if left_out:
            self.notes.append(f"These pictures among the scenes are left out: {listing(left_out)}.")
        self.scenes = [open_member(request, path, _open_scene) for path in in_time]
        first = self.scenes[0]
        require_alike(request, self.scenes, "scenes have mixed sizes", lambda scene: size_text(scene.shape))
        placed = [scene for scene in self.scenes if scene.affine is not None]
        for scene in placed:
            to_first = ~placed[0].transform @ scene.transform
            drift = max(np.abs(np.subtract(to_first @ corner, corner)).max() for corner in ((0, 0), first.shape[1::-1]))
            if scene.crs != placed[0].crs or drift > _SAME_PLACE:
                raise request.error(f"{scene.path.name} lies on another grid than {placed[0].path.name}. Resample it")
        self.shape = (*first.shape[:2], len(paths), *first.shape[2:] * (first.shape[2] > 1))
        self.dtype = np.result_type(*{scene.dtype for scene in self.scenes})
        self.affine, self.storage_order = first.affine, (2,)
        self.grain = (*(first.grain or first.shape)[:2], 1, first.shape[2])
        self.notes += list(dict.fromkeys(note for scene in self.scenes for note in scene.notes))

    @property
    def roles(self) -> Roles:
        return (Role.SPACE, Role.SPACE, Role.TIME, self.scenes[0].roles[2])[: len(self.shape)]

    @property
    def dims(self) -> tuple[str, ...]:
        return ("row", "column", "scene", "band")[: len(self.shape)]

    @property
    def coords(self) -> Mapping[str, Any]:
        coords = {name: labels for name, labels in self.scenes[0].coords.items() if name in self.dims}
        return coords | {"scene": [scene.path.name for scene in self.scenes]}

    @property
    def meaning(self) -> Meaning:
        return self.scenes[0].meaning

    def times_along(self, axis: int) -> np.ndarray | None:
        return np.array(list(self.dates.values()), "datetime64[s]") if self.dates and axis == 2 else None

    def files(self) -> list[Path]:
        return [path for scene in self.scenes for path in scene.files()]

    def target_name(self) -> str:
        return "restored"

    def _part(self, region: Region) -> Region:
        return (*region[:2], *(region[3:] or whole([1])))

    def load(self, region: Region) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype)
        for place, scene in enumerate(self.scenes[region[2]]):
            np.atleast_3d(values[:, :, place])[...] = scene.read(self._part(region))
        return values

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        losses = (loss for scene in self.scenes[region[2]] for loss in scene.check_writable(self._part(region)))
        return list(dict.fromkeys(losses))

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        held = [
            scene.storable(np.atleast_3d(values[:, :, place]), self._part(region))
            for place, scene in enumerate(self.scenes[region[2]])
        ]
        return np.stack(held, axis=2).reshape(values.shape)

    def save_values(self, values: Values, region: Region, target: Path) -> None:
        self.save(values, self._bounded(region), target)

    def save(self, stored: Values, region: Region, target: Path) -> None:
        target.mkdir(exist_ok=True)
        for place, scene in enumerate(self.scenes[region[2]]):
            part = self._part(region)
            values = Deferred(region_shape(part), stored.dtype, functools.partial(_of_scene, stored, place))
            scene.writing_notes = []
            scene.save(values, part, target / scene.path.name)
            self.writing_notes = scene.writing_notes or self.writing_notes
