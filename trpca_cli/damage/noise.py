"""How a benchmark corrupts a clean tensor. Every amount is relative to the data, so units do not matter."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from trpca_cli.algebra.parallel import blocks
from trpca_cli.validation import Schema

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0)]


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

    @property
    def is_dense(self) -> bool:
        """Whether most entries get some noise, so that a solver should denoise."""
        return False

    def corrupt(self, tensor: np.ndarray, rng: np.random.Generator, view_axis: int | None = None) -> None:
        """Change a float tensor in place, leaving its gaps. Slices along `view_axis` each have their own units."""


class NoNoise(Noise):
    name = "none"
    defaults_file = "noise/none"


class EntryNoise(Noise):
    fraction: Share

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
    c: Size

    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        return values + rng.uniform(-self.c, self.c, len(values)) * extent.mean_magnitude


class Gaussian(EntryNoise):
    name = "gaussian"
    defaults_file = "noise/gaussian"
    #: The standard deviation, as a share of the data's range.
    sigma: Size

    @property
    def is_dense(self) -> bool:
        return self.fraction > 0.5 and self.sigma > 0

    def draw(self, values: np.ndarray, extent: Extent, rng: np.random.Generator) -> np.ndarray:
        return values + rng.normal(0, self.sigma, len(values)) * (extent.highest - extent.lowest)


class Samples(Impulse):
    """Whole lateral slices become impulse noise."""

    name = "samples"
    defaults_file = "noise/samples"

    def hits(self, tensor: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        n1, n2, n3 = tensor.shape
        rows, depths = np.indices((n1, n3)).reshape(2, -1)
        for column in rng.choice(n2, max(int(self.fraction > 0), round(self.fraction * n2)), replace=False):
            yield rows, np.full_like(rows, column), depths


class BandNoise(Noise):
    """A sensor's noise, whose strength differs between the frontal slices: the bands of a cube."""

    #: Each band's strength is the stated one times a uniform draw from 1 ± this.
    variation: Share

    @abstractmethod
    def damage(self, band: np.ndarray, lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What a band becomes. It has no gaps, and may be overwritten."""

    def corrupt(self, tensor: np.ndarray, rng: np.random.Generator, view_axis: int | None = None) -> None:
        across = tuple(axis for axis in range(3) if axis != view_axis)
        lowest, highest = (
            np.broadcast_to(np.nan_to_num(pick.reduce(tensor, across, keepdims=True)).astype(np.float64), tensor.shape)
            for pick in (np.fmin, np.fmax)
        )
        for index in range(tensor.shape[2]):
            band, low, high = tensor[..., index], lowest[..., index], highest[..., index]
            gaps = np.isnan(band)
            np.copyto(band, self.damage(np.where(gaps, low, band), low, high, rng), where=~gaps)

    def strength(self, rng: np.random.Generator) -> float:
        return 1 + self.variation * rng.uniform(-1, 1)


class SaltPepper(BandNoise):
    name = "salt_pepper"
    defaults_file = "noise/salt_pepper"
    fraction: Share

    def damage(self, band: np.ndarray, lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        draws, share = rng.random(band.shape), min(self.fraction * self.strength(rng), 1)
        return np.where(draws < share, np.where(draws < share / 2, lowest, highest), band)


class Rician(BandNoise):
    """Gudbjartsson and Patz, Magn. Reson. Med. 34, 1995. Signed data are measured from their minimum."""

    name = "rician"
    defaults_file = "noise/rician"
    sigma: Size

    @property
    def is_dense(self) -> bool:
        return self.sigma > 0

    def damage(self, band: np.ndarray, lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        dark, sigma = np.minimum(lowest, 0), self.sigma * self.strength(rng) * (highest - lowest)
        real, imaginary = sigma * rng.standard_normal((2, *band.shape))
        return dark + np.hypot(band - dark + real, imaginary)


class Poisson(BandNoise):
    """Photon counts, put back into the data's units. Signed data are measured from their minimum."""

    name = "poisson"
    defaults_file = "noise/poisson"
    #: The mean count at the data's maximum.
    peak: Annotated[float, Field(gt=0, le=1e12)]

    @property
    def is_dense(self) -> bool:
        return True

    def damage(self, band: np.ndarray, lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        dark, peak = np.minimum(lowest, 0), min(self.peak / (self.strength(rng) ** 2 + 1e-12), 1e12)
        photon = (highest - dark) / peak
        return dark + photon * rng.poisson(np.divide(band - dark, photon, out=np.zeros(band.shape), where=photon > 0))


class Stripes(BandNoise):
    """The faults of a push-broom sensor, which has one detector for each column of each band."""

    name = "stripes"
    defaults_file = "noise/stripes"
    #: The shares of the bands that have stripes and dead lines, and of such a band's columns that have either.
    striped_bands: Share
    dead_bands: Share
    columns: Share
    #: The largest offset of a stripe, as a share of the data's range.
    offset: Size

    def damage(self, band: np.ndarray, lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        width = band.shape[1]
        striped, dead = (
            (rng.random() < bands) & (rng.random(width) < self.columns * self.strength(rng))
            for bands in (self.striped_bands, self.dead_bands)
        )
        return np.where(dead, lowest, band + striped * rng.uniform(-1, 1, width) * self.offset * (highest - lowest))


class Mixed(Stripes):
    """Gaussian noise, then salt and pepper, then stripes and dead lines."""

    name = "mixed"
    defaults_file = "noise/mixed"
    sigma: Size
    fraction: Share

    @property
    def is_dense(self) -> bool:
        return self.sigma > 0

    def damage(self, band: np.ndarray, lowest: np.ndarray, highest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        band = band + self.sigma * self.strength(rng) * (highest - lowest) * rng.standard_normal(band.shape)
        band = SaltPepper(fraction=self.fraction, variation=self.variation).damage(band, lowest, highest, rng)
        return super().damage(band, lowest, highest, rng)


NOISES: dict[str, type[Noise]] = {
    model.name: model
    for model in (NoNoise, Additive, Impulse, Scaled, Samples, Gaussian, SaltPepper, Rician, Poisson, Stripes, Mixed)
}
