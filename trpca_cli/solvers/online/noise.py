"""Each pixel's noise, as a variance that is averaged over the colours."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import gammaincinv

_FEWEST_FRAMES, _MOST_FRAMES, _SAMPLED_ENTRIES = 11, 32, 1 << 26
_SAMPLE = 1000
#: Slow noise is read from this quantile of the differences at this share of the frames, which traffic seldom reaches.
#: On a road, it cut the share of the trees that moved from a third to under 1%.
_SLOW_SHARE, _LAG = 0.3, 0.25
#: Its variance is at most this many times the least, so that a crowd is not taken for noise.
_MOST_SLOW = 25
#: Noise changes slowly, so it is learned from one frame in three, at this rate.
_EVERY, _RATE = 3, 0.04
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


def _change(before: np.ndarray, after: np.ndarray, step: int = 1) -> np.ndarray:
    """From one frame to the next, apart from a common gain, since a flickering lamp is no noise."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        gain = known_median(after.ravel()[::step] / before.ravel()[::step])
    return after - (gain if 0.1 < gain < 10 else 1) * before


def sample_numbers(frames: Sequence[np.ndarray]) -> np.ndarray:
    """An even spread of the frames, of which there are fewer if they are large."""
    count = np.clip(_SAMPLED_ENTRIES // frames[0].size, _FEWEST_FRAMES, _MOST_FRAMES)
    return np.unique(np.linspace(0, len(frames) - 1, count).astype(int))


def _chi_square_quantile(share: float, degrees: int) -> float:
    """Over the mean."""
    return float(2 * gammaincinv(degrees / 2, share) / degrees)


class PixelNoise:
    def __init__(self, frames: Sequence[np.ndarray], dtype: np.dtype) -> None:
        """It starts from the frames alone, and so depends on no solver's background."""
        numbers = sample_numbers(frames)
        self._step = frames[0][0].size // _SAMPLE | 1
        sample = np.concatenate([frames[number].ravel()[:: self._step] for number in numbers]).astype(dtype)
        low, high = (np.nan_to_num(known_quantile(sample, share)) for share in (0.01, 0.99))
        self._least = max(float(_LEAST * (high - low)) ** 2, float(1e-5 * high) ** 2, float(np.finfo(dtype).tiny))
        self._median_share = _chi_square_quantile(0.5, len(frames[0]))

        def spread(lag: int, share: float) -> np.ndarray:
            pairs = ((frames[number], frames[(number + lag) % len(frames)]) for number in numbers)
            changes = (_change(before.astype(dtype), after.astype(dtype), self._step) for before, after in pairs)
            squares = np.array([mean_square(change) / 2 for change in changes])
            return np.nan_to_num(known_quantile(squares, share)) / _chi_square_quantile(share, len(frames[0]))

        # Leaves sway slowly, and codecs repeat a block for many frames, so successive frames understate the noise.
        quick, slow = spread(1, 0.5), spread(max(1, int(len(frames) * _LAG)), _SLOW_SHARE)
        self._own = np.maximum(uniform_filter(quick, 3), uniform_filter(np.minimum(slow, _MOST_SLOW * self._least), 5))
        self._previous, self._count = frames[0], 0
        self._common = float(np.median(self._own))
        if len(frames) < _FEWEST_FRAMES:  # One object would be most of what a pixel has seen.
            self._own[:] = self._common
        self._variance = np.maximum(self._own, max(self._common, self._least))

    def variance(self, frame: np.ndarray) -> np.ndarray:
        """For each frame in turn. No pixel has less than the usual one has now, so a rise of noise is met at once."""
        self._count += 1
        if self.is_due:
            pair = (each.reshape(len(each), 1, -1)[..., :: self._step] for each in (self._previous, frame))
            before, after = (each.astype(self._own.dtype) for each in pair)
            if (usual := known_median(mean_square(_change(before, after))[0])) >= 0:
                now = min(usual / 2 / self._median_share, 4 * self._common + self._least)  # A cut is no noise.
                self._common += 0.5 * (now - self._common)
            self._variance = np.maximum(self._own, max(self._common, self._least))
        self._previous = frame
        return self._variance

    @property
    def is_due(self) -> bool:
        """Whether the latest frame is one of those to learn from."""
        return self._count % _EVERY == 0

    def learn(self, squares: np.ndarray, still: np.ndarray) -> None:
        """From a frame's squared departures from the background, where nothing moves."""
        self._own += _RATE * still.astype(squares.dtype) * (squares - self._own)
