"""Observations that a trial fit on a cross does not see, and its error on them."""

import math
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.solvers.cur.cross import Cross
from trpca_cli.solvers.problem import Problem

#: A relative error under which data count as exactly low-rank, so that no higher rank or early stop can help.
EXACT = 1e-3
#: The share of the row arm's columns in which entries are hidden, and the most that is hidden in them.
_SHARE = 1 / 8


class _Sample:
    """Some observed entries of a block, which stand for `entries` unobserved ones."""

    def __init__(
        self, problem: Problem, rows: np.ndarray, columns: np.ndarray, chosen: np.ndarray, entries: float
    ) -> None:
        self._rows, self._columns, self._transform = rows, columns, problem.transform
        self._places = np.flatnonzero(chosen.transpose(2, 0, 1))
        self.values = problem.block(rows, columns)[0].ravel()[self._places]
        self.weight = entries / max(self.values.size, 1)

    def residuals(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        estimate = self._transform.inverse(left[:, self._rows] @ right[:, :, self._columns])
        return estimate.ravel()[self._places] - self.values


class HeldOut:
    """An eighth of the rows I, outside J: like the unobserved corner, they are known only through U⁺.

    They cannot show an error in the strips' own gaps. A spare singular direction settles on one column of J or one row
    of I, fits its observations and leaves its gaps wrong, so `in_strips` also hides single entries of both arms.
    """

    def __init__(
        self, problem: Problem, cross: Cross, robust: bool = False, in_strips: bool = False, centred: bool = True
    ) -> None:
        """Unless errors are `centred`, or relative to the spread, data on a large offset pass for exactly rank 1."""
        assert problem.mask is not None
        mask, depth, self._robust = problem.mask, problem.shape[2], robust
        #: What a trial fit may see.
        self.cross, rows = cross.holding_out(problem.rng)
        self.problem = problem
        corner = len(cross.other_rows) * len(cross.other_columns) * depth
        self._samples = [_Sample(problem, rows, cross.other_columns, mask[np.ix_(rows, cross.other_columns)], corner)]
        values = self._samples[0].values
        # A little of the offset stays, so that the rounding of constant data is no error.
        self._centre = (1 - EXACT) * float(np.median(values)) if centred and values.size else 0.0
        if not (in_strips and rows.size):
            return
        training = mask.copy()
        self.problem = replace(problem, mask=training)

        def hide(rows: np.ndarray, columns: np.ndarray, share: float, entries: float) -> None:
            seen = mask[np.ix_(rows, columns)]
            hidden = seen & (problem.rng.random(seen.shape, np.float32) < share)
            training[np.ix_(rows, columns)] = seen & ~hidden
            self._samples.append(_Sample(problem, rows, columns, hidden, entries))

        down, across = mask[np.ix_(cross.other_rows, cross.columns)], mask[np.ix_(cross.rows, cross.other_columns)]
        # Both strips sampled U. Without that surplus, the held-out rows are as well observed as the other rows.
        surplus = 1 - down.mean() / max(mask[np.ix_(cross.rows, cross.columns)].mean(), down.mean())
        hide(rows, cross.columns, surplus, int(np.count_nonzero(~down)))
        columns = cross.other_columns[:: round(1 / _SHARE)]
        hide(self.cross.rows, columns, min(_SHARE, 1 - across.mean()), int(np.count_nonzero(~across)))

    def error(self, left: np.ndarray, right: np.ndarray) -> float:
        """The relative error of the estimate with these factors; if `robust`, the median one."""
        if self._robust:
            values, residuals = self._samples[0].values, self._samples[0].residuals(left, right)
            error = _median_size(residuals) / (_median_size(values[values != 0] - self._centre) or 1.0)
        else:
            missed = sum(each.weight * squared_norm(each.residuals(left, right)) for each in self._samples)
            spread = sum(each.weight * squared_norm(each.values - self._centre) for each in self._samples)
            error = math.sqrt(missed / (spread or 1.0))
        return error if math.isfinite(error) else math.inf


def _median_size(values: np.ndarray) -> float:
    return float(np.median(np.abs(values))) if values.size else 0.0
