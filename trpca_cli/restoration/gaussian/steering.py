"""Kriging of a picture under a covariance that follows the edges and the local colours of an earlier estimate.

Channels a and b of the pixels x and y have the covariance k(x, y)·(B(x)B(y)ᵀ)ₐᵦ. The kernel k is stretched along the
edges, as in Paciorek and Schervish, Environmetrics 17, 2006, and BBᵀ is the local covariance of the channels'
gradients. Each small block of pixels is predicted from the observations nearest to it.
"""

import math

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.ndimage import correlate1d, gaussian_filter

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.patch_tiles import tile_regions
from trpca_cli.roles import Role
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.holdout import comes_in_runs
from trpca_cli.solvers.problem import Problem

# Gains and losses are mean PSNR on crops of a dozen photographs, with 10 to 50% observed.

#: The observations that predict a block, and the share of them that lie in it. Twice as many gain 0.02 dB.
_NEIGHBOURS, _OWN = 64, 0.3
#: In pixels: how far they are sought, and the kernel's length where there is no edge.
_FARTHEST, _LENGTH = 24, 5
#: In pixels: the deviations of the windows for the edges' direction, for the colours, and for the mean.
_EDGES, _COLOURS, _MEAN = 2.5, 4, 6
#: The kernel is 1/(1 + √(r² + this)). Edges want it smoother, and fine texture rougher.
_ROUNDED = 0.01
#: At a straight edge it is √((1 + this)/(1 − this)) = 14 times as long as it is wide.
_COHERENCE = 0.99
#: The shares added to the variances of the observations and of the colours.
_NUGGET, _RIDGE = 2e-4, 1e-3
#: With less than this share observed, a second pass follows the edges of the first, which gains up to 0.4 dB.
_SPARSE = 0.25
#: The share of the earlier estimate that stays, since steering smears repeated texture.
_KEPT = 0.15
#: The most channels, and the pixels whose covariances are held at once.
_CHANNELS, _REGION = 4, 1 << 16


def can_steer(problem: Problem) -> bool:
    """Whether this arranged problem is one picture, with gaps that are scattered over it."""
    roles = [role for role, length in zip(problem.roles, problem.lengths, strict=True) if length > 1]
    is_picture = roles in ([Role.SPACE] * 2, [Role.SPACE] * 2 + [Role.COLOUR]) and problem.shape[2] <= _CHANNELS
    return is_picture and problem.has_gaps and not any(comes_in_runs(problem.seen, axis) for axis in (0, 1))


def steered(pilot: np.ndarray, mask: np.ndarray, driver: Driver) -> np.ndarray:
    """A new stack that improves on `pilot`, which holds the observations where `mask` is set."""
    estimate = pilot
    for shift in (0, 0.5) if mask.mean() < _SPARSE else (0,):
        if not driver.stops_for_time():
            estimate = _pass(estimate, mask, shift)
    return estimate + _KEPT * (pilot - estimate)


