"""Find specks: small groups of entries that stand far out of the window around them, and end abruptly.

Whatever passed through a lens fades into its surroundings. Damage arises behind the optics, and does not.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trpca_cli.algebra.order_statistics import quantiles
from trpca_cli.algebra.parallel import blocks, parallel_map

#: The window reaches this far, and needs this many observations.
_REACH, _FEWEST = 3, 14
#: A speck exceeds all but this share of its window, which leaves room for one of 3 × 3.
_OTHERS = 0.2
#: It does so by this many of the window's median steps, and by this many of the picture's largest steps but 5%.
_LOCAL, _OVERALL = 5, 1.5
#: Only entries that lie this many mean deviations from their window's mean are examined, which saves nearly all time.
_SCREENED = 2.8
#: The entries that touch it are lifted by under this share of its own rise, on average.
_WING = 0.12
#: The most entries of a speck, such as the track of a cosmic ray.
_LARGEST = 24
_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Spots:
    count: int
    #: Flat indices, and what their surroundings predict for them.
    entries: np.ndarray
    expected: np.ndarray


def find_spots(pictures: np.ndarray) -> Spots:
    """The last two axes are a picture's. Gaps are NaN."""
    stack = np.ascontiguousarray(pictures).reshape(-1, *pictures.shape[-2:])
    rows = stack.reshape(-1, stack.shape[-1])[:: stack.size // 100_000 | 1]
    near, far = (np.abs(rows[:, lag:] - rows[:, :-lag]).ravel() for lag in (1, 2))
    # In a colour mosaic, every second pixel is the nearest of its own kind.
    pitch = 2 if quantiles(far, 0.75) < 0.7 * quantiles(near, 0.75) else 1
    steps = near if pitch == 1 else far
    # Among rounded values the median step may be 0, and the least step stands in.
    finest = float(steps.min(where=steps > 0, initial=np.inf)) if (steps > 0).mean() > _OTHERS / 4 else 0
    least = max(_OVERALL * float(np.nan_to_num(quantiles(steps, 0.95)[0])), _LOCAL * finest)
    entries = np.concatenate(
        parallel_map(lambda part: _screened(stack, part, pitch, least), blocks(len(stack), stack[0].size))
    )
    measured = [
        _measured(stack, entries[at : at + _AT_ONCE], pitch, least) for at in range(0, len(entries) + 1, _AT_ONCE)
    ]
    entries, expected = map(np.concatenate, zip(*measured, strict=True))
    owners, ring = _joined(stack, entries, pitch)
    rise = stack.ravel()[entries] - expected
    lifts = (ring - expected[:, None]) * np.sign(rise)[:, None]
    weakest, wing = np.full((2, len(entries)), [[np.inf], [-np.inf]])
    np.minimum.at(weakest, owners, np.abs(rise))
    np.fmax.at(wing, owners, np.fmax.reduce(lifts, axis=1))
    total, count = (np.bincount(owners, np.nansum(each, axis=1), len(entries)) for each in (lifts, lifts == lifts))
    kept = ((weakest > 2 * wing) & (total <= _WING * weakest * count.clip(1)))[owners] & (
        np.bincount(owners)[owners] <= _LARGEST
    )
    return Spots(len(np.unique(owners[kept])), entries[kept], expected[kept])


def windows(stack: np.ndarray, entries: np.ndarray, reach: int = _REACH, pitch: int = 1) -> np.ndarray:
    """Entries × rows × columns around each, with NaN beyond the picture."""
    _, height, width = stack.shape
    steps = pitch * np.arange(-reach, reach + 1)
    rows, columns = (entries // width % height)[:, None] + steps, (entries % width)[:, None] + steps
    inside = ((rows >= 0) & (rows < height))[:, :, None] & ((columns >= 0) & (columns < width))[:, None]
    return np.where(inside, stack.take(entries[:, None, None] + steps[:, None] * width + steps, mode="clip"), np.nan)


def _screened(stack: np.ndarray, part: slice, pitch: int, least: float) -> np.ndarray:
    """The flat indices of the candidates in some of the pictures."""
    flags = np.zeros(stack[part].shape, bool)
    for row, column in np.ndindex(pitch, pitch):
        values = stack[part, row::pitch, column::pitch]
        seen = values == values
        density = 1 if seen.all() else _window_mean(seen.astype(np.float32)) + 1e-6
        sizes = np.fmax(np.abs(values - _window_mean(np.where(seen, values, 0)) / density), 0)
        flags[:, row::pitch, column::pitch] = sizes > np.maximum(
            _SCREENED * _window_mean(sizes) / density, 0.7 * least + 1e-5
        )
    return np.flatnonzero(flags) + part.start * stack[0].size


def _window_mean(stack: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(stack, 2 * _REACH + 3, axes=(1, 2))


def _measured(stack: np.ndarray, entries: np.ndarray, pitch: int, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The candidates that stand out, and the medians of their windows."""
    own, around = stack.ravel()[entries], windows(stack, entries, pitch=pitch)
    size = math.prod(around.shape[1:])
    low, middle, high = quantiles(around.reshape(-1, size), _OTHERS, 0.5, 1 - _OTHERS)
    excess = np.maximum(own - high, low - own)
    kept = (excess > least) & (np.count_nonzero(around == around, axis=(1, 2)) >= _FEWEST)
    steps = np.abs(np.hstack([np.diff(around[kept], axis=axis).reshape(-1, size - around.shape[1]) for axis in (1, 2)]))
    kept[kept] = excess[kept] > _LOCAL * quantiles(steps, 0.5)[0]
    return entries[kept], middle[kept]


def _joined(stack: np.ndarray, entries: np.ndarray, pitch: int) -> tuple[np.ndarray, np.ndarray]:
    """A number for each entry, shared by those that touch; and the values that touch it, with NaN for those."""
    ring = windows(stack, entries, 1, pitch).reshape(-1, 9)
    places = entries[:, None] + pitch * (np.arange(-1, 2)[:, None] * stack.shape[2] + np.arange(-1, 2)).ravel()
    others = np.searchsorted(entries, places).clip(max=len(entries) - 1)
    touch = (entries[others] == places) & (ring == ring)
    links = coo_array((np.ones(touch.sum(), bool), (np.nonzero(touch)[0], others[touch])), shape=(len(entries),) * 2)
    return connected_components(links, directed=False)[1], np.where(touch, np.nan, ring)
