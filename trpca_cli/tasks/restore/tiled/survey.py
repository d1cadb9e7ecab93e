"""What no tile can see by itself: the no-data codes, where data cannot exist, and the gaps as wide as a tile."""

import functools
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
from trpca_cli.restoration.auto import policy_of
from trpca_cli.restoration.detection.gross import NO_FENCE, beyond, border_among, find_fences
from trpca_cli.restoration.domain import outside_among, place_axes
from trpca_cli.restoration.policy import Kind
from trpca_cli.roles import Role, axes_with, is_imagery
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.restore.tiled.pooling import Pooling
from trpca_cli.tasks.restore.tiled.scratch import Contents, ScratchCopy, gaps_of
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
    #: The fence beyond which a value is a no-data code; the cells of a border of those, and the sides of a cell.
    fence: np.ndarray | None = None
    border: np.ndarray | None = None
    border_factors: np.ndarray | None = None
    #: For each axis in turn, whether each index lacks both observations and ordered neighbours.
    unobserved: np.ndarray | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as members:
            return cls.read(members)

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **self.members())

    def codes_in(self, scratch: ScratchCopy, region: Region) -> np.ndarray | None:
        return None if self.fence is None else _codes(scratch.dataset(region), self.fence)

    def dataset(self, scratch: ScratchCopy, region: Region) -> Dataset:
        """Its codes are masked, and its domain is always given, so that a tile seeks neither by itself."""
        dataset, shape = scratch.dataset(region), scratch.values.shape
        domain = np.ones((1,) * len(region), bool) if dataset.domain is None else dataset.domain
        if self.fence is not None:
            codes = _codes(dataset, self.fence)
            dataset = replace(dataset, masked=codes if dataset.masked is None else dataset.masked | codes)

        def never_seen(cells: np.ndarray, factors: np.ndarray) -> np.ndarray:
            others = tuple(axis for axis, length in enumerate(cells.shape) if length == 1)
            return Pooling(shape, tuple(factors)).nearest(cells, region) & gaps_of(dataset).all(others, keepdims=True)

        if self.border is not None and self.border_factors is not None:
            domain = domain & ~(never_seen(self.border, self.border_factors) & codes)
        if self.outside is not None and self.outside_factors is not None:
            domain = domain & ~(never_seen(self.outside, self.outside_factors) & _unexplained(dataset))
        if self.unobserved is not None:
            lines = (
                own[part] for own, part in zip(np.split(self.unobserved, np.cumsum(shape[:-1])), region, strict=True)
            )
            domain = domain & ~(functools.reduce(np.logical_or.outer, lines) & _unexplained(dataset))
        return replace(dataset, domain=domain)


def _codes(dataset: Dataset, fence: np.ndarray) -> np.ndarray:
    return beyond(dataset.values, (fence[0], fence[1])) & ~gaps_of(dataset)


def _unexplained(dataset: Dataset) -> np.ndarray:
    return np.isnan(dataset.values) if dataset.masked is None else np.isnan(dataset.values) & ~dataset.masked


@dataclass(frozen=True)
class _Map:
    """For each cell of a coarse grid: whether it has an observation, and whether it has a gap of some kind."""

    pooling: Pooling
    seen: np.ndarray
    lost: np.ndarray

    @classmethod
    def of(cls, pooling: Pooling) -> Self:
        return cls(pooling, np.zeros(pooling.shape, bool), np.zeros(pooling.shape, bool))

    def add(self, core: Region, hidden: np.ndarray, lost: np.ndarray | None) -> None:
        if not hidden.any():
            self.seen[self.pooling.cells(core)] = True
            return
        self.pooling.add(self.seen, ~hidden, core)
        if lost is not None:
            self.pooling.add(self.lost, lost, core)

    @property
    def never(self) -> np.ndarray:
        return self.lost & ~self.seen

    def widened(self, cells: np.ndarray) -> np.ndarray:
        """An outline runs through the cells beside these, where only each place's own gaps can tell."""
        return ndimage.maximum_filter(
            cells.reshape(self.seen.shape), [1 if side == 1 else 3 for side in self.pooling.factors]
        )


def _fence(scratch: ScratchCopy, contents: Contents) -> np.ndarray | None:
    some = scratch.overview()
    fence = find_fences(np.append(some[~np.isnan(some)][::3], contents.extremes)).codes
    return None if fence == NO_FENCE else np.array(fence)


def take_survey(job: Job, scratch: ScratchCopy, tiling: Tiling, contents: Contents, run: TiledRun) -> Survey:
    assert isinstance(job.data, File)
    shape, cells, roles = tiling.shape, math.prod(tiling.sides), job.header.roles
    cut = [side * (count > 1) for side, count in zip(tiling.sides, tiling.counts, strict=True)]
    coarse = Pooling.at_most(cells, shape, cut, [1] * len(shape))
    fence = _fence(scratch, contents) if job.solver.adapts and is_imagery(roles) else None
    gaps, observations = np.zeros((2, len(tiling)), int)
    survey = Survey(gaps, observations, fence=fence)

    def over(places: list[int]) -> _Map:
        is_place = np.isin(range(len(shape)), places)
        return _Map.of(Pooling.at_most(2 * cells, shape, is_place.tolist(), np.where(is_place, 1, shape).tolist()))

    keeps_border = not policy_of(job.solver, roles).replaces(Kind.NO_DATA_BORDER)
    is_open = job.data.domain is None
    everywhere, lands = _Map.of(coarse), {tuple(places): over(places) for places in place_axes(roles, shape) if is_open}
    borders = [over(axes_with(roles, Role.SPACE))] if is_open and fence is not None and keeps_border else []
    channels = {
        axis: over([axis])
        for axis, role in enumerate(roles)
        if is_open and job.solver.adapts and role and not role.is_ordered
    }
    for number, core in enumerate(run.follow("finding the gaps", tiling.cores, len(tiling))):
        hidden = gaps_of(dataset := survey.dataset(scratch, core))
        gaps[number] = np.count_nonzero(hidden & dataset.domain)
        observations[number] = hidden.size - np.count_nonzero(hidden)
        for each in (everywhere, *lands.values(), *channels.values()):
            each.add(core, hidden, _unexplained(dataset) if gaps[number] else None)
        for each in borders:
            each.add(core, hidden, survey.codes_in(scratch, core))
    for places, each in lands.items():
        never = each.never.reshape([each.pooling.shape[axis] for axis in places])
        if (outside := outside_among(never, list(places), roles, shape, job.header.look == "survey")) is not None:
            survey = replace(survey, outside=each.widened(outside), outside_factors=np.array(each.pooling.factors))
            break
    for each in borders:
        if (border := border_among(each.never, roles, each.pooling.factors)).any():
            survey = replace(survey, border=each.widened(border), border_factors=np.array(each.pooling.factors))
    if any(each.never.any() for each in channels.values()):
        lines = [
            channels[axis].never.ravel() if axis in channels else np.zeros(n, bool) for axis, n in enumerate(shape)
        ]
        survey = replace(survey, unobserved=np.concatenate(lines))
    if any(found is not None for found in (survey.outside, survey.border, survey.unobserved)):
        for number in np.flatnonzero(gaps).tolist():
            dataset = survey.dataset(scratch, tiling.cores[number])
            gaps[number] = np.count_nonzero(gaps_of(dataset) & dataset.domain)
    deep = _deep_cells(everywhere.seen, coarse, tiling, job)

    def has_deep_gaps(core: Region) -> bool:
        if not deep[coarse.cells(core)].any():
            return False
        dataset = survey.dataset(scratch, core)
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
