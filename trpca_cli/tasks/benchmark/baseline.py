"""Hold a result against the obvious fill of the same observations."""

import math

import numpy as np

from trpca_cli.restoration.interpolation import baseline_fill
from trpca_cli.scoring.recovery import Comparison, psnr

#: Larger data are compared on a central part of this many entries, which takes about 0.2 s.
_MOST_ENTRIES = 1 << 21
#: The obvious fill's PSNR, by the name of its observations, which every solver of a sweep shares.
_known: dict[str, float] = {}


def _central_part(shape: tuple[int, ...]) -> tuple[slice, ...]:
    sides = list(shape)
    while math.prod(sides) > _MOST_ENTRIES:
        sides[sides.index(max(sides))] = max(sides) * 4 // 5
    return tuple(slice((length - side) // 2, (length + side) // 2) for length, side in zip(shape, sides, strict=True))


def gain_over_baseline(pair: Comparison, observations: str) -> float:
    """In decibels; NaN without gaps to judge by."""
    part = _central_part(pair.reference.shape)
    observed, reference = pair.observed[part], pair.reference[part]
    gaps = np.isnan(observed)
    if gaps.all() or not np.any(gaps & ~np.isnan(reference)):
        return math.nan
    if observations not in _known:
        _known[observations] = psnr(baseline_fill(np.ascontiguousarray(observed), pair.roles), reference)
    return psnr(pair.estimate[part], reference) - _known[observations]
