"""A local prior: overlapping patches fall into classes by their edges, and each class has a covariance of its own.

The stack is stored as small contiguous cells, and a patch is a few cells along each axis, so gathering is cheap.
"""

import functools
import itertools
import math
import warnings
from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.cluster.vq import kmeans2, vq

from trpca_cli.algebra.lapack import eigh
from trpca_cli.algebra.neighbourhoods import window_sums
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.restoration.axes import Tubes
from trpca_cli.restoration.gaussian.prior import Prior, noise_level

#: Patches per class, in multiples of a patch's entries: the least, and the most that a class learns from.
#: Classes of 10 lose 0.1 dB, and of 20, 0.35 dB.
_CLASS_SIZE, _TRAINING_SIZE = 6, 12
#: One class for all patches loses 0.8 dB.
_CLASSES = 64
_TILE_PATCHES = 8192
#: Each step filters every second patch, as on a chessboard. That loses under 0.03 dB; every third loses 0.2 dB.
_TURNS = 2
#: The most entries of a patch, beyond which its covariance takes longer to learn than to apply.
_LARGEST_PATCH = 360
#: So many channels fit a patch of 4 × 4 × 4.
_FEW_CHANNELS = _LARGEST_PATCH // 64
_WITHIN_SLICES = ((0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 1, -1))
#: These gain 0.1 dB in volumes.
_ACROSS_SLICES = ((1, 0, 0), (1, 0, 1), (1, 0, -1), (1, 1, 0), (1, -1, 0))


def has_deep_patches(tubes: Tubes) -> bool:
    """Whether there is room for two deep patches, one behind the other, and each stays of a size to be learned."""
    return tubes.depth >= 16 and math.prod(tubes.lengths) <= _FEW_CHANNELS * tubes.depth


