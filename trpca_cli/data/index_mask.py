"""A mask as MATLAB's `find` gives it: a vector of indices that count from 1, down the columns."""

import math
from pathlib import Path

import numpy as np

from trpca_cli.data.dataset import shape_text
from trpca_cli.formats import Region, Source


def as_flags(mask: Source, data: Source) -> Source:
    """The mask itself, unless it is a vector and the data are not."""
    is_vector = [sum(length > 1 for length in each.shape) <= 1 for each in (mask, data)]
    return _IndexMask(mask, data.shape) if is_vector == [True, False] else mask


class _IndexMask(Source):
    kind = "array"

    def __init__(self, vector: Source, shape: tuple[int, ...]) -> None:
        super().__init__(vector.request)
        self._vector, self.shape, self.dtype = vector, shape, np.dtype(bool)
        self._flags: np.ndarray | None = None

    def load(self, region: Region) -> np.ndarray:
        if self._flags is None:
            indices, size = self._vector.read().ravel(), math.prod(self.shape)
            if not (np.all(indices == np.rint(indices)) and indices.min() >= 1 and indices.max() <= size):
                raise self.request.error(
                    f"a vector is read as MATLAB's indices, which for {shape_text(self.shape)} entries are whole "
                    f"numbers from 1 to {size}, but these run from {indices.min()} to {indices.max()}"
                )
            flags = np.zeros(size, bool)
            flags[indices.astype(np.int64) - 1] = True
            self._flags = flags.reshape(self.shape, order="F")
        return self._flags[region]

    def save(self, stored: object, region: Region, target: Path) -> None:
        raise NotImplementedError("a mask is never written")
