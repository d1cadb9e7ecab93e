"""Group patches by block matching: each reference patch with those most like it nearby."""

import itertools

import numpy as np

from trpca_cli.algebra.patch_tiles import PatchTile

#: In patches: the side of a block of references that share their candidates, and how far beyond it those lie.
_BLOCK, _REACH = 24, 14


def matched_groups(tile: PatchTile, runs: np.ndarray, size: int, stride: int) -> np.ndarray:
    """Rows of up to `size` corners. Every `stride`-th patch along each axis is a reference, and is in its own row."""
    corners = tile.corners.reshape(tile.counts)
    stride = min(stride, *tile.patch)
    lines = (np.append(np.arange(0, count - 1, stride), count - 1) for count in tile.counts)
    blocks = itertools.product(*(np.array_split(line, -(-len(line) * stride // _BLOCK)) for line in lines))
    windows = [
        (block, tuple(slice(max(line[0] - _REACH, 0), line[-1] + _REACH + 1) for line in block)) for block in blocks
    ]
    size, groups = min(size, *(corners[window].size for _, window in windows)), []
    for block, window in windows:
        candidates = corners[window].ravel()
        own = np.searchsorted(candidates, corners[np.ix_(*block)].ravel())
        patches = tile.cut(runs, candidates)
        patches -= patches[own].mean(axis=0)
        distances = np.einsum("ij,ij->i", patches, patches) / 2 - patches[own] @ patches.T
        distances[np.arange(len(own)), own] = -np.inf
        groups.append(candidates[np.argpartition(distances, size - 1)[:, :size]])
    return np.concatenate(groups)
