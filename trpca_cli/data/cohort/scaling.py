"""Puts the views of a cohort on one scale, whatever their units."""

from dataclasses import dataclass

import numpy as np

#: Above this skewness a non-negative view is logged. An exponential distribution has 2; logged expression has under 1.
_SKEWED = 2.0
#: The log bends at this quantile of a view's positive values, and is linear below it.
_KNEE_QUANTILE = 0.05
#: A view with so few distinct values holds calls, such as mutations or copy numbers, which a log would only distort.
_MOST_CALLS = 10


@dataclass(frozen=True, eq=False)
class ViewScaling:
    """Per view: an optional log, then each gene's median subtracted, then division by the view's spread.

    The log is asinh(x / knee), with the knee taken from the data. It is therefore free of units, and unlike
    log(1 + x) it is defined for the negative values that noise or a solver may produce.
    """

    #: Per view; 0 where the view is not logged.
    knees: np.ndarray
    #: genes × views.
    centres: np.ndarray
    #: Per view: the root mean square of the centred entries.
    spreads: np.ndarray

    @classmethod
    def fit(cls, observed: np.ndarray) -> "ViewScaling":
        """`observed` is genes × samples × views, with NaN wherever nothing was seen."""
        genes, _, views = observed.shape
        knees, centres, spreads = np.zeros(views), np.zeros((genes, views)), np.ones(views)
        for view in range(views):
            table = observed[:, :, view].astype(np.float64)
            seen = ~np.isnan(table)
            if not seen.any():
                continue
            knees[view] = _knee(table[seen])
            _bend(table, knees[view])
            # Medians, so that a gene's few large deviations stay sparse and do not shift its other samples.
            known = seen.any(axis=1)
            centres[known, view] = [np.median(table[gene, seen[gene]]) for gene in np.flatnonzero(known)]
            centres[~known, view] = np.median(centres[known, view])
            table -= centres[:, view, None]
            deviations = table[seen]
            spread = np.sqrt(deviations @ deviations / deviations.size)
            spreads[view] = spread or np.abs(centres[:, view]).max() or 1.0
        return cls(knees, centres, spreads)

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = np.empty(values.shape, np.promote_types(values.dtype, np.float32))
        for view, (knee, spread) in enumerate(zip(self.knees, self.spreads, strict=True)):
            table = values[:, :, view].astype(np.float64)
            _bend(table, knee)
            table -= self.centres[:, view, None]
            table /= spread
            scaled[:, :, view] = table
        return scaled

    def undo(self, values: np.ndarray) -> np.ndarray:
        """Back to the files' units. Not linear: a sparse part is undo(low_rank + sparse) − undo(low_rank)."""
        restored = np.empty(values.shape, np.promote_types(values.dtype, np.float32))
        for view, (knee, spread) in enumerate(zip(self.knees, self.spreads, strict=True)):
            table = values[:, :, view].astype(np.float64)
            table *= spread
            table += self.centres[:, view, None]
            if knee:
                np.sinh(table, out=table)
                table *= knee
            restored[:, :, view] = table
        return restored


def _bend(table: np.ndarray, knee: float) -> None:
    if knee:
        table /= knee
        np.arcsinh(table, out=table)


def _knee(seen: np.ndarray) -> float:
    if seen.min() < 0 or len(np.unique(seen)) <= _MOST_CALLS:
        return 0.0
    centred = seen - seen.mean()
    centred /= centred.std()
    if np.einsum("i,i,i", centred, centred, centred) / centred.size <= _SKEWED:
        return 0.0
    return float(np.quantile(seen[seen > 0], _KNEE_QUANTILE))
