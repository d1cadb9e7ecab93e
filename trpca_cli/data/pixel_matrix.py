"""Pictures that the catalogue's file holds as a matrix, with their pixels in MATLAB's order along one axis."""

from pathlib import Path

import numpy as np

from trpca_cli.data.catalogue import catalogue
from trpca_cli.formats import Region, Source


def as_pictures(source: Source, sample: str | None) -> Source:
    """The source itself, unless the sample is stored that way."""
    entry = catalogue().get(sample) if sample else None
    return source if entry is None or entry.pixel_axis is None else _Pictures(source, entry.shape, entry.pixel_axis)


class _Pictures(Source):
    kind = "array"

    def __init__(self, matrix: Source, shape: tuple[int, ...], pixel_axis: int) -> None:
        super().__init__(matrix.request)
        self._matrix, self._pixel_axis, self.shape, self.dtype = matrix, pixel_axis, shape, matrix.dtype

    def load(self, region: Region) -> np.ndarray:
        pixels_first = np.moveaxis(self._matrix.read(), self._pixel_axis, 0)
        return np.ascontiguousarray(pixels_first.reshape(self.shape, order="F")[region])

    def target_name(self) -> str:
        return "restored.npy"

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        np.save(target, stored)
