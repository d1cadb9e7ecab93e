"""A plain copy of the input on disk. It is written in the file's own order, and then read by region, by any process."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from trpca_cli.data.dataset import Dataset, float_type
from trpca_cli.data.files import File, extremes_of
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.regions import Region, region_shape
from trpca_cli.restoration.block import hidden
from trpca_cli.restoration.spacing import Spacing
from trpca_cli.tasks.tiled_run import TiledRun


@dataclass(frozen=True)
class Contents:
    """What copying the input showed."""

    notes: list[str]
    truth_extremes: tuple[float, float] | None
    #: The lowest and the highest observation of each piece, among which any no-data code is.
    extremes: list[float]


@dataclass(frozen=True)
class ScratchCopy:
    values: MappedArray
    masked: MappedArray | None
    domain: MappedArray | None
    truth: MappedArray | None
    spacing: Spacing | None

    @classmethod
    def of(cls, data: File, shape: tuple[int, ...], folder: Path) -> Self:
        source = data.source()
        order = tuple(dict.fromkeys(axis for axis in (*source.storage_order, *range(len(shape))) if axis < len(shape)))

        def array(name: str, dtype: np.dtype) -> MappedArray:
            return MappedArray(folder / f"{name}.raw", shape, dtype, order)

        flag, truth = np.dtype(bool), data.truth_source()
        return cls(
            array("values", source.dtype if data.fill is None else float_type(source.dtype)),
            array("masked", flag) if data.mask else None,
            array("domain", flag) if data.has_domain else None,
            array("truth", truth.dtype) if truth else None,
            data.spacing(),
        )

    @property
    def arrays(self) -> list[MappedArray]:
        return [array for array in (self.values, self.masked, self.domain, self.truth) if array]

    def fill(self, data: File, run: TiledRun) -> Contents:
        for array in self.arrays:
            array.reserved()
        has_fill, extremes, truth_extremes = False, list[float](), list[float]()
        for part in run.follow("reading", data.parts(True), sum(1 for _ in data.source().pieces(self.values.shape))):
            for spooled, values in zip(
                (self.values, self.masked, self.domain, self.truth),
                (part.values, part.masked, part.domain, part.truth),
                strict=True,
            ):
                if spooled and values is not None:
                    spooled.write(part.place, values)
            has_fill |= part.has_fill
            extremes += extremes_of(part.observations)
            truth_extremes += extremes_of(part.truth) if part.truth is not None else []
        if self.masked:
            data.check_mask(thinned(self.masked), thinned(self.values))
        data.check_values(both := extremes_of(np.array(extremes, float)))
        if self.truth:
            data.check_values(of_truth := extremes_of(np.array(truth_extremes, float)), of_truth=True)
        for array in self.arrays:
            assert isinstance(array.file, Path)
            with array.file.open("rb+") as file:
                os.fsync(file.fileno())
        notes = data.notes(restoring=True) + data.fill_notes(has_fill, both)
        return Contents(notes, of_truth if self.truth else None, sorted({float(one) for one in extremes if one == one}))

    def overview(self, whole_axes: list[int] | None = None) -> np.ndarray:
        """An even sample of the observations, with NaN for the gaps."""
        masked, domain = (
            thinned(array, whole_axes=whole_axes) if array else None for array in (self.masked, self.domain)
        )
        return hidden(thinned(self.values, whole_axes=whole_axes), masked, domain)

    def dataset(self, region: Region) -> Dataset:
        masked, domain = (array.read(region) if array else None for array in (self.masked, self.domain))
        return Dataset(
            self.values.read(region), masked=masked, domain=domain, spacing=self.spacing and self.spacing.within(region)
        )


def thinned(array: MappedArray, entries: int = 1 << 18, whole_axes: list[int] | None = None) -> np.ndarray:
    """About so many entries, spread evenly. The steps are odd, so as not to fall in with every other line."""
    steps = [1] * len(array.shape)
    axes = [axis for axis in range(len(steps)) if axis not in (whole_axes or ())]

    def region() -> Region:
        return tuple(slice(0, length, step) for length, step in zip(array.shape, steps, strict=True))

    while math.prod(shape := region_shape(region())) > entries and shape[axis := max(axes, key=shape.__getitem__)] > 1:
        steps[axis] += 2 + steps[axis] // 8 * 2
    return array.read(region())


def gaps_of(dataset: Dataset) -> np.ndarray:
    """What the solver does not see, inside the domain or outside."""
    gaps = np.isnan(dataset.values)
    for unseen in dataset.masked, None if dataset.domain is None else ~dataset.domain:
        gaps = gaps if unseen is None else gaps | unseen
    return gaps
