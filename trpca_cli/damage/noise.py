"""How a benchmark corrupts a clean tensor. Every amount is relative to the data, so units do not matter."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from trpca_cli.algebra.parallel import blocks
from trpca_cli.validation import Schema


@dataclass(frozen=True)
class Extent:
    """Of the whole tensor, or for each entry of its own view."""

    lowest: np.ndarray
    highest: np.ndarray
    mean_magnitude: np.ndarray

    @classmethod
    def of(cls, tensor: np.ndarray) -> "Extent":
        parts = [tensor[rows] for rows in blocks(len(tensor), tensor[0].size)]
        total = sum(np.nansum(np.abs(part), dtype=np.float64) for part in parts)
        count = sum(np.count_nonzero(part == part) for part in parts)
        lowest, highest = np.fmin.reduce(tensor, axis=None), np.fmax.reduce(tensor, axis=None)
        return cls(*(np.asarray(value, np.float64) for value in (lowest, highest, total / max(count, 1))))


class Noise(Schema):
    name: ClassVar[str]

    def corrupt(self, tensor: np.ndarray, rng: np.random.Generator, view_axis: int | None = None) -> None:
        """Change a float tensor in place, leaving its gaps. Slices along `view_axis` each have their own units."""


class NoNoise(Noise):
    name = "none"
    defaults_file = "noise/none"


class EntryNoise(Noise):
    fraction: Annotated[float, Field(ge=0, le=1)]

    @abstractmethod
    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        """What the entries that are hit become."""

    def hits(self, tensor: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        """The coordinates that are hit, a cache-sized part at a time."""
        width = tensor[0].size
        for rows in blocks(len(tensor), width):
            start, stop = rows.start * width, rows.stop * width
            count = round(self.fraction * stop) - round(self.fraction * start)
            yield np.unravel_index(start + rng.choice(stop - start, count, replace=False, shuffle=False), tensor.shape)

    def corrupt(self, tensor: np.ndarray, rng: np.random.Generator, view_axis: int | None = None) -> None:
        extents = [Extent.of(view) for view in ([tensor] if view_axis is None else np.moveaxis(tensor, view_axis, 0))]
        by_view = np.array([(extent.lowest, extent.highest, extent.mean_magnitude) for extent in extents]).T
        for index in self.hits(tensor, rng):
            extent = extents[0] if view_axis is None else Extent(*by_view[:, index[view_axis]])
            values = tensor[index]
            tensor[index] = np.where(np.isnan(values), np.nan, self.draw(values, extent, rng))


class Additive(EntryNoise):
    name = "additive"
    defaults_file = "noise/additive"

    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        return values + rng.random(len(values)) * (extent.highest - extent.lowest)


class Impulse(EntryNoise):
    name = "impulse"
    defaults_file = "noise/impulse"

    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        return extent.lowest + rng.random(len(values)) * (extent.highest - extent.lowest)


class Scaled(EntryNoise):
    name = "scaled"
    defaults_file = "noise/scaled"
    c: Annotated[float, Field(ge=0)]

    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        return values + rng.uniform(-self.c, self.c, len(values)) * extent.mean_magnitude


class Gaussian(EntryNoise):
    name = "gaussian"
    defaults_file = "noise/gaussian"
    #: The standard deviation, as a share of the data's range.
    sigma: Annotated[float, Field(ge=0)]

    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        return values + rng.normal(0, self.sigma, len(values)) * (extent.highest - extent.lowest)


class Samples(Impulse):
    """Whole lateral slices become impulse noise."""

    name = "samples"
    defaults_file = "noise/samples"

    def hits(self, tensor: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        n1, n2, n3 = tensor.shape
        rows, depths = np.indices((n1, n3)).reshape(2, -1)
        for column in rng.choice(n2, max(self.fraction > 0, round(self.fraction * n2)), replace=False):
            yield rows, np.full_like(rows, column), depths


NOISES: dict[str, type[Noise]] = {
    model.name: model for model in (NoNoise, Additive, Impulse, Scaled, Samples, Gaussian)
}
