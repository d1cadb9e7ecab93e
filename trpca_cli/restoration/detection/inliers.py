"""The probability that each observation is sound, given how far it lies from a prediction made without it.

A sound entry's residual follows Student's t with five degrees of freedom, at the scale of its neighbours' residuals.
An outlier is uniform over the data's range. The share of outliers is learned by EM, and so is which slices
hold any.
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
_LARGEST_SHARE, _LEAST_SHARE = 0.5, 1e-5
#: A slice is clean if it has this many times fewer outliers than the others, and so many would be due.
CONTRAST, _TELLING = 5, 15
#: A slice that is missed at more than this share of its entries has a level or a unit of its own.
_OWN_LEVEL = 0.7


class Inliers:
    def __init__(
        self,
        values: np.ndarray,
        mask: np.ndarray,
        scale: float,
        around: Callable[[np.ndarray], np.ndarray],
        least_scale: float = 1e-7,
    ) -> None:
        self.values = values
        self._mask, self._around, self._least_scale = mask, around, least_scale
        self._counts = np.count_nonzero(mask, axis=(1, 2))
        self.extent = float(np.ptp(values[mask])) or 1.0
        #: The probabilities; 0 in the gaps.
        self.weights = mask.astype(values.dtype)
        self.scale = np.full_like(values, scale)
        #: Among all observations, and among those of the slices that are struck.
        self.outlier_share = self._struck_share = 0.1
        self.struck = np.ones(len(mask), bool)
        #: The flat indices of entries that belong to small objects, which are trusted however badly predicted.
        self.objects = np.empty(0, np.intp)

    def protect_objects(self, values: np.ndarray, residual: np.ndarray, frames: int) -> None:
        self.objects = np.union1d(self.objects, find_objects(values, self._mask, residual, self.doubted(), frames))
        self.weights.put(self.objects, 1)
        self.weights[~self.struck] = self._mask[~self.struck]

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
        shares = np.where(self.struck, self._struck_share, _LEAST_SHARE)[:, None, None]
        odds = (shares / (1 - shares) / self.extent / _DENSITY_AT_ZERO / 5**3).astype(residual.dtype)

        def weigh(part: Part) -> tuple[slice, np.ndarray]:
            scale = self.scale[part]
            tail = residual[part] / scale
            np.square(tail.clip(-1e4, 1e4, out=tail), out=tail)
            tail += 5
            against = scale * odds[part[0]]
            for _ in range(3):
                against *= tail
            against += 1
            return part[0], np.einsum("ijk->i", np.divide(self._mask[part], against, out=self.weights[part]))

        outliers = self._counts.astype(float)
        for slices, kept in by_pieces(weigh, residual):
            outliers[slices] -= kept
        self.weights.put(self.objects, 1)
        self.outlier_share, self._struck_share = (
            float(np.clip(outliers[among].sum() / max(self._counts[among].sum(), 1), _LEAST_SHARE, _LARGEST_SHARE))
            for among in (slice(None), self.struck)
        )
        # The share in the slice of a typical outlier, which many clean slices do not dilute.
        some = outliers * (outliers <= _OWN_LEVEL * self._counts)
        typical = np.sum(some * (some - 1) / np.maximum(self._counts, 1)) / max(some.sum(), 1)
        due = typical * self._counts
        self.struck = (due < _TELLING) | (CONTRAST * outliers >= due)
        self.struck &= (outliers <= _OWN_LEVEL * self._counts) | (self._counts < _TELLING)
