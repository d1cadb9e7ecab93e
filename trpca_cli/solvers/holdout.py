"""Choose observed entries to hide from a trial fit, so that they resemble the real gaps."""

import numpy as np

from trpca_cli.solvers.cur.cross import Cross, find_cross


def held_out_entries(
    shape: tuple[int, ...],
    mask: np.ndarray | None,
    rng: np.random.Generator,
    share: float = 0.08,
    domain: np.ndarray | None = None,
) -> np.ndarray:
    """An n1 × n2 × n3 mask of about `share` of the observed entries.

    Entries outside `domain` are not imitated.
    """
    if mask is None:
        return rng.random(shape, np.float32) < share
    no_gap = mask if domain is None else mask | ~domain
    if no_gap.all():
        return mask & (rng.random(shape, np.float32) < share)
    if (cross := find_cross(mask)) and (domain is None or domain[np.ix_(cross.other_rows, cross.other_columns)].all()):
        return _like_a_cross(mask, cross, rng)
    cell = [run_length(mask, axis, domain) for axis in range(3)]
    grid = [-(-length // side) for length, side in zip(shape, cell, strict=True)]
    for _ in range(20):
        # The gaps, shifted, have the gaps' own shapes. Thinning them cell by cell keeps those shapes whole.
        shifts = [rng.integers(length) for length in shape]
        held = mask & ~np.roll(no_gap, shifts, axis=(0, 1, 2))
        kept = rng.random(grid, np.float32) < share * np.count_nonzero(mask) / max(int(np.count_nonzero(held)), 1)
        for axis in np.flatnonzero(np.array(cell) > 1):
            kept = kept.take(np.arange(shape[axis]) // cell[axis], axis=axis)
        held &= kept
        if 0 < np.count_nonzero(held) <= np.count_nonzero(mask) / 2:
            return held
    return mask & (rng.random(shape, np.float32) < share)


def seen_lines(mask: np.ndarray, axis: int) -> np.ndarray:
    """For each index of an axis, whether anything is observed there."""
    return np.asarray(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))


def _like_a_cross(mask: np.ndarray, cross: Cross, rng: np.random.Generator) -> np.ndarray:
    """Whole rows outside J stand for the corner; single entries, in proportion, for the gaps inside the strips."""
    held = np.zeros_like(mask)
    corner = np.ix_(cross.holding_out(rng)[1], cross.other_columns)
    held[corner] = mask[corner]
    observed = np.count_nonzero(mask)
    corner_size = len(cross.other_rows) * len(cross.other_columns) * mask.shape[2]
    scattered = np.count_nonzero(held) * (mask.size - observed - corner_size) / corner_size
    return held | (mask & (rng.random(mask.shape, np.float32) < min(scattered / observed, 0.1)))


def _resemblance(mask: np.ndarray, axis: int, lag: int, domain: np.ndarray | None = None) -> float:
    """The correlation between the mask and itself shifted along an axis, where both lie in the domain."""
    lines = np.moveaxis(mask, axis, 0)
    differs = lines[lag:] != lines[:-lag]
    if domain is not None:
        inside = np.moveaxis(domain, axis, 0)
        differs, mask = differs[inside[lag:] & inside[:-lag]], mask[domain]
    rate = np.count_nonzero(mask) / mask.size
    return 1 - np.count_nonzero(differs) / differs.size / (2 * rate * (1 - rate)) if differs.size and rate else 0.0


def run_length(mask: np.ndarray, axis: int, domain: np.ndarray | None) -> int:
    """Twice the distance along an axis at which the mask stops resembling itself; 1 if it never does."""
    lag = 1
    while lag < mask.shape[axis] and _resemblance(mask, axis, lag, domain) > 0.4:
        lag *= 2
    return 1 if lag == 1 else min(2 * lag, mask.shape[axis])


def has_large_gaps(mask: np.ndarray | None) -> bool:
    """Whether missing entries come in runs, as under a cross or with lost tubes, slices or blocks."""
    if mask is None or mask.all():
        return False
    return any(comes_in_runs(mask, axis) for axis in range(3))


def comes_in_runs(mask: np.ndarray, axis: int, domain: np.ndarray | None = None) -> bool:
    return mask.shape[axis] > 1 and _resemblance(mask, axis, 1, domain) > 0.05
