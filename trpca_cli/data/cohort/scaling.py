"""Puts the views of a cohort on one scale, whatever their units."""

from dataclasses import dataclass

import numpy as np

#: Above this skewness a non-negative view is logged. An exponential distribution has 2; logged expression has under 1.
_SKEWED = 2.0
#: The log bends at this quantile of a view's positive values, and is linear below it.
_KNEE_QUANTILE = 0.05
#: A view with so few distinct values holds calls, such as mutations or copy numbers, which a log would only distort.
MOST_CALLS = 10


@dataclass(frozen=True, eq=False)
class ViewScaling:
    """Counts divided by their sample's depth; an optional log; each feature's median taken off; a spread of 1.

    The log is asinh(x / knee), with the knee taken from the data. It is therefore free of units, and unlike
    log(1 + x) it is defined for the negative values that noise or a solver may produce.
    """

    #: For each sample, relative to the mean; 1 unless the view holds counts.
    depths: np.ndarray
    #: 0 if the view is not logged.
    knee: float
    centres: np.ndarray
    #: The root mean square of the centred entries.
    spread: float

    @classmethod
    def fit(cls, observed: np.ndarray, is_counts: bool = False) -> "ViewScaling":
        """`observed` is features × samples, with NaN wherever nothing was seen."""
        table, centres = observed.astype(np.float64), np.zeros(len(observed))
        seen = ~np.isnan(table)
        depths = _depths(table, seen) if is_counts else np.ones(table.shape[1])
        if not seen.any():
            return cls(depths, 0.0, centres, 1.0)
        table /= depths
        knee = _knee(table[seen], is_counts)
        _bend(table, knee)
        # Medians, so that a gene's few large deviations stay sparse and do not shift its other samples.
        known = seen.any(axis=1)
        centres[known] = [np.median(table[gene, seen[gene]]) for gene in np.flatnonzero(known)]
        centres[~known] = np.median(centres[known])
        table -= centres[:, None]
        deviations = table[seen]
        spread = np.sqrt(deviations @ deviations / deviations.size)
        return cls(depths, knee, centres, float(spread or np.abs(centres).max() or 1.0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        table = values / self.depths
        _bend(table, self.knee)
        table -= self.centres[:, None]
        table /= self.spread
        return table

    def undo(self, values: np.ndarray) -> np.ndarray:
        """Back to the file's units. Not linear: a sparse part is undo(low_rank + sparse) − undo(low_rank)."""
        table = values.astype(np.float64)
        table *= self.spread
        table += self.centres[:, None]
        if self.knee:
            np.sinh(table, out=table)
            table *= self.knee
        table *= self.depths
        return table


def _depths(counts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each sample's total over that of the mean sample on the same features, so that gaps do not count as zeros."""
    known = np.where(seen, counts, 0).clip(0)
    totals, expected = known.sum(axis=0), known.sum(axis=1) / seen.sum(axis=1).clip(1) @ seen
    return np.divide(totals, expected, out=np.ones_like(totals), where=totals > 0)


def _bend(table: np.ndarray, knee: float) -> None:
    if knee:
        table /= knee
        np.arcsinh(table, out=table)


def _knee(seen: np.ndarray, is_counts: bool) -> float:
    is_logged = seen.max() > 0 if is_counts else seen.min() >= 0 and _is_skewed(seen)
    return float(np.quantile(seen[seen > 0], _KNEE_QUANTILE)) if is_logged else 0.0


def _is_skewed(seen: np.ndarray) -> bool:
    centred = seen - seen.mean()
    centred /= centred.std() or 1.0
    skewness = np.einsum("i,i,i", centred, centred, centred) / centred.size
    return bool(skewness > _SKEWED) and len(np.unique(seen)) > MOST_CALLS
