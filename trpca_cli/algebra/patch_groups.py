"""Remove white noise by grouping similar patches, since each group is nearly of low rank.

Groups are of one size, so that every step is a batched matrix product.
"""

import math
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.batched import inverse_factors, leading_axes, optimal_gains
from trpca_cli.algebra.block_matching import matched_groups
from trpca_cli.algebra.lapack import eigh
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.patch_tiles import PatchTile, tile_regions

#: Patches in a tile. A quarter as many, or twice, change results by under 0.1 dB.
_TILE = 16_000
#: Tiles whose sums are held at once, and entries of the patches that are.
_WAVE, _BATCH = 8, 1 << 17
#: Patches are compared by this many principal components. The first, their brightness, counts less.
_FEATURES, _BRIGHTNESS = 12, 0.4
#: A guide has lost some of the signal's variance, so its covariance is multiplied by this.
_GUIDE_LOSS = 1.15
#: The optimal gains are taken to this power, since errors in a group's directions average out among groups.
_AVERAGED = 0.7
#: In noise variances.
_RIDGE = 0.25


@dataclass(frozen=True)
class Grouping:
    #: A patch's side along each axis but the channels.
    patch: tuple[int, ...]
    #: Patches in a group.
    size: int
    #: Along this many of the last of those axes, only every second patch is taken.
    thinned: int = 0
    #: The step between the references of block matching. At 0 the patches are split into groups, which is quicker.
    stride: int = 0

    @property
    def steps(self) -> tuple[int, ...]:
        first = len(self.patch) - self.thinned
        return tuple(min(2, side) if axis >= first else 1 for axis, side in enumerate(self.patch))


def filter_groups(
    noisy: np.ndarray, grouping: Grouping, level: float = 1, guide: np.ndarray | None = None
) -> np.ndarray:
    """Shrink each group's singular values or, given an earlier estimate as `guide`, apply its Wiener filter.

    `level` is the noise's deviation.
    """
    width = math.prod(grouping.patch) * noisy.shape[-1]

    def filter_tile(region: tuple[slice, ...]) -> tuple[np.ndarray, np.ndarray]:
        tile = PatchTile(noisy[region], grouping.patch, grouping.steps)
        runs = tile.runs(noisy[region])
        guide_runs = runs if guide is None else tile.runs(guide[region])
        if grouping.stride:
            groups = matched_groups(tile, guide_runs, grouping.size, grouping.stride)
        else:
            groups = tile.corners[similar_groups(_features(tile, guide_runs), grouping.size)]
        for batch in blocks(len(groups), max(groups.shape[1], width) * width, _BATCH):
            patches = tile.cut(runs, groups[batch])
            means = _centre(patches)
            if guide is None:
                patches, traces = (_combine if grouping.stride else _shrink)(patches, level)
            else:
                patches, traces = _wiener(patches, tile.cut(guide_runs, groups[batch]), level)
            patches += means
            traces += width / groups.shape[1]  # The mean's share.
            # Calm groups let less noise through, so they count more.
            tile.add(groups[batch], patches, 1 / (1 + traces))
        return tile.totals()

    estimate, weights = np.zeros(noisy.shape, noisy.dtype), np.zeros((*noisy.shape[:-1], 1), noisy.dtype)
    regions = tile_regions(noisy.shape[:-1], grouping.patch, _TILE * math.prod(grouping.steps))
    for start in range(0, len(regions), _WAVE):
        wave = regions[start : start + _WAVE]
        for region, (sums, shares) in zip(wave, parallel_map(filter_tile, wave), strict=True):
            estimate[region] += sums
            weights[region] += shares
    estimate /= weights
    return estimate


def similar_groups(features: np.ndarray, size: int) -> np.ndarray:
    """Rows of about `size` indices of similar features. Every index occurs, and a few twice to make up the rows.

    Each set is split evenly along its principal axis. That denoises as well as k-means, and has no stray sizes.
    """
    wanted = max(len(features) / size, 1)
    options = [[3] * threes + [2] * max(round(math.log2(wanted / 3**threes)), 0) for threes in range(3)]
    splits = min(options, key=lambda option: abs(math.log(math.prod(option) / wanted)))
    count = math.prod(splits)
    groups = np.resize(np.arange(len(features)), (1, count * -(-len(features) // count)))
    for parts in reversed(splits):
        members = features.take(groups, axis=0)
        sample = members[:, :: max(groups.shape[1] // 200, 1)].copy()
        _centre(sample)
        order = np.argsort((members @ leading_axes(sample.mT @ sample))[..., 0], axis=1)
        groups = np.take_along_axis(groups, order, axis=1).reshape(len(groups) * parts, -1)
    return groups


def _features(tile: PatchTile, runs: np.ndarray) -> np.ndarray:
    sample = tile.cut(runs, tile.corners[None, :: len(tile.corners) // 1000 | 1])
    _centre(sample)
    axes = eigh(sample[0].T @ sample[0])[1][:_FEATURES]
    axes[0] *= _BRIGHTNESS
    parts = blocks(len(tile.corners), axes.shape[1], _BATCH)
    return np.concatenate([tile.cut(runs, tile.corners[part]) @ axes.T for part in parts])


def _centre(groups: np.ndarray) -> np.ndarray:
    """Subtract each group's mean, and return it."""
    means = np.full(groups.shape[1], 1 / groups.shape[1], groups.dtype) @ groups
    groups -= means[:, None]
    return means[:, None]


def _shrink(groups: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The filtered groups, and the trace of each one's filter."""
    _, count, width = groups.shape
    variances, axes = map(np.array, zip(*map(eigh, groups.mT @ groups), strict=True))
    gains = optimal_gains(variances / level**2, count, width) ** _AVERAGED
    axes, gains = axes[:, : (rank := np.count_nonzero(gains, axis=1).max())], gains[:, :rank]
    return (groups @ axes.mT) @ (gains[..., None] * axes), gains.sum(axis=1)


def _combine(groups: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Each patch becomes the mix of its group that minimises Stein's unbiased risk estimate, with a ridge.

    That is the first step of NL-Ridge: Herbreteau and Kervrann, ICIP 2022.
    """
    _, count, width = groups.shape
    removed = _inverses(groups @ groups.mT, _RIDGE * width * level**2) * ((1 + _RIDGE) / _RIDGE)
    groups -= removed @ groups
    kept = np.eye(count, dtype=groups.dtype) - removed
    kept -= kept.mean(axis=2, keepdims=True)
    return groups, np.square(kept).sum(axis=(1, 2)) * (width / count)


def _inverses(matrices: np.ndarray, ridge: float) -> np.ndarray:
    """r (A + r I)⁻¹ for each A, which is overwritten. Rounding must not outweigh r, or the factorisation fails."""
    diagonals = matrices.reshape(len(matrices), -1)[:, :: matrices.shape[-1] + 1]
    floors = np.maximum(ridge, 10 * np.finfo(matrices.dtype).eps * diagonals.sum(axis=1))
    diagonals += floors[:, None]
    factors = inverse_factors(matrices)
    inverses = factors.mT @ factors
    inverses *= floors[:, None, None]
    return inverses


def _wiener(groups: np.ndarray, guides: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    _, count, width = groups.shape
    _centre(guides)
    covariances = guides.mT @ guides
    covariances *= _GUIDE_LOSS / count
    removed = _inverses(covariances, level**2)
    groups -= groups @ removed
    return groups, np.maximum(width - np.trace(removed, axis1=1, axis2=2), 0)
