"""The parts of an array that have no noise of their own, and would spoil the measure of the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

#: The side of a square of one value that noise does not make: clipped at its mean, once in 30 million places.
_SIDE = 5
#: About the entries that are looked at, and the share of them that a ground has.
_SAMPLE, _SHARE = 100_000, 0.01


@dataclass(frozen=True)
class Ground:
    """One value that fills wide regions, such as a masked background or a burnt-out sky."""

    value: float
    entries: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, trusted: np.ndarray) -> Self | None:
        """The first two axes form pictures, and the last holds the channels. A constant channel is no ground."""
        step = values.size // _SAMPLE | 1
        places = tuple(range(values.ndim - 1))
        varies = values.max(places, where=trusted, initial=-np.inf) > values.min(places, where=trusted, initial=np.inf)
        tones, counts = np.unique(values.ravel()[::step][(trusted & varies).ravel()[::step]], return_counts=True)
        if len(tones) < 2 or counts.max() < _SHARE * counts.sum():
            return None
        value = tones[counts.argmax()]
        equal = (values == value) & trusted & varies
        cores = ndimage.minimum_filter(equal | ~trusted, _SIDE, axes=(0, 1)) & equal
        entries = ndimage.maximum_filter(cores, 2 * _SIDE - 1, axes=(0, 1)) & equal
        rim = values[1:][entries[:-1] & ~equal[1:] & trusted[1:]]
        # Where the next value is mostly one step away, these are small counts, whose zeros are noisy too.
        if not len(rim) or np.median(np.abs(rim - value)) < 1.5 * np.diff(tones).min():
            return None
        return cls(float(value), entries)

    def inland(self, values: np.ndarray) -> np.ndarray:
        """The entries well away from it, of which thin strokes have none."""
        return np.asarray(ndimage.minimum_filter(values != self.value, _SIDE, axes=(0, 1)))


def originals(values: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """For each channel, the first that it repeats, as the colours of a grey picture do; −1 if it is constant."""
    step = values[..., 0].size // (_SAMPLE // 10) | 1
    rows, seen = (one.reshape(-1, one.shape[-1]) for one in (values, trusted))
    constant = rows.max(axis=0, where=seen, initial=-np.inf) == rows.min(axis=0, where=seen, initial=np.inf)

    def repeats(one: int, other: int, every: int) -> bool:
        both = seen[::every, one] & seen[::every, other]
        return bool(both.any()) and np.array_equal(rows[::every, one][both], rows[::every, other][both])

    found = np.where(constant, -1, np.arange(len(constant)))
    for channel in range(1, len(found)):
        if not constant[channel] and repeats(channel, channel - 1, step) and repeats(channel, channel - 1, 1):
            found[channel] = found[channel - 1]
    return found
