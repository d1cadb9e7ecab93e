"""Fill a table under a learned vector autoregression: each row is Gaussian, given the `order` rows before it.

Order 0 regresses each column on the others. With Bₗ the whitened coefficients, the fill minimises
Σₜ‖Σₗ Bₗ·xₜ₋ₗ − c‖², a banded system in the gaps. The model is learned by stochastic EM: each step refits it to a
table whose gaps hold a draw from their posterior, since a fit to the smoother posterior mean would grow overconfident.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.solvers.driver import Driver

#: Steps of EM, and the share of them that is left out of the mean. Twice as many gain under 1% on the flux tower.
STEPS, _BURN_IN = 12, 0.45
#: EM ends once a step moves the gaps by this share of their posterior deviation, as it soon does in a long table.
_SETTLED = 0.02
#: In squared scales. It keeps the covariance of columns that depend on each other exactly invertible.
_LEAST_VARIANCE = 1e-9
#: The most values in a window, whose square is the cost of a gap, and the fewest rows for each of them.
_WIDEST, ROWS_PER_VALUE = 72, 3
#: Longer tables are fitted in pieces of this many cells, which bounds the memory of the band.
_PIECE = 400_000


def autoregress(
    table: np.ndarray, order: int, driver: Driver, rng: np.random.Generator, steps: int = STEPS
) -> tuple[np.ndarray, np.ndarray]:
    """The filled table, and each cell minus its prediction from all the others.

    Columns have about unit scale. Those of a wide table are taken in groups. The fill is NaN where the rows are too
    few, or a column has no observation.
    """
    filled, residuals = table.copy(), np.zeros_like(table)
    for piece in pieces(table, min(_WIDEST, len(table) // ROWS_PER_VALUE) // (order + 1)):
        fit = Fit(table[piece], order)
        driver.run(fit.steps(rng, steps), 0, steps + 1)
        filled[piece], residuals[piece] = fit.estimate(), fit.residuals()
    return filled, residuals


def pieces(table: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Indices of the parts that are fitted alone: up to `width` columns, each with an observation."""
    for group in np.array_split(np.arange(table.shape[1]), -(-table.shape[1] // width)) if width else []:
        for rows in np.array_split(np.arange(len(table)), -(-len(table) * len(group) // _PIECE)):
            piece = np.ix_(rows, group[~np.isnan(table[np.ix_(rows, group)]).all(axis=0)])
            if piece[1].size:
                yield piece


@dataclass(frozen=True)
class Autoregression:
    """The mean and the covariance of a row and those before it, for filling other tables."""

    order: int
    centre: np.ndarray
    covariance: np.ndarray

    @classmethod
    def learn(cls, table: np.ndarray, order: int, rng: np.random.Generator, shrinkage: float = 0) -> Self:
        """`shrinkage` is the share of each variance that is added as a ridge."""
        fit = Fit(table, order, shrinkage)
        moments = [fit.moments for _ in fit.steps(rng, STEPS)][int(_BURN_IN * STEPS) :] or [fit.moments]
        centre, covariance = (np.mean(each, axis=0) for each in zip(*moments, strict=True))
        return cls(order, centre, covariance)

    def fill(self, table: np.ndarray) -> np.ndarray:
        parts = np.array_split(table, -(-table.size // _PIECE))
        return np.vstack([Fit(part, self.order).filled(self.centre, self.covariance) for part in parts])


class Fit:
    def __init__(self, table: np.ndarray, order: int, shrinkage: float = 0) -> None:
        self._order, self._width, self._shrinkage = order, table.shape[1], shrinkage
        # Unobserved rows before the first let the process settle, so that the first rows are like any others.
        self._lead = 3 * order
        padded = np.pad(table, ((self._lead, 0), (0, 0)), constant_values=np.nan)
        self._gaps = np.nonzero(np.isnan(padded))
        self._known = np.nan_to_num(padded)

    def filled(self, centre: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Under a model that was learned elsewhere."""
        table = self._known.copy()
        if len(self._gaps[0]):
            self._adopt(centre, covariance)
            table[self._gaps] = self._posterior(self._band_places(), np.random.default_rng(0))[0]
        return table[self._lead :]

    def steps(
        self, rng: np.random.Generator, count: int, burn_in: float = _BURN_IN, settled: float = _SETTLED
    ) -> Iterator[float]:
        table = self._known.copy()
        table[self._gaps] = np.nan
        start = interpolated(table, 0) if self._order else np.where(np.isnan(table), np.nanmean(table, axis=0), table)
        self._draw, self._mean = start, start[self._gaps]
        self._learn()
        if not self._mean.size:
            return
        places, latest = self._band_places(), self._mean
        for step in range(count):
            mean, deviation = self._posterior(places, rng)
            if step and np.sum((mean - latest) ** 2) < settled**2 * np.sum(deviation**2):
                self._mean = mean
                return
            self._draw[self._gaps], latest = mean + deviation, mean
            self._learn()
            change = (mean - self._mean) / max(step + 1 - int(burn_in * count), 1)
            self._mean += change
            yield min(float(np.sqrt(np.mean(change**2))), 1.0)

    def estimate(self) -> np.ndarray:
        self._draw[self._gaps] = self._mean
        return self._draw[self._lead :]

    def residuals(self) -> np.ndarray:
        """Of the `estimate`."""
        precisions = self._couplings().diagonal(axis1=1, axis2=2)[self._kinds(np.arange(len(self._draw)))]
        return (self._pull(self._innovations(self._draw)) / precisions)[self._lead :]

    def _windows(self, table: np.ndarray) -> np.ndarray:
        """For each time, its row and then the earlier ones."""
        return np.hstack([table[self._order - lag : len(table) - lag] for lag in range(self._order + 1)])

    def _learn(self) -> None:
        windows = self._windows(self._draw)[self._lead - self._order :]
        count, centre = len(windows), windows.mean(axis=0)
        windows -= centre
        covariance = self._ridged(windows.T @ windows / count, count)
        self.moments = centre, covariance + self._shrinkage * np.diag(covariance.diagonal())
        self._adopt(*self.moments)

    def _ridged(self, covariance: np.ndarray, count: int | np.ndarray) -> np.ndarray:
        """Of `count` windows. Leading axes hold several covariances, here and in `_whitened` and `_terms`."""
        *several, size, _ = covariance.shape
        covariance = covariance + _LEAST_VARIANCE * np.eye(size)
        # The ridge follows the variance that nothing else explains, so that it does not drown a quiet series.
        own = (1 / np.linalg.inv(covariance).diagonal(0, -2, -1)).reshape(*several, -1, self._width).min(axis=-2)
        ridge = np.tile(own, self._order + 1) * size / np.maximum(count - size, 1)
        return np.asarray(covariance + ridge[..., None] * np.eye(size))

    def _whitened(self, covariance: np.ndarray) -> np.ndarray:
        # With the present last, the last rows of the inverse Cholesky factor whiten it given the past.
        inverse = np.linalg.inv(np.linalg.cholesky(covariance[..., ::-1, ::-1]))
        return inverse[..., ::-1, ::-1][..., : self._width, :].copy()

    def _adopt(self, centre: np.ndarray, covariance: np.ndarray) -> None:
        self._whitener = self._whitened(covariance)
        self._offset = self._whitener @ centre

    def _innovations(self, table: np.ndarray) -> np.ndarray:
        return self._windows(table) @ self._whitener.T - self._offset

    def _shares(self, innovations: np.ndarray) -> np.ndarray:
        """The adjoint of the map from windows to their innovations."""
        return np.asarray(innovations @ self._whitener)

    def _pull(self, innovations: np.ndarray) -> np.ndarray:
        """The adjoint of the map from a table to its innovations."""
        shares = self._shares(innovations).reshape(len(innovations), -1, self._width)
        table = np.zeros_like(self._known)
        for lag in range(self._order + 1):
            table[self._order - lag : len(table) - lag] += shares[:, lag]
        return table

    def _kinds(self, times: np.ndarray) -> np.ndarray:
        """Which of `_couplings` holds at these times: rows near either end lie in fewer windows."""
        return np.minimum(times, self._order) + np.maximum(times + self._order + 1 - len(self._known), 0)

    def _terms(self) -> np.ndarray:
        """For each lag, the precision that a window gives between that row's cells and those from its start on."""
        order, width, several = self._order, self._width, self._whitener.shape[:-2]
        blocks = self._whitener.reshape(*several, width, order + 1, width)
        terms = np.zeros((order + 1, *several, width, (order + 1) * width + 1))
        for lag in range(order + 1):
            onward = blocks[..., lag::-1, :].reshape(*several, width, -1)
            terms[lag, ..., : (lag + 1) * width] = blocks[..., lag, :].swapaxes(-1, -2) @ onward
        return terms

    def _couplings(self) -> np.ndarray:
        """For each kind of row, the precision between its cells and those from its own start on; then a zero."""
        order, terms = self._order, self._terms()
        first = [terms[order - time :].sum(axis=0) + np.eye(*terms.shape[1:]) for time in range(order)]
        return np.array([*first, *np.cumsum(terms, axis=0)[::-1]])

    def _distances(self) -> np.ndarray:
        """For each gap, how far it and each of the next few lie from the start of its row; at most a window."""
        (times, columns), width = self._gaps, self._width
        span = (self._order + 1) * width
        reach = (np.searchsorted(times, times + self._order, "right") - np.arange(len(times))).max()
        cells = np.pad(times * width + columns, (0, reach - 1), constant_values=self._known.size + span)
        distances = sliding_window_view(cells, reach) - (times * width)[:, None]
        return np.minimum(distances, span, out=distances)

    def _band_places(self) -> np.ndarray:
        """For each gap and each of the next few, where `_couplings` has their precision."""
        (times, columns), width, places = self._gaps, self._width, self._distances()
        places += ((self._kinds(times) * width + columns) * ((self._order + 1) * width + 1))[:, None]
        return places

    def _band(self, places: np.ndarray) -> np.ndarray:
        return self._couplings().ravel()[places]

    def _posterior(self, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The gaps' mean, and a random deviation from it."""
        band = self._band(places).T
        band[0] *= 1 + 1e-12
        factor = scipy.linalg.cholesky_banded(band, lower=True, overwrite_ab=True, check_finite=False)
        misfit = self._innovations(self._known)
        pulls = [self._pull(innovations)[self._gaps] for innovations in (-misfit, rng.standard_normal(misfit.shape))]
        return scipy.linalg.cho_solve_banded((factor, True), np.transpose(pulls), check_finite=False).T
