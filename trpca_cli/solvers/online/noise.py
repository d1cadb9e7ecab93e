"""Each pixel's noise, as a variance that is averaged over the colours."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import gammaincinv

_PAIRS, _SAMPLE = 24, 1000
_RATE = 0.02
#: Compressed or 8-bit video may repeat a value exactly, and still be off by this share of its range.
_LEAST = 0.006


def mean_square(values: np.ndarray) -> np.ndarray:
    """Over the colours."""
    squares = np.einsum("cij,cij->ij", values, values)
    squares *= 1 / len(values)
    return squares


def known_quantile(values: np.ndarray, share: float) -> np.ndarray:
    """The nearest value along the first axis, without the NaNs. `np.nanquantile` loops over pixels in Python."""
    ordered = np.sort(values, axis=0)
    places = share * (np.count_nonzero(ordered == ordered, axis=0, keepdims=True) - 1).clip(0)
    return np.take_along_axis(ordered, places.round().astype(int), axis=0)[0]


def known_median(values: np.ndarray) -> float:
    """Of a short list, at little cost for each call."""
    middle = np.count_nonzero(values == values) // 2
    return float(np.partition(values, middle)[middle])


class PixelNoise:
    def __init__(self, frames: Sequence[np.ndarray], dtype: np.dtype) -> None:
        """It starts from the differences of successive frames, which depend on no estimate of the background."""
        firsts = np.unique(np.linspace(0, max(0, len(frames) - 2), _PAIRS).astype(int))
        pairs = ((frames[first], frames[min(first + 1, len(frames) - 1)]) for first in firsts)
        squares = np.array([mean_square(np.subtract(*pair, dtype=dtype)) / 2 for pair in pairs])
        half = len(frames[0]) / 2
        self._median_share = float(gammaincinv(half, 0.5) / half)  # Of a χ² variable, over its mean.
        self._step = squares[0].size // _SAMPLE | 1
        sample = np.concatenate([frames[first].ravel()[:: self._step] for first in firsts]).astype(dtype)
        low, high = (np.nan_to_num(known_quantile(sample, share)) for share in (0.01, 0.99))
        self._least = max(float(_LEAST * (high - low)) ** 2, float(1e-5 * high) ** 2, float(np.finfo(dtype).tiny))
        own = np.nan_to_num(known_quantile(squares, 0.5)) / self._median_share
        self._own = uniform_filter(own, 3)
        self._previous = frames[0].reshape(len(frames[0]), 1, -1)[..., :: self._step].astype(dtype)
        self._common = float(np.median(self._own))

    def variance(self, frame: np.ndarray) -> np.ndarray:
        """For each frame in turn. No pixel has less than the usual one has now, so a rise of noise is met at once."""
        sample = frame.reshape(len(frame), 1, -1)[..., :: self._step].astype(self._own.dtype)
        change, self._previous = sample - self._previous, sample
        # Between neighbours in the sample, so that a change of light cancels.
        if (squares := mean_square(np.diff(change))[0]).size and (usual := known_median(squares)) >= 0:
            now = min(usual / 4 / self._median_share, 4 * self._common + self._least)  # A cut is no noise.
            self._common += 0.2 * (now - self._common)
        return np.maximum(self._own, max(self._common, self._least))

    def learn(self, squares: np.ndarray, still: np.ndarray) -> None:
        """From a frame's squared departures from the background, where nothing moves."""
        change = squares - self._own
        change *= still
        change *= _RATE
        self._own += change
