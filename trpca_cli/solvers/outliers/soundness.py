"""The probability that each observation is sound, given how far it lies from a prediction made without it.

A sound entry's residual follows Student's t with five degrees of freedom, at the scale of its neighbours' residuals.
An outlier is uniform over the data's range. The share of outliers is learned by EM.
"""

from collections.abc import Callable

import numpy as np

from trpca_cli.algebra.neighbourhoods import by_rows
from trpca_cli.solvers.outliers.small_objects import find_objects

#: Of Student's t with five degrees of freedom.
_DENSITY_AT_ZERO = 0.3796
#: A residual counts toward its neighbours' scale up to this many scales. Without the limit, repairs lose 1.6 dB.
_CLIP = 6
#: What an outlier still counts there, so that a sharp feature once taken for outliers can win its trust back.
#: Without it some pictures gain, but others lose up to 1.6 dB.
_DOUBTED = 0.1
#: The weight of the slice's scale, against 1 for a full neighbourhood. A tenth of it loses 0.5 dB among gaps.
_OVERALL = 0.02
#: Beyond half, the outliers would be the data.
_LARGEST_SHARE = 0.5


class Trust:
    def __init__(
        self,
        values: np.ndarray,
        mask: np.ndarray,
        scale: float,
        around: Callable[[np.ndarray], np.ndarray],
        least_scale: float = 1e-7,
    ) -> None:
        self._mask, self._around, self._least_scale = mask, around, least_scale
        self._count = int(np.count_nonzero(mask))
        self.extent = float(np.ptp(values[mask])) or 1.0
        #: The probabilities; 0 in the gaps.
        self.weights = mask.astype(values.dtype)
        self.scale = np.full_like(values, scale)
        self.outlier_share = 0.1
        #: The flat indices of entries that belong to small objects, which are trusted however badly predicted.
        self.objects = np.empty(0, np.intp)

    def protect_objects(self, values: np.ndarray, residual: np.ndarray, frames: int) -> None:
        self.objects = np.union1d(self.objects, find_objects(values, self._mask, residual, self.doubted(), frames))
        self.weights.put(self.objects, 1)

    def doubted(self) -> np.ndarray:
        """The observations that look like outliers one by one, those of objects included."""
        flags = self._mask & (self.weights < 0.5)
        flags.put(self.objects, True)
        return flags

    def update(self, residual: np.ndarray) -> None:
        """Re-estimate the scales, then the probabilities."""

        def prepare(part: tuple[slice, slice]) -> list[np.ndarray]:
            weights, sizes = self.weights[part], self.scale[part]
            weights += _DOUBTED * (self._mask[part] - weights)
            np.multiply(np.minimum(np.abs(residual[part]), _CLIP * sizes), weights, out=sizes)
            return [sizes.sum(axis=(1, 2)), weights.sum(axis=(1, 2))]

        # Some slices, such as a noisy band, are harder to predict throughout than their neighbours: 0.1 dB.
        size, weight = np.sum(by_rows(prepare, residual), axis=0)
        overall = max(size.sum() / weight.sum(), self._least_scale)
        levels = (size / np.maximum(weight, 1) + 0.1 * overall)[:, None, None]
        by_rows(lambda part: np.divide(self.scale[part], levels, out=self.scale[part]), residual)
        self.scale, self.weights = self._around(self.scale), self._around(self.weights)

        def rescale(part: tuple[slice, slice]) -> None:
            relative = (np.abs(self.scale[part]) + _OVERALL) / (self.weights[part] + _OVERALL)
            self.scale[part] = relative * levels + self._least_scale

        by_rows(rescale, residual)
        self.weigh(residual)

    def weigh(self, residual: np.ndarray) -> None:
        """Set the probabilities at the present scales."""
        odds = self.outlier_share / (1 - self.outlier_share) / self.extent / _DENSITY_AT_ZERO

        def weigh(part: tuple[slice, slice]) -> float:
            scale = self.scale[part]
            tail = 1 + 0.2 * np.square(np.clip(residual[part] / scale, -1e4, 1e4))
            return float(
                np.divide(self._mask[part], 1 + odds * scale * tail * tail * tail, out=self.weights[part]).sum()
            )

        share = 1 - sum(by_rows(weigh, residual)) / self._count
        self.weights.put(self.objects, 1)
        self.outlier_share = min(max(share, 1e-5), _LARGEST_SHARE)
