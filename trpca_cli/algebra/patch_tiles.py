"""Overlapping patches of an array whose last axis holds channels: cut them out, and add them back together.

A patch is a few runs along the last sliding axis. Copying runs, not entries, makes both directions four times as fast.
"""

import functools
import itertools
import math

import numpy as np
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

from trpca_cli.algebra.parallel import blocks

#: Of the Kaiser window under which patches are averaged. From 1 to 3.5, results move by under 0.1 dB.
_TAPER = 2.5


def tile_regions(lengths: tuple[int, ...], patch: tuple[int, ...], patches: int) -> list[tuple[slice, ...]]:
    """Overlapping boxes, as near to cubes as can be, that share out all patches with at most about this many each."""
    grid = [length - side + 1 for length, side in zip(lengths, patch, strict=True)]
    counts = [1] * len(grid)
    while math.prod(grid) > patches * math.prod(counts):
        counts[int(np.argmax(np.divide(grid, counts)))] += 1
    cuts = (
        [slice(part.start, part.stop + side - 1) for part in blocks(length, count, length)]
        for length, count, side in zip(grid, counts, patch, strict=True)
    )
    return list(itertools.product(*cuts))


class PatchTile:
    """The patches of one box. A patch is named by its corner, and is flattened with the channels innermost."""

    def __init__(self, box: np.ndarray, patch: tuple[int, ...], steps: tuple[int, ...]) -> None:
        """`steps` lie between neighbouring patches along each axis, and are no longer than their sides."""
        *lengths, channels = box.shape
        self.patch, self._grid = patch, (*lengths[:-1], lengths[-1] - patch[-1] + 1)
        places = np.arange(math.prod(self._grid), dtype=np.int32).reshape(self._grid)
        starts = (
            np.append(np.arange(0, last, step), last)
            for last, step in zip(np.subtract(lengths, patch), steps, strict=True)
        )
        corners = places[np.ix_(*starts)]
        self.corners, self.counts = corners.ravel(), corners.shape
        self._offsets = places[tuple(map(slice, patch))][..., 0].ravel()
        tapers = [np.kaiser(side, _TAPER).astype(box.dtype) for side in patch]
        self._run_taper, self._taper = (
            tapers[-1],
            np.ravel(functools.reduce(np.outer, tapers[:-1], np.ones(1, box.dtype))),
        )
        self._sums = np.zeros((places.size, patch[-1] * channels), box.dtype)
        self._weights = np.zeros(places.size, box.dtype)

    def runs(self, box: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(box, self.patch[-1], axis=-2)
        return np.ascontiguousarray(windows.swapaxes(-1, -2)).reshape(self._sums.shape)

    def cut(self, runs: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """A new array of patches, with one more axis than `corners`."""
        return runs.take(corners[..., None] + self._offsets, axis=0).reshape(*corners.shape, -1)

    def add(self, corners: np.ndarray, patches: np.ndarray, weights: np.ndarray) -> None:
        """`corners` has a row for each group, which has one weight."""
        places = (corners[..., None] + self._offsets).ravel()
        shares = np.tile(weights[:, None] * self._taper, corners.shape[1]).ravel()
        ends = np.arange(len(places) + 1, dtype=places.dtype)
        by_run = scipy.sparse.csc_array((shares, places, ends), (len(self._sums), len(places)))
        self._sums += by_run @ patches.reshape(len(places), -1)
        self._weights += by_run @ np.ones_like(shares)

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each place in the box, the weighted sum of the patches that cover it, and the sum of their weights."""
        *leading, starts = self._grid
        side = self.patch[-1]
        runs, weights = self._sums.reshape(*self._grid, side, -1), self._weights.reshape(*self._grid, -1)
        sums, shares = (np.zeros((*leading, starts + side - 1, part.shape[-1]), part.dtype) for part in (runs, weights))
        for shift, taper in enumerate(self._run_taper):
            sums[..., shift : shift + starts, :] += taper * runs[..., shift, :]
            shares[..., shift : shift + starts, :] += taper * weights
        return sums, shares
