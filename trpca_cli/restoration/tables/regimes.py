"""Fill a table under an autoregression whose coefficients switch between regimes, and whose noise is Student's t.

A regime is a group of similar windows, such as calm nights or smoggy days. Its moments are shrunk toward those of all
windows. Each step of EM draws new regimes, so the mean of the steps passes smoothly from one to the next.
"""

import numpy as np
import scipy.sparse
from scipy.cluster.vq import vq
from scipy.ndimage import gaussian_filter1d

from trpca_cli.algebra.parallel import blocks
from trpca_cli.restoration.tables.autoregression import ROWS_PER_VALUE, STEPS, Fit, pieces
from trpca_cli.solvers.driver import Driver

#: The steps of EM that have one regime while the gaps settle.
_PLAIN_STEPS = 2
#: The most values in a window, and the fewest and most rows of the past. More series gain more than a longer past.
_WIDEST, _ORDERS = 108, (2, 4)
_MOST_REGIMES = 16
#: For each value in a window: the fewest windows in an average regime, and how many of all windows each one borrows.
_OWN, _BORROWED = 2, 4
#: Windows are compared on this many principal components, which are partly whitened by this power of their variance.
_COMPONENTS, _WHITENING = 6, 0.35
#: They are also compared on their time, since sensors drift. Its spread is this share of the first component's.
_TIME = 0.7
#: The noise's degrees of freedom, and the rows over which its scale is smoothed.
_FREEDOM, _SMOOTHING = 10, 2


def fill_by_regimes(table: np.ndarray, driver: Driver, rng: np.random.Generator) -> np.ndarray:
    """Takes and fills a table as `autoregress` does."""
    filled, size = table.copy(), min(_WIDEST, len(table) // ROWS_PER_VALUE)
    order = int(np.clip(size // table.shape[1] - 1, *_ORDERS))
    for piece in pieces(table, size // (order + 1)):
        fit = _Switching(table[piece], order, rng)
        driver.run(fit.steps(rng, STEPS), 0, STEPS + 1)
        filled[piece] = fit.estimate()
    return filled


def _drawn_regimes(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each window, the nearest of a few random ones. Refining those by k-means gains nothing."""
    count, size = windows.shape
    centred, times = windows - windows.mean(axis=0), np.arange(count)
    squares, axes = np.linalg.eigh(centred.T @ centred)
    scores = centred @ axes[:, -_COMPONENTS:] / (squares[-_COMPONENTS:].clip(0) + 1e-9) ** _WHITENING
    points = np.c_[scores, times * _TIME * scores[:, -1].std() / times.std()]
    centres = rng.choice(points, np.clip(count // (_OWN * size), 1, _MOST_REGIMES), replace=False)
    return np.asarray(vq(points, centres, check_finite=False)[0])


class _Switching(Fit):
    """It has a whitener and an offset for each regime, and a weight for each window: its noise's precision."""

    def __init__(self, table: np.ndarray, order: int, rng: np.random.Generator) -> None:
        super().__init__(table, order)
        self._rng, self._step = rng, 0
        self._weights = np.ones(len(self._known) - order)

    def _learn(self) -> None:
        windows = self._windows(self._draw)
        count, size = windows.shape
        self._regimes = _drawn_regimes(windows, self._rng) if self._step >= _PLAIN_STEPS else np.zeros(count, int)
        counts = np.bincount(self._regimes)
        self._members = [np.flatnonzero(self._regimes == regime) for regime in range(len(counts))]
        # With a column of ones, one product holds the weights' sum and both moments.
        weighted = np.c_[windows, np.ones(count)] * np.sqrt(self._weights)[:, None]
        weighted[: self._lead - self._order] = 0
        moments = np.array([own.T @ own for own in (weighted[members] for members in self._members)])
        moments += moments.sum(axis=0) * _BORROWED * size / count
        moments /= moments[:, -1:, -1:]
        centres = moments[:, :-1, -1:]
        covariances = moments[:, :-1, :-1] - centres * centres.swapaxes(1, 2)
        self._adopt(centres, self._ridged(covariances, np.minimum(counts + _BORROWED * size, count)[:, None]))
        if self._step:  # The first fill is smooth, and would pass for calm.
            squares = np.square(self._innovations(self._draw)).sum(axis=1) / self._weights
            self._weights = (_FREEDOM + self._width) / (_FREEDOM + gaussian_filter1d(squares, _SMOOTHING))
        self._step += 1

    def _innovations(self, table: np.ndarray) -> np.ndarray:
        windows, innovations = self._windows(table), np.empty((len(self._weights), self._width))
        for members, whitener, offset in zip(self._members, self._whitener, self._offset, strict=True):
            innovations[members] = windows[members] @ whitener.T - offset.T
        return innovations * np.sqrt(self._weights)[:, None]

    def _shares(self, innovations: np.ndarray) -> np.ndarray:
        innovations = innovations * np.sqrt(self._weights)[:, None]
        shares = np.empty((len(innovations), self._whitener.shape[-1]))
        for members, whitener in zip(self._members, self._whitener, strict=True):
            shares[members] = innovations[members] @ whitener
        return shares

    def _band_places(self) -> np.ndarray:
        return self._distances().astype(np.uint8)

    def _band(self, places: np.ndarray) -> np.ndarray:
        """A gap lies in a window at each lag. Its row sums their regimes' terms, by their weights."""
        (times, columns), lags, terms = self._gaps, np.arange(self._order + 1), self._terms()
        windows = times[:, None] + lags
        weights, regimes = (np.pad(each, self._order)[windows] for each in (self._weights, self._regimes))
        rows = np.ravel_multi_index((lags, regimes, columns[:, None]), terms.shape[:-1])
        terms = terms.reshape(-1, terms.shape[-1])
        starts = np.arange(len(times) + 1) * len(lags)
        mixing = scipy.sparse.csr_array((weights.ravel(), rows.ravel(), starts), (len(times), len(terms)))
        band = np.empty(places.shape)
        for part in blocks(len(band), terms.shape[1]):
            sums = mixing[part] @ terms
            sums.take(places[part] + np.arange(0, sums.size, sums.shape[1])[:, None], out=band[part], mode="clip")
        band[:, 0] += times < self._order  # The rows before the first window have a unit prior.
        return band