def _pass(pilot: np.ndarray, mask: np.ndarray, shift: float) -> np.ndarray:
    """The blocks start `shift` of their side early."""
    per_pixel = len(mask) * mask.mean()
    side = int(np.clip(round(math.sqrt(_OWN * _NEIGHBOURS / per_pixel)), 2, _FARTHEST // 2))
    reach = min(math.ceil(1.2 * math.sqrt(_NEIGHBOURS / per_pixel / math.pi)) + 1, _FARTHEST)
    margin = max(reach, 8) + side
    padding = (0, 0), (margin, margin), (margin, margin)
    unit = float(np.ptp(pilot)) or 1.0
    values, seen, estimate = np.pad(pilot / unit, padding, "symmetric"), np.pad(mask, padding), pilot.copy()

    def fill(region: tuple[slice, ...]) -> None:
        core = slice(None), *(slice(part.start, part.stop - 2 * margin) for part in region)
        kriged = _kriged(values[:, *region], seen[:, *region], margin, int(shift * side), side, reach)
        np.copyto(estimate[core], unit * kriged[:, margin:-margin, margin:-margin], where=~mask[core])

    parallel_map(fill, tile_regions(values.shape[1:], (2 * margin + 1,) * 2, _REGION))
    return estimate


def _kriged(pilot: np.ndarray, seen: np.ndarray, margin: int, early: int, side: int, reach: int) -> np.ndarray:
    """Valid in the gaps, inside the `margin`. Blocks of this `side` look within `reach` of their middle."""
    channels, height, width = pilot.shape
    mean = _smoothed(pilot, _MEAN)
    residual, seen = (np.moveaxis(stack, 0, -1).ravel() for stack in (pilot - mean, seen))
    metrics, factors = _local_shapes(pilot)
    # Places are counted from a block's first pixel, and measured from its middle.
    own, around = np.indices((side, side)).reshape(2, -1), np.mgrid[-reach : reach + side, -reach : reach + side]
    around = around.reshape(2, -1)[:, np.argsort(np.hypot(*around - (side - 1) / 2), axis=None, kind="stable")]
    around = around[:, : math.ceil(math.pi * reach**2)].repeat(channels, axis=1)
    steps = (around[0] * width + around[1]) * channels + np.arange(around.shape[1]) % channels
    rows, columns = (np.arange(margin - early, length - margin, side) for length in (height, width))
    pixels = (rows[:, None] * width + columns).reshape(-1, 1) + own[0] * width + own[1]
    pixels = pixels[~seen.reshape(-1, channels)[pixels].all(axis=(1, 2))]
    own, around = (((places - (side - 1) / 2) / _LENGTH).astype(pilot.dtype) for places in (own, around))
    update, solve = np.zeros((height * width, channels), pilot.dtype), get_lapack_funcs("posv", dtype=pilot.dtype)
    for batch in blocks(len(pixels), _NEIGHBOURS**2):
        targets = pixels[batch]
        first = targets[:, :1] * channels
        nearest = np.argsort(~seen[first + steps], axis=1, kind="stable")[:, :_NEIGHBOURS]
        entries = first + steps[nearest]
        # Gaps make up the number where observations are few. With no loading, they have no effect.
        loadings = factors.reshape(-1, channels).take(entries, axis=0) * seen[entries][..., None]
        sources = _features(metrics.take(entries // channels, axis=1), around.take(nearest, axis=1))
        covariances = _kernel(sources, sources)
        covariances *= loadings @ loadings.mT.copy()
        diagonals = covariances.reshape(len(entries), -1)[:, :: entries.shape[1] + 1]
        diagonals += _NUGGET * diagonals + ~seen[entries]
        weights = residual[entries]
        for covariance, row in zip(covariances, weights, strict=True):
            _, solution, failed = solve(covariance.T, row, lower=True, overwrite_a=True)
            row[:] = 0 if failed else solution
        fields = _kernel(_features(metrics.take(targets, axis=1), own), sources) @ (loadings * weights[..., None])
        update[targets] = np.einsum("...ab,...b", factors.take(targets, axis=0), fields)
    return mean + update.T.reshape(pilot.shape)


def _smoothed(stack: np.ndarray, width: float) -> np.ndarray:
    return gaussian_filter(stack, width, axes=(-2, -1), truncate=2.5)


def _local_shapes(pilot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the three entries of the kernel's metric, whose determinant is 1; and B."""
    down, across = (
        correlate1d(correlate1d(pilot, [-1, 0, 1], axis), [3 / 16, 10 / 16, 3 / 16], 3 - axis) for axis in (1, 2)
    )
    products = down[:, None] * down + across[:, None] * across
    energy = np.trace(products)
    tensor = np.array([energy, (down**2 - across**2).sum(axis=0), 2 * (down * across).sum(axis=0)])
    # The structure tensor, in which a strong edge counts by its height and not by the square of it.
    trace, *direction = _smoothed(tensor / np.sqrt(_smoothed(energy, 1) + 1e-5), _EDGES)
    # An estimate blurs the edges' direction. Sharpening it again gains 0.1 dB.
    cosine, sine = direction / (trace + 2 * np.hypot(*direction) + 1e-12) * (3 * _COHERENCE)
    metrics = np.array([1 + cosine, sine, 1 - cosine]) / np.sqrt(1 - cosine**2 - sine**2)
    colours = _smoothed(products, _COLOURS).reshape(len(pilot), len(pilot), -1).T
    colours = colours + (_RIDGE * np.trace(colours.T) + 1e-7)[:, None, None] * np.eye(len(pilot), dtype=pilot.dtype)
    return metrics.reshape(3, -1), np.linalg.cholesky(colours)


def _features(metrics: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Blocks × terms × pixels: the terms in which `_kernel` is bilinear before its roots."""
    a, b, c, y, x = np.broadcast_arrays(*metrics, *places)
    p, q = a * y + b * x, b * y + c * x
    return np.stack([a, b, c, np.ones_like(a), p, q, p * y + q * x, y, x, y * y, y * x, x * x], axis=1)


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """1/(√D + √(dᵀMd + `_ROUNDED`·D)) for pixels d apart, where M is the sum of their metrics and D = det M."""
    # The halves of D and of dᵀMd that hold the left pixel's metric. Their transposes hold the right one's.
    determinant, distance = np.zeros((2, 12, 12), left.dtype)
    determinant[[0, 1, 3], [2, 1, 3]] = 1, -1, 1
    distance[[0, 1, 2, 4, 5, 6], [9, 10, 11, 7, 8, 3]] = 1, 2, 1, -2, -2, 1
    forms = determinant, distance + _ROUNDED * determinant
    kernel, second = (left.mT @ ((half + half.T) @ right) for half in forms)
    np.sqrt(kernel, out=kernel)
    kernel += np.sqrt(second, out=second)
    return np.reciprocal(kernel, out=kernel)
