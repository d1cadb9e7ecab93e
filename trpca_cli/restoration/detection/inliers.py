"""The probability that each observation is sound, given how far it lies from a prediction made without it.

A sound entry's residual follows Student's t with five degrees of freedom, at the scale of its neighbours' residuals.
An outlier is uniform over the data's range. The share of outliers is learned by EM.
"""

from collections.abc import Callable

import numpy as np

from trpca_cli.algebra.neighbourhoods import Part, by_pieces
from trpca_cli.restoration.detection.small_objects import find_objects

#: Of Student's t with five degrees of freedom.
_DENSITY_AT_ZERO = 0.3796
#: A residual counts toward its neighbours' scale up to this many scales. With 6, repairs lose 0.3 dB.
_CLIP = 3.5
#: What an outlier still counts there, so that a sharp feature once taken for outliers can become an inlier again.
#: Without it some pictures gain, but others lose up to 1.6 dB.
_DOUBTED = 0.1
#: The weight of the slice's scale, against 1 for a full neighbourhood. A tenth of it loses 0.5 dB among gaps.
_OVERALL = 0.02
#: Beyond half, the outliers would be the data.
_LARGEST_SHARE = 0.5


class Inliers:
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

        def prepare(part: Part) -> tuple[slice, np.ndarray]:
            weights, sizes = self.weights[part], self.scale[part]
            weights *= 1 - _DOUBTED
            weights += self._mask[part] * weights.dtype.type(_DOUBTED)
            sizes *= _CLIP
            np.minimum(np.abs(residual[part]), sizes, out=sizes)
            sizes *= weights
            return part[0], np.array([np.einsum("ijk->i", sizes), np.einsum("ijk->i", weights)])

        # Some slices, such as a noisy band, are harder to predict throughout than their neighbours: 0.1 dB.
        size, weight = sums = np.zeros((2, len(residual)), residual.dtype)
        for slices, own in by_pieces(prepare, residual):
            sums[:, slices] += own
        overall = max(size.sum() / weight.sum(), self._least_scale)
        levels = (size / np.maximum(weight, 1) + 0.1 * overall)[:, None, None]
        self.scale *= 1 / levels
        self.scale, self.weights = self._around(self.scale), self._around(self.weights)

        def rescale(part: Part) -> None:
            scale, weights = self.scale[part], self.weights[part]
            np.abs(scale, out=scale)
            scale += _OVERALL
            weights += _OVERALL
            scale /= weights
            scale *= levels[part[0]]
            scale += self._least_scale

        by_pieces(rescale, residual)
        self.weigh(residual)

    def weigh(self, residual: np.ndarray) -> None:
        """Set the probabilities at the present scales."""
        odds = self.outlier_share / (1 - self.outlier_share) / self.extent / _DENSITY_AT_ZERO

        def weigh(part: Part) -> float:
            scale = self.scale[part]
            tail = residual[part] / scale
            np.square(tail.clip(-1e4, 1e4, out=tail), out=tail)
            tail += 5
            against = scale * (odds / 5**3)
            for _ in range(3):
                against *= tail
            against += 1
            return float(np.einsum("ijk->", np.divide(self._mask[part], against, out=self.weights[part])))

        share = 1 - sum(by_pieces(weigh, residual)) / self._count
        self.weights.put(self.objects, 1)
        self.outlier_share = min(max(share, 1e-5), _LARGEST_SHARE)
