"""Choose the folds whose few gaps lie in places like those of the real ones (rerandomisation).

Many hidden gaps are a fair sample. A few wide ones may land on an edge of the array, beside a real gap, in a busier
scene, or where the last fold lay.
"""

from collections.abc import Iterator

import numpy as np

from trpca_cli.restoration.geometry import Geometry
from trpca_cli.restoration.validation import Fold, Splitter

#: Fewer separate gaps are no fair sample.
FEW_GAPS = 8
#: The folds that are drawn for each one that is used.
_DRAWS = 5
_SAMPLE = 20_000


def matched_folds(
    splitter: Splitter,
    observed: np.ndarray,
    gaps: np.ndarray,
    rng: np.random.Generator,
    count: int,
    units: np.ndarray | float = 1,
) -> Iterator[Fold]:
    """Up to `count` folds, the best first. `units` broadcast to the data, which have NaN where nothing was seen."""
    seen = ~np.isnan(observed)
    first = splitter.split(seen, gaps, rng)
    if not (gaps.any() and len(first.entries) and splitter.geometry.axes) or first.separate_gaps >= FEW_GAPS:
        yield first
        yield from (splitter.split(seen, gaps, rng) for _ in range(count - 1))
        return
    drawn = [first, *(splitter.split(seen, gaps, rng) for _ in range(_DRAWS * count - 1))]
    values = np.divide(observed, units, dtype=observed.dtype)
    real = _covariates(splitter.geometry, values, seen, np.flatnonzero(gaps))

    def imbalance(fold: Fold) -> float:
        return float(np.abs(_covariates(splitter.geometry, values, seen & ~fold.held, fold.entries) - real).sum())

    used = np.zeros_like(seen)
    for fold in sorted((fold for fold in drawn if len(fold.entries)), key=imbalance):
        if count and 2 * np.count_nonzero(used.ravel()[fold.entries]) <= len(fold.entries):
            used |= fold.held
            count -= 1
            yield fold


def _covariates(geometry: Geometry, values: np.ndarray, known: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Logarithms of these gaps' depth, of the contrast across them, and of the squared density around them."""
    entries = entries[:: len(entries) // _SAMPLE + 1]
    flanks = geometry.flanks(known, entries)
    contrast = np.linalg.norm(geometry.contrasts(flanks, values, len(entries)).astype(float)) / len(entries) ** 0.5
    depths, densities = geometry.depths(flanks, len(entries)), geometry.densities(known, entries)
    return np.array([np.log(depths).mean(), np.log(contrast + 1e-30), 2 * np.log(densities).mean()])