def _layout(channels: int, lengths: tuple[int, ...], deep: bool) -> tuple[int, list[tuple[int, int]]]:
    """The channels of a patch; and along its depth, rows and columns, the entries of a cell and its cells.

    A patch gives up width before channels: on a diffusion scan, 6 of 17 directions at a time lost 3 dB.
    """
    if lengths[0] == 1:
        along, side = (1, 1), (2, 3) if channels > 1 else (2, 4)
    elif channels == 1:
        along, side = ((4, 2), (2, 2)) if deep else ((2, 2), (3, 2))
    elif channels <= _FEW_CHANNELS:
        along, side = ((4, 2), (1, 2)) if deep else ((2, 2), (2, 2))
    else:
        along, side = (1, 2), (1, 3 if 2 * 3 * 3 * channels <= _LARGEST_PATCH else 2)
    sides = [
        (cell, span) if length > cell * span else (length, 1)
        for length, (cell, span) in zip(lengths, (along, side, side), strict=True)
    ]
    groups = min(channels, -(-channels * math.prod(map(math.prod, sides)) // _LARGEST_PATCH))
    return -(-channels // groups), sides


@dataclass(frozen=True)
class _Tile:
    """One turn's patches in a box, sorted by class."""

    #: The cells that they cover.
    box: tuple[slice, ...]
    #: Each patch's first cell, and the steps from there to its cells, as flat indices into the box.
    corners: np.ndarray
    offsets: np.ndarray
    #: Where each class starts.
    starts: list[int]


class PatchPrior(Prior):
    def __init__(self, estimate: np.ndarray, tubes: Tubes, rng: np.random.Generator, deep: bool = False) -> None:
        channels, lengths = len(estimate) // tubes.depth, (tubes.depth, *estimate.shape[1:])
        self._joined, layout = _layout(channels, lengths, deep)
        self._has_depth = tubes.depth > 1
        self._margins = [cell * (span - 1) for cell, span in layout]
        #: Per axis, the entry that each place of the mirrored, padded stack holds.
        self._sources = [
            np.pad(np.arange(length), (margin, margin + -(length + 2 * margin) % cell), "symmetric")
            for length, margin, (cell, _) in zip(lengths, self._margins, layout, strict=True)
        ]
        # Groups of channels follow one another, and within a group the channels of each depth lie side by side.
        groups = np.pad(np.arange(channels), (0, -channels % self._joined), "symmetric").reshape(-1, 1, self._joined)
        padded_depth = len(self._sources[0])
        self._sources[0] = (groups * tubes.depth + self._sources[0][:, None]).ravel()
        group, channel = np.divmod(np.arange(channels)[:, None], self._joined)
        #: Where each slice lies in the padded stack.
        self._slices = (
            (group * padded_depth + self._margins[0] + np.arange(tubes.depth)) * self._joined + channel
        ).ravel()
        tapers = [np.sin(np.pi * (np.arange(c * s) + 0.5) / (c * s)).reshape(s, c) ** 2 for c, s in layout]
        tapers[0] = tapers[0].repeat(self._joined, axis=1)
        self._span, self._cell = (tuple(values) for values in zip(*(taper.shape for taper in tapers), strict=True))
        self._grid = tuple(len(sources) // cell for sources, cell in zip(self._sources, self._cell, strict=True))
        self._shifts = np.indices(self._span).reshape(3, -1)
        self._offsets = np.asarray(np.ravel_multi_index(tuple(self._shifts), self._grid))
        window = np.einsum("ai,bj,ck->abcijk", *tapers).reshape(len(self._offsets), -1)
        self.turns = min(_TURNS, sum(self._span) - 2)
        for turn in range(self.turns):  # Each cell is covered by the shifts of one turn.
            own = self._shifts.sum(axis=0) % self.turns == turn
            window[own] /= window[own].sum(axis=0)
        self._window = window.ravel()
        self._halves = _halves((*self._span, layout[0][0], self._joined, *self._cell[1:]), estimate.dtype)
        labels = self._classify(estimate, rng)
        corners = np.arange(math.prod(self._grid)).reshape(self._grid)[tuple(map(slice, labels.shape))]
        size = len(self._window)
        self._training_sets = [
            np.sort(rng.permutation(corners[labels == label])[: _TRAINING_SIZE * size])
            for label in range(labels.max() + 1)
        ]
        self._filters = np.empty((len(self._training_sets), size, size), estimate.dtype)
        self._posteriors = np.zeros_like(self._filters)
        boxes = _boxes(labels.shape)
        self._tiles = itertools.cycle(
            [parallel_map(functools.partial(self._tile, labels, turn), boxes) for turn in range(self.turns)]
        )

    def _tile(self, labels: np.ndarray, turn: int, box: tuple[slice, ...]) -> _Tile:
        covered = tuple(slice(side.start, side.stop + span - 1) for side, span in zip(box, self._span, strict=True))
        shape = [side.stop - side.start for side in covered]
        places = np.nonzero(np.mgrid[box].sum(axis=0) % self.turns == turn)
        labels = labels[box][places]
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], np.arange(len(self._training_sets) + 1))
        corners, offsets = (np.ravel_multi_index(tuple(at), shape).astype(np.int32) for at in (places, self._shifts))
        return _Tile(covered, corners[order], offsets, starts.tolist())

    def _bands(self) -> list[slice]:
        return blocks(self._grid[1], self._grid[0] * self._grid[2] * math.prod(self._cell), 1 << 17)

    def _padded(self, stack: np.ndarray, band: slice, rim: int = 0) -> np.ndarray:
        """A band of the mirrored stack, with `rim` more places on every side."""
        slices, rows, columns = (
            np.take(sources, np.arange(-rim * step, len(sources) + rim * step), mode="wrap")
            for sources, step in zip(self._sources, (self._joined, 1, 1), strict=True)
        )
        rows = rows[band.start * self._cell[1] : band.stop * self._cell[1] + 2 * rim]
        return stack[slices[:, None], rows].take(columns, axis=2)

    def _split(self, band: np.ndarray) -> np.ndarray:
        """With each axis split into the cell and the place in it."""
        return band.reshape(self._grid[0], self._cell[0], -1, self._cell[1], self._grid[2], self._cell[2])

    def _cells(self, stack: np.ndarray) -> np.ndarray:
        cells = np.empty((*self._grid, *self._cell), stack.dtype)

        def copy(band: slice) -> None:
            cells[:, band] = self._split(self._padded(stack, band)).transpose(0, 2, 4, 1, 3, 5)

        parallel_map(copy, self._bands())
        return cells.reshape(math.prod(self._grid), -1)

    def _patches(self, cells: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return cells.take(corners[:, None] + self._offsets, axis=0).reshape(len(corners), -1)

    def _classify(self, estimate: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Cluster the patches by the energy of their differences in each direction."""
        directions = _WITHIN_SLICES + (_ACROSS_SLICES if self._has_depth else ())
        energy = np.empty((*self._grid, len(directions)), estimate.dtype)

        def measure(band: slice) -> None:
            block, rims = self._padded(estimate, band, 1), np.array([self._joined, 1, 1])

            def moved(direction: tuple[int, ...]) -> np.ndarray:
                starts = rims - rims * direction
                return block[tuple(map(slice, starts, starts + block.shape - 2 * rims))]

            for index, direction in enumerate(directions):
                steps = moved((0, 0, 0)) - moved(direction)
                squares = self._split(np.square(steps, out=steps)).sum(axis=1).sum(axis=2)
                energy[:, band, :, index] = functools.reduce(np.add, np.moveaxis(squares, -1, 0))

        parallel_map(measure, self._bands())
        energy = window_sums(energy, self._span)
        features = np.log(energy + 1e-4 * energy.mean() + 1e-20).reshape(-1, len(directions))
        # Direction matters more than strength, by 0.2 dB: a filter does not change with the scale of its covariance.
        features -= (1 - 0.5 / math.sqrt(len(directions))) * features.mean(axis=1, keepdims=True)
        sample = features[rng.choice(len(features), min(len(features), 10000), replace=False)]
        count = int(np.clip(len(features) // (_CLASS_SIZE * len(self._window)), 1, _CLASSES))
        with warnings.catch_warnings(action="ignore"):  # Empty classes are dropped below.
            centres = kmeans2(sample, sample[:count], iter=3, minit="matrix")[0]
        labels = np.concatenate(parallel_map(lambda part: vq(features[part], centres)[0], blocks(len(features), count)))
        return (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.uint8)[labels].reshape(energy.shape[:3])

    def learn(self, estimate: np.ndarray, known: float, passed: float) -> None:
        cells, size = self._cells(estimate), len(self._window)

        def learn_class(label: int) -> float:
            patches = self._patches(cells, self._training_sets[label])
            patches -= (patches @ np.full(size, 1 / size, patches.dtype))[:, None]
            covariance = patches.T @ patches / len(patches) + self._posteriors[label]
            solved = [(*eigh(half @ covariance @ half.T), half) for half in self._halves]
            variances = np.concatenate([values for values, _, _ in solved])
            axes = np.concatenate([vectors @ half for _, vectors, half in solved])
            variances = np.maximum(variances, 1e-10 * variances.max()) + 1e-14
            noise = noise_level(variances, known)
            level = noise if passed == known else noise_level(variances, passed)
            self._posteriors[label] = axes.T * (noise * variances / (variances + noise)) @ axes
            matrix = axes.T * (variances / (variances + level)) @ axes
            # A patch's own mean passes whole.
            self._filters[label] = (matrix + (1 - matrix.sum(axis=0)) / size) * self._window
            return noise * known

        uncertainties = parallel_map(learn_class, range(len(self._training_sets)))
        self.uncertainty = float(np.average(uncertainties, weights=list(map(len, self._training_sets))))

    def filter(self, stack: np.ndarray, out: np.ndarray) -> None:
        cells, tiles = self._cells(stack).reshape(*self._grid, -1), next(self._tiles)

        def filter_tile(tile: _Tile) -> np.ndarray:
            box = cells[tile.box]
            places = (tile.corners[:, None] + tile.offsets).ravel()
            patches = box.reshape(-1, box.shape[-1]).take(places, axis=0).reshape(-1, len(self._window))
            filtered = np.empty_like(patches)
            for matrix, (start, stop) in zip(self._filters, itertools.pairwise(tile.starts), strict=True):
                if stop > start:
                    np.matmul(patches[start:stop], matrix, out=filtered[start:stop])
            columns = np.ones(len(places), box.dtype), places, np.arange(len(places) + 1, dtype=places.dtype)
            adding = scipy.sparse.csc_array(columns, (math.prod(box.shape[:3]), len(places)))
            return (adding @ filtered.reshape(-1, box.shape[-1])).reshape(box.shape)

        parts = parallel_map(filter_tile, tiles)
        cells[...] = 0
        for tile, sums in zip(tiles, parts, strict=True):
            cells[tile.box] += sums
        parallel_map(lambda band: self._write(cells, band, out), self._bands())

    def _write(self, cells: np.ndarray, band: slice, out: np.ndarray) -> None:
        block = cells[:, band].reshape(self._grid[0], -1, self._grid[2], *self._cell).transpose(0, 3, 1, 4, 2, 5)
        block = block.reshape(len(self._sources[0]), -1, len(self._sources[2]))
        (_, top, left), (_, height, width) = self._margins, out.shape
        start = band.start * self._cell[1] - top
        first, last = np.clip([start, start + block.shape[1]], 0, height)
        out[:, first:last] = block[self._slices, first - start : last - start, left : left + width]


def _halves(shape: tuple[int, ...], dtype: np.dtype) -> list[np.ndarray]:
    """Orthonormal rows for the patches that are even, and odd, about their middle. Axis 4 holds the channels.

    A covariance that depends only on the offset between two entries is, all but its colours, the same when a patch is
    turned about its middle. It then has these two blocks, each learned from as many patches, in a quarter of the time.
    """
    entries = np.arange(math.prod(shape))
    opposite = np.flip(entries.reshape(shape), (0, 1, 2, 3, 5, 6)).ravel()
    unit = np.eye(len(entries), dtype=dtype)
    halves = (unit + unit[opposite])[entries <= opposite], (unit - unit[opposite])[entries < opposite]
    return [half / np.linalg.norm(half, axis=1, keepdims=True) for half in halves if len(half)]


def _boxes(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """Cut a grid into boxes of about `_TILE_PATCHES` places, as near to cubes as it allows."""
    counts = [1, 1, 1]
    while math.prod(shape) > _TILE_PATCHES * math.prod(counts):
        counts[int(np.argmax(np.divide(shape, counts)))] += 1
    return list(
        itertools.product(*(blocks(length, count, length) for length, count in zip(shape, counts, strict=True)))
    )
