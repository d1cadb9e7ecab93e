"""Find the outliers and stripes of data with many channels, by predicting each entry from the rest of its spectrum.

The model is factor analysis: spectra lie near a few directions, and each channel has noise of its own. An outlier is
uniform over its channel's range, and each channel learns its share of them.
"""

import math
from collections.abc import Iterator

import numpy as np

from trpca_cli.algebra.batched import weighted_fits
from trpca_cli.algebra.lapack import eigh
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.restoration.noise.lines import shared_offsets

#: The most directions. Later ones change no verdict, and each spectrum costs their number squared.
_RANK = 16
#: The most spectra from which they are learned.
_TRAINING_SIZE = 20_000
#: Rounds, unless the deviations settle within this share before.
_ROUNDS, _SETTLED = 12, 0.01


class Spectra:
    def __init__(self, values: np.ndarray, seen: np.ndarray, lines: list[tuple[int, int]], robust: bool) -> None:
        """`values` has its channels last and a guess in each gap. `lines` has the axes along and across stripes."""
        self._shape, self._lines, self._robust = values.shape, lines, robust
        self._values, self._seen = (one.reshape(-1, values.shape[-1]) for one in (values, seen))
        sample = self._values[:: len(self._values) // _TRAINING_SIZE | 1]
        low, high = np.quantile(sample, [0.001, 0.999], axis=0)
        self._extents = np.where(high > low, high - low, np.abs(sample).max() * 1e-6 + 1e-30)
        self._levels = 0.25 * self._extents
        self._deviations, self._shares = self._levels, np.full_like(self._levels, 0.05)
        #: The probability that each observation is sound.
        self.weights = self._seen.astype(values.dtype)
        #: The observations without their stripes where they are sound, and the predictions elsewhere.
        self.filled = self._values.copy()
        self.offsets = [np.zeros_like(values.take([0], axis)) for axis, _ in lines]
        self._residuals = np.empty_like(self.filled)

    def rounds(self) -> Iterator[float]:
        """Yields the largest typical change in the channels' deviations."""
        for number in range(_ROUNDS):
            before = self._deviations
            self._predict(min(_RANK, 4 + 3 * number))
            for axes, offsets in zip(self._lines, self.offsets, strict=True):
                residuals = self._residuals.reshape(self._shape)
                residuals += offsets
                offsets[...] = shared_offsets(residuals, self._seen.reshape(self._shape), *axes, self._deviations)
                residuals -= offsets
            self._judge()
            change = float(np.quantile(np.abs(np.log(self._deviations / before)), 0.9))
            yield min(change, 1.0)
            if change < _SETTLED and number >= 4:
                return

    def _parts(self) -> list[slice]:
        return blocks(*self._values.shape)

    def _predict(self, most: int) -> None:
        """Set the residuals from predictions that are made without the entry itself, and put those in `filled`."""
        stride = len(self.filled) // _TRAINING_SIZE | 1
        mean = self.filled[::stride].mean(axis=0)
        sample = (self.filled[::stride] - mean) / self._levels
        count, width = sample.shape
        variances, axes = eigh((sample.T @ sample).astype(np.float64) / count)
        rank = min(np.count_nonzero(variances > (1 + math.sqrt(width / count)) ** 2), most, width // 2, count // 4)
        axes, ridge = axes[:rank], 1 / (variances[:rank] - 1)
        self._leverages = 1 / (1 + ridge) @ np.square(axes)
        np.copyto(self._residuals, self._values)
        for offsets in self.offsets:
            self._residuals.reshape(self._shape)[...] -= offsets

        def predict(part: slice) -> None:
            rows = (self._residuals[part] - mean) / self._levels
            fits, leverages = weighted_fits(rows, self.weights[part], axes, ridge)
            misses = (rows - fits) / np.maximum(1 - leverages, 1e-3) * self._levels
            self.filled[part], self._residuals[part] = self._residuals[part] - misses, misses

        parallel_map(predict, self._parts())

    def _judge(self) -> None:
        def tally(part: slice) -> list[np.ndarray]:
            weights = self.weights[part]
            return [np.sum(weights * np.square(self._residuals[part]), axis=0), weights.sum(axis=0)]

        def weigh(part: slice) -> list[np.ndarray]:
            squares = np.square(self._residuals[part] / self._deviations)
            weights, seen = self.weights[part], self._seen[part]
            # A spectrum that the directions fit badly throughout is unusual, not damaged.
            unusual = np.sum(weights * np.minimum(squares, 100), axis=1) / (weights.sum(axis=1) + 1e-9)
            unusual = np.maximum(unusual, 1)[:, None]
            weights[...] = seen / (1 + odds * np.sqrt(unusual) * np.exp(np.minimum(squares / (2 * unusual), 60)))
            return [weights.sum(axis=0), seen.sum(axis=0)]

        for _ in range(3):
            energies, counts = np.sum(parallel_map(tally, self._parts()), axis=0)
            self._deviations = np.sqrt((energies + np.square(self._deviations)) / (counts + 1)) + 1e-6 * self._extents
            odds = self._shares / (1 - self._shares) * math.sqrt(2 * math.pi) * self._deviations / self._extents
            if not self._robust:
                break
            sound, counts = np.sum(parallel_map(weigh, self._parts()), axis=0)
            self._shares = np.clip(1 - sound / (counts + 1e-9), 1e-4, 0.4).astype(self._levels.dtype)
        parallel_map(
            lambda part: np.add(self.filled[part], self.weights[part] * self._residuals[part], out=self.filled[part]),
            self._parts(),
        )
        self._levels = (self._deviations * np.sqrt(np.maximum(1 - self._leverages, 0.05))).astype(self._levels.dtype)
