"""Measure whether the order of an axis means anything, as it does in a picture and does not in a table."""

import numpy as np

_SAMPLE = 6000
_REACH = 16


def likeness(stack: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> list[float]:
    """For rows, columns and tubes: how often an entry is closer to the next one along the axis than to a random one,
    minus how often it is farther. That is about 0 without order and near 1 for smooth data; outliers sway it little.
    """
    entries = np.array(np.unravel_index(rng.choice(np.flatnonzero(mask), _SAMPLE), mask.shape))
    own = stack[tuple(entries)]

    def distance(axis: int, lags: np.ndarray) -> np.ndarray:
        """To the first observed entry at these lags; NaN if there is none."""
        index = [*entries[:, None]]
        index[axis] = (index[axis] + lags) % mask.shape[axis]
        seen = mask[tuple(index)] & (index[axis] != entries[axis])
        values = np.take_along_axis(stack[tuple(index)], seen.argmax(axis=0)[None], axis=0)[0]
        return np.where(seen.any(axis=0), np.abs(values - own), np.nan)

    scores = []
    for axis in (1, 2, 0):
        near = distance(axis, np.arange(1, _REACH + 1)[:, None])
        far = distance(axis, rng.integers(mask.shape[axis], size=(_REACH, _SAMPLE)))
        closer, farther = np.count_nonzero(near < far), np.count_nonzero(near > far)
        scores.append(float((closer - farther) / (closer + farther + 30)))
    return scores
