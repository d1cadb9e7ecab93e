"""The pyramids of OME-Zarr: smaller copies of an image, which follow a repair or a crop of it."""

import copy
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr

from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.regions import PIECE_ENTRIES, Region, pieces, region_shape


@dataclass(frozen=True)
class Pyramid:
    #: The path of the group that describes it, and its number there.
    group: str
    number: int
    #: The paths of its arrays, largest first, and the size of each one's pixels if that is stated.
    levels: list[str]
    scales: list[list[float] | None]
    holds_labels: bool

    def factors(self, level: str, base: str, arrays: Mapping[str, zarr.Array]) -> np.ndarray:
        """How many pixels of `base` one of `level` spans, along each axis."""
        coarse, fine = (self.scales[self.levels.index(name)] for name in (level, base))
        ratios = np.divide(arrays[base].shape, arrays[level].shape)
        # Some writers state one scale for every level.
        if coarse and fine and (np.abs(arrays[base].shape / np.divide(coarse, fine) - arrays[level].shape) < 2).all():
            ratios = np.divide(coarse, fine)
        return np.maximum(ratios.round(6), 1)


def _ome(attrs: Mapping[str, Any]) -> Any:
    """Since version 0.5 the metadata have a key of their own."""
    return attrs.get("ome", attrs)


def _step(dataset: Mapping[str, Any], kind: str) -> Any:
    return next((step for step in dataset.get("coordinateTransformations", ()) if kind in step), None)


def find_pyramids(groups: Mapping[str, zarr.Group], arrays: Mapping[str, zarr.Array]) -> Iterator[Pyramid]:
    for path, group in groups.items():
        ome = _ome(dict(group.attrs))
        images = ome.get("multiscales") if isinstance(ome, dict) else None
        for number, image in enumerate(images if isinstance(images, list) else ()):
            stated = {posixpath.join(path, each["path"]): _step(each, "scale") for each in image.get("datasets", ())}
            scales = {name: step and step["scale"] for name, step in stated.items() if name in arrays}
            if len({arrays[name].ndim for name in scales}) == 1:
                yield Pyramid(path, number, list(scales), list(scales.values()), "image-label" in ome)


def _footprint(piece: Region, factors: np.ndarray, shape: tuple[int, ...]) -> tuple[Region, list[np.ndarray]]:
    """The part of the large array that a piece of the small one covers, and where each pixel starts in that part."""
    box, starts = [], []
    for part, factor, length in zip(piece, factors, shape, strict=True):
        edges = (np.arange(part.start, part.stop + 1) * factor).astype(int)
        first = np.minimum(edges[:-1], length - 1)
        box.append(slice(int(first[0]), int(min(edges[-1], length)), 1))
        starts.append(first - first[0])
    return tuple(box), starts


def _small_pieces(shape: tuple[int, ...], factors: np.ndarray) -> Iterator[Region]:
    """Pieces whose footprints are no larger than an ordinary piece."""
    return pieces(shape, entries=max(1, int(PIECE_ENTRIES / factors.prod())))


def is_decimated(small: zarr.Array, large: zarr.Array, factors: np.ndarray) -> bool:
    """Whether its pixels are picked and not averaged. Few files say so, but the values show it."""
    for piece in _small_pieces(small.shape, factors):
        box, starts = _footprint(piece, factors, large.shape)
        coarse, fine = np.asarray(small[piece]), np.asarray(large[box])
        if (fine != fine.flat[0]).any():
            # Writers pick the first pixel of each block, or one of the two at its middle.
            for offsets in (0 * factors, (factors - 1) // 2, factors // 2):
                picked = [
                    np.minimum(at + int(by), n - 1) for at, by, n in zip(starts, offsets, fine.shape, strict=True)
                ]
                if np.array_equal(coarse, fine[np.ix_(*picked)], equal_nan=True):
                    return True
            return False
    return True


def shrink(large: zarr.Array, small: zarr.Array, factors: np.ndarray, encoding: Encoding, picks: bool) -> None:
    """Fill `small` with the first pixel of each block of `large`, or with the mean of the block's values."""
    for piece in _small_pieces(small.shape, factors):
        box, starts = _footprint(piece, factors, large.shape)
        fine = np.asarray(large[box]).astype(encoding.stored)
        coarse = fine[np.ix_(*starts)]
        if not picks:
            values = encoding.decode(fine).astype(np.float64)
            sums, counts = np.nan_to_num(values), (~np.isnan(values)).astype(np.float32)
            for axis, at in enumerate(starts):
                sums, counts = np.add.reduceat(sums, at, axis), np.add.reduceat(counts, at, axis)
            coarse = encoding.encode(sums / np.where(counts > 0, counts, np.nan), coarse)
        small[piece] = coarse.astype(small.dtype)


def shrunken_shape(cut: Region, factors: np.ndarray) -> tuple[int, ...]:
    return tuple(np.ceil(region_shape(cut) / factors).astype(int).tolist())


def describe_crop(group: zarr.Group, pyramid: Pyramid, base: str, cut: Region) -> None:
    """Place `base` and the levels below it where the crop lies."""
    attrs: dict[str, Any] = copy.deepcopy(dict(group.attrs))
    datasets = _ome(attrs)["multiscales"][pyramid.number]["datasets"]
    by_path = {posixpath.join(pyramid.group, each["path"]): each for each in datasets}
    if not (base_scale := pyramid.scales[pyramid.levels.index(base)]):
        return
    starts, steps = np.array([(part.start, part.step) for part in cut]).T

    def origin(dataset: Mapping[str, Any]) -> np.ndarray:
        return np.array((_step(dataset, "translation") or {}).get("translation", [0] * len(cut)), float)

    old = origin(by_path[base])
    for name in pyramid.levels[pyramid.levels.index(base) :]:
        dataset, scale = by_path[name], pyramid.scales[pyramid.levels.index(name)] or base_scale
        translation = old + starts * base_scale + (origin(dataset) - old) * steps
        dataset["coordinateTransformations"] = [
            {"type": "scale", "scale": (steps * scale).tolist()},
            {"type": "translation", "translation": translation.tolist()},
        ]
    group.attrs.put(attrs)
