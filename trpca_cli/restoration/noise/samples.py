"""Samples of the noise alone: what is left of calm patches outside the principal directions of all patches.

How calm a patch is shows in those directions. Normal noise is independent there, so the choice does not bias it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trpca_cli.algebra.batched import weighted_fits
from trpca_cli.algebra.lapack import eigh

#: Entries of the patches that are drawn, the fewest patches, and the most that are each fitted under their own gaps.
_ENTRIES, _PATCHES, _GAPPY = 600_000, 4000, 2000
#: The share of a patch's observations that the principal directions may use up, and their most with gaps.
_FITTED, _GAPPY_RANK = 0.75, 36
#: The calmest share of each of this many classes of brightness is kept.
_CALM, _CLASSES = 0.1, 8
#: Where more neighbours than this share are equal, as in labels, any noise is under half a step between values.
_FLAT = 0.55
#: Noisy integers may equal the ground's value by chance, in up to this share of a patch.
_GROUNDED = 0.03
#: Rounds of the factor analysis. Each moves a level most of the way, unless it is far below its neighbours'.
_ROUNDS = 12


@dataclass(frozen=True)
class NoiseSamples:
    """Each array is patches × channels."""

    means: np.ndarray
    #: The sum of squared residuals, and its degrees of freedom.
    energies: np.ndarray
    freedom: np.ndarray
    #: The share of the residuals, in all patches, that stand far out of their patch.
    spikes: float = 0.0


def probe(
    values: np.ndarray,
    trusted: np.ndarray,
    patch: tuple[int, ...],
    own_levels: bool,
    rng: np.random.Generator,
    share: float = 1,
    paired: bool = False,
    ground: float = math.nan,
) -> NoiseSamples | None:
    """`values` has its channels last, and estimates where it is not `trusted`. None if no noise can be measured.

    A `paired` patch is two neighbouring spectra, and their difference is probed: what one band alone shows of the
    scene is then not taken for its noise. Patches that reach into a `ground` of one value are passed over.
    """
    patches, seen = _draw(values, trusted, patch, rng, share, ground)
    brightness = patches.mean(axis=1)
    if paired:
        patches, seen = np.diff(patches, axis=1) / math.sqrt(2), seen[:, :1] & seen[:, 1:]
    count, places, channels = patches.shape
    width = places * channels
    if width < 2 or count < 12:
        return None
    rows, seen = (patches - patches.mean(axis=(0, 1))).reshape(count, width), seen.reshape(count, width)
    covariance, complete = rows.T @ rows / count, seen.mean() > 0.995
    most = int(_FITTED * min(seen.sum(axis=1).mean(), count / 2))
    most = most if complete else min(most, _GAPPY_RANK)
    levels, axes = _factors(covariance, count, channels if own_levels else 1, most)
    if not complete:
        patches, rows, seen = patches[:_GAPPY], rows[:_GAPPY], seen[:_GAPPY]
    fits, leverages = weighted_fits(rows / levels, seen | complete, axes, np.full(len(axes), 1e-6))
    residuals = np.where(seen, rows - fits * levels, 0)
    freedom = np.maximum(seen - leverages, 0) * (1 - (len(axes) + 1) / count)
    shape = patches.shape
    freedom *= np.tile(np.ptp(patches, axis=(0, 1)) > 0, shape[1])  # A constant channel says nothing of the kind.
    means = brightness[: len(patches)] - (0 if paired else residuals.reshape(shape).mean(axis=1))
    calm = _calmest(fits.reshape(shape), seen.reshape(shape), means)
    energies, total = (part.reshape(shape)[calm].sum(axis=1) for part in (np.square(residuals), freedom))
    return NoiseSamples(means[calm], energies, total, _spikes(residuals / levels, freedom))


def _draw(
    values: np.ndarray,
    trusted: np.ndarray,
    patch: tuple[int, ...],
    rng: np.random.Generator,
    share: float,
    ground: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Patches × places × channels, and their masks. Blank and clipped patches have lost noise, and are passed over."""
    sliding = tuple(range(len(patch)))
    windows = [np.moveaxis(sliding_window_view(one, patch, sliding), len(patch), -1) for one in (values, trusted)]
    grid, channels = windows[0].shape[: len(patch)], values.shape[-1]
    count = min(math.prod(grid), int(share * max(_PATCHES, _ENTRIES // (math.prod(patch) * channels))))
    index = np.unravel_index(rng.choice(math.prod(grid), count, replace=False), grid)
    patches, seen = (one[index].reshape(count, -1, channels) for one in windows)
    if (grounded := (patches == ground) & seen).any():
        inside = grounded[..., ~(grounded == seen).all(axis=(0, 1))].sum(axis=(1, 2)) <= _GROUNDED * patches[0].size
        patches, seen = patches[inside], seen[inside]
    if not seen.any():
        return patches[:0], seen[:0]
    counts = seen.sum(axis=(1, 2))
    extreme = ((patches == patches[seen].min()) | (patches == patches[seen].max())) & seen
    clipped = extreme.sum(axis=(1, 2)) / np.maximum(counts, 1)
    lively = np.where(seen, patches, -np.inf).max(axis=1) > np.where(seen, patches, np.inf).min(axis=1)
    pairs = (seen & ~extreme & lively[:, None])[:, 1:] & seen[:, :-1]
    if np.count_nonzero(pairs & (patches[:, 1:] == patches[:, :-1])) > _FLAT * np.count_nonzero(pairs):
        return patches[:0], seen[:0]
    usable = (lively.any(axis=1) | (patches.shape[1] == 1)) & (clipped < 1) & (counts >= 0.5 * counts.mean())
    if usable.any():
        usable &= clipped <= max(0.1, np.median(clipped[usable]))
    return patches[usable].astype(np.float64), seen[usable]


def _factors(covariance: np.ndarray, count: int, groups: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Factor analysis: each entry's rough noise level, and the directions that stand above the whitened noise.

    Entries a multiple of `groups` apart share a level. A direction stands out past the edge of Marchenko and Pastur.
    """
    width = len(covariance)
    edge = (1 + math.sqrt(width / count)) ** 2

    def pooled(entries: np.ndarray) -> np.ndarray:
        return np.tile(entries.reshape(-1, groups).mean(axis=0), width // groups)

    totals = pooled(covariance.diagonal())
    floor = 1e-13 * np.where(totals > 0, totals, totals.max() or 1.0)
    variances = totals + floor
    if groups > 1 and count > 2 * width:
        variances = pooled(1 / np.linalg.inv(covariance + np.diag(1e3 * floor)).diagonal())
    for _ in range(_ROUNDS if groups > 1 else 1):
        levels = np.sqrt(variances)
        spectrum, axes = eigh(covariance / np.outer(levels, levels))
        tails = (
            np.cumsum(spectrum[::-1])[::-1]
            / np.arange(width, 0, -1)
            / (1 - np.arange(1, width + 1).clip(max=count - 1) / count)
        )
        rank = int(np.argmax(np.append(spectrum[:most] <= edge * tails[:most], True)))
        shares = np.square(axes[rank:])
        variances = np.maximum(
            variances * pooled(spectrum[rank:] @ shares) / (pooled(shares.sum(axis=0)) + 1e-12), floor
        )
    return levels, axes[:rank]


def _calmest(fits: np.ndarray, seen: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The fits count only where they were observed, since in the gaps they can be wild."""
    if fits.shape[1] > 1:
        fits = fits - (fits * seen).sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    roughness = np.square(fits * seen).sum(axis=(1, 2)) / np.maximum(seen.sum(axis=(1, 2)), 1)
    # Few patches are all needed.
    share = max(_CALM, min(1, 2000 / (len(fits) * fits.shape[1])))
    classes = np.array_split(np.argsort(means.mean(axis=1), kind="stable"), _CLASSES)
    return np.concatenate(
        [one[np.argsort(roughness[one], kind="stable")[: math.ceil(share * len(one))]] for one in classes]
    )


def _spikes(residuals: np.ndarray, freedom: np.ndarray) -> float:
    """Normal noise gives under 1 in 10,000."""
    free = freedom > 0.1
    sizes = np.abs(residuals) / np.sqrt(np.maximum(freedom, 0.1)) * free
    typical = sizes.sum(axis=1) / np.maximum(free.sum(axis=1), 1)
    return float(np.count_nonzero(sizes > 5.5 * np.maximum(typical, np.median(typical))[:, None]) / max(free.sum(), 1))
