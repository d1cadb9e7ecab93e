"""What no tile can see by itself: where data cannot exist, and the gaps that are about as wide as a tile."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy import ndimage

from trpca_cli.config.job import Job
from trpca_cli.config.tiling import Tiling
from trpca_cli.data.dataset import Dataset
from trpca_cli.data.files import File
from trpca_cli.formats.regions import Region
from trpca_cli.restoration.domain import outside_among, place_axes
from trpca_cli.roles import Role, axes_with
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.restore.tiled.pooling import Pooling
from trpca_cli.tasks.restore.tiled.scratch import ScratchCopy, gaps_of
from trpca_cli.tasks.restore.tiled.storage import replacing
from trpca_cli.tasks.tiled_run import TiledRun


@dataclass(frozen=True)
class Survey(Preview):
    #: For each core: the gaps to fill, and the observations.
    gaps: np.ndarray
    observations: np.ndarray
    #: The cells that were found to lie outside the domain, and the sides of a cell.
    outside: np.ndarray | None = None
    outside_factors: np.ndarray | None = None
    #: The cells deep inside a wide gap, and the sides of a cell.
    deep: np.ndarray | None = None
    deep_factors: np.ndarray | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as members:
            return cls.read(members)

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **self.members())

    def dataset(self, scratch_copy: ScratchCopy, region: Region) -> Dataset:
        """Its domain is always given, so that a tile seeks none of its own."""
        dataset = scratch_copy.dataset(region)
        if self.outside is None or self.outside_factors is None:
            domain = np.ones((1,) * len(region), bool) if dataset.domain is None else dataset.domain
            return replace(dataset, domain=domain)
        outside = Pooling(scratch_copy.values.shape, tuple(self.outside_factors)).nearest(self.outside, region)
        others = tuple(axis for axis, cells in enumerate(self.outside.shape) if cells == 1)
        return replace(dataset, domain=~(outside & gaps_of(dataset).all(others, keepdims=True) & _unexplained(dataset)))


def _unexplained(dataset: Dataset) -> np.ndarray:
    return np.isnan(dataset.values) if dataset.masked is None else np.isnan(dataset.values) & ~dataset.masked


def take_survey(job: Job, scratch_copy: ScratchCopy, tiling: Tiling, run: TiledRun) -> Survey:
    assert isinstance(job.data, File)
    shape, cells = tiling.shape, math.prod(tiling.sides)
    cut = [side * (count > 1) for side, count in zip(tiling.sides, tiling.counts, strict=True)]
    coarse = Pooling.at_most(cells, shape, cut, [1] * len(shape))
    candidates = place_axes(job.header) if job.data.domain is None else []
    maps = []
    for places in candidates:
        is_place = np.isin(range(len(shape)), places)
        maps.append(Pooling.at_most(2 * cells, shape, is_place.tolist(), np.where(is_place, 1, shape).tolist()))
    seen = [np.zeros(pooling.shape, bool) for pooling in (coarse, *maps)]
    unexplained = [np.zeros(pooling.shape, bool) for pooling in maps]
    gaps, observations = np.zeros((2, len(tiling)), int)
    for number, core in enumerate(run.follow("finding the gaps", tiling.cores, len(tiling))):
        hidden = gaps_of(dataset := scratch_copy.dataset(core))
        gaps[number] = np.count_nonzero(hidden if dataset.domain is None else hidden & dataset.domain)
        observations[number] = hidden.size - np.count_nonzero(hidden)
        for pooling, grid in zip((coarse, *maps), seen, strict=True):
            if observations[number] == hidden.size:
                grid[pooling.cells(core)] = True
            else:
                pooling.add(grid, ~hidden, core)
        for pooling, grid in zip(maps, unexplained, strict=True) if gaps[number] else ():
            pooling.add(grid, _unexplained(dataset), core)
    survey = Survey(gaps, observations)
    for places, pooling, was_seen, was_lost in zip(candidates, maps, seen[1:], unexplained, strict=True):
        never = (was_lost & ~was_seen).reshape([pooling.shape[axis] for axis in places])
        if (outside := outside_among(never, places, job.header)) is not None:
            # The coast runs through the cells beside these, where only each place's own gaps can tell.
            outside = ndimage.maximum_filter(outside, [1 if pooling.factors[axis] == 1 else 3 for axis in places])
            survey = replace(survey, outside=outside.reshape(pooling.shape), outside_factors=np.array(pooling.factors))
            for number in np.flatnonzero(gaps).tolist():
                dataset = survey.dataset(scratch_copy, tiling.cores[number])
                gaps[number] = np.count_nonzero(gaps_of(dataset) & dataset.domain)
            break
    deep = _deep_cells(seen[0], coarse, tiling, job)

    def has_deep_gaps(core: Region) -> bool:
        if not deep[coarse.cells(core)].any():
            return False
        dataset = survey.dataset(scratch_copy, core)
        return bool((coarse.nearest(deep, core) & gaps_of(dataset) & dataset.domain).any())

    is_needed = any(has_deep_gaps(tiling.cores[number]) for number in np.flatnonzero(gaps))
    return replace(survey, deep=deep, deep_factors=np.array(coarse.factors)) if is_needed else survey


def _deep_cells(seen: np.ndarray, coarse: Pooling, tiling: Tiling, job: Job) -> np.ndarray:
    """Those with no observation within a quarter of a tile. Axes that are not cut inform it, variables aside."""
    variables = axes_with(job.header.roles, Role.VARIABLE)
    uncut = tuple(axis for axis, count in enumerate(tiling.counts) if count == 1 and axis not in variables)
    axes = zip(tiling.sides, tiling.counts, coarse.factors, strict=True)
    window = [side // 2 // factor | 1 if count > 1 else 1 for side, count, factor in axes]
    near = ndimage.maximum_filter(seen.any(axis=uncut, keepdims=True), window, mode="constant", cval=False)
    return np.broadcast_to(~near, seen.shape)
