"""Fill a table under an autoregression whose coefficients switch between regimes, and whose noise is Student's t.

A regime is a group of similar windows, such as calm nights or smoggy days. Its moments are shrunk toward those of all
windows. Each step of EM draws new regimes, so the mean of the steps passes smoothly from one to the next.

A sensor reads the process plus an error of its own: a slow drift, which its gaps share, and spikes, which they do not.
"""

import numpy as np
import scipy.sparse
from scipy.cluster.vq import vq
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from trpca_cli.algebra.parallel import blocks
from trpca_cli.restoration.tables.autoregression import ROWS_PER_VALUE, Fit, pieces
from trpca_cli.solvers.driver import Driver

#: The steps of EM, and those of them that have one regime while the gaps settle. Those are left out of the mean.
_STEPS, _PLAIN_STEPS = 15, 5
#: The most values in a window, and the fewest and most rows of the past. More series gain more than a longer past.
_WIDEST, _ORDERS = 108, (2, 4)
_MOST_REGIMES = 24
#: For each value in a window: the fewest windows in an average regime, and how many of all windows each one borrows.
_OWN, _BORROWED = 2, 1.25
#: Windows are compared on this many principal components, which are partly whitened by this power of their variance.
_COMPONENTS, _WHITENING = 6, 0.35
#: They are also compared on their time, since sensors drift. Its spread is this share of the first component's.
_TIME = 0.7
#: The noise's degrees of freedom, and the rows over which its scale is smoothed.
_FREEDOM, _SMOOTHING = 10, 1.5
#: The rows over which a drift is averaged, twice, and its prior precision as a share of a cell's given all the others.
_DRIFT_ROWS, _DRIFT_PRIOR = 101, 0.01
#: Huber's bound on a cell's miss, in standard deviations. Each step moves a spike by this share of the way, since
#: its neighbours move too.
_SPIKE, _DAMPING = 2, 0.6
#: The share of the draws' variance that is learned from. The rest is about what the last step's ridge put in.
_DRAWN = 0.8


def fill_by_regimes(table: np.ndarray, driver: Driver, rng: np.random.Generator) -> np.ndarray:
    """Takes and fills a table as `autoregress` does."""
    filled, size = table.copy(), min(_WIDEST, len(table) // ROWS_PER_VALUE)
    order = int(np.clip(size // table.shape[1] - 1, *_ORDERS))
    for piece in pieces(table, size // (order + 1)):
        fit = _Switching(table[piece], order, rng)
        driver.run(fit.steps(rng, _STEPS, _PLAIN_STEPS / _STEPS, settled=0), 0, _STEPS + 1)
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


def _slow(table: np.ndarray) -> np.ndarray:
    for _ in range(2):
        table = uniform_filter1d(table, _DRIFT_ROWS, axis=0, mode="constant")
    return table


class _Switching(Fit):
    """It has a whitener and an offset for each regime, and a weight for each window: its noise's precision.

    `_draw` holds readings, and `_known` the observations without their drifts and spikes.
    """

    def __init__(self, table: np.ndarray, order: int, rng: np.random.Generator) -> None:
        super().__init__(table, order)
        self._rng, self._step = rng, 0
        self._weights = np.ones(len(self._known) - order)
        self._seen = np.ones(self._known.shape, bool)
        self._seen[self._gaps] = False
        self._drift, self._spikes, self._deviation = np.zeros((3, *self._known.shape))

    def _posterior(self, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, self._deviation[self._gaps] = posterior = super()._posterior(places, rng)
        process = self._known.copy()
        process[self._gaps] = mean
        mean += self._drift[self._gaps]
        if self._step > 1:  # The first model was fitted to straight lines.
            self._learn_errors(process)
        return posterior

    def _learn_errors(self, process: np.ndarray) -> None:
        """A Newton step for the drifts and one for the spikes, which are then taken out of the observations."""
        pull = self._pull(self._innovations(process))
        lagged = self._whitener.reshape(-1, self._width, self._order + 1, self._width)
        # The precisions of a change in one cell, and for each cell of a change that lasts.
        brief, lasting = (
            np.pad(each[self._regimes] * self._weights[:, None], ((self._order, 0), (0, 0)), "edge")
            for each in (np.square(lagged).sum(axis=(1, 2)), np.square(lagged.sum(axis=2)).sum(axis=1))
        )
        lasting *= self._seen
        self._drift = _slow(pull + lasting * self._drift) / (_slow(lasting) + _DRIFT_PRIOR * brief.mean(axis=0))
        misses, bound = pull / brief + self._spikes, _SPIKE / np.sqrt(brief)
        self._spikes += _DAMPING * ((misses - misses.clip(-bound, bound)) * self._seen - self._spikes)
        self._known = (self._draw - self._drift - self._spikes) * self._seen

    def _moments(self, windows: np.ndarray, constant: float) -> np.ndarray:
        """Of each regime. With a column of ones, one product holds the weights' sum and both moments."""
        weighted = np.c_[windows, np.full(len(windows), constant)]
        weighted *= np.sqrt(self._weights)[:, None]
        weighted[: self._lead - self._order] = 0
        return np.array([own.T @ own for own in (weighted[members] for members in self._members)])

    def _learn(self) -> None:
        draw = self._draw - self._drift - self._spikes
        windows = self._windows(draw - self._deviation)
        count, size = windows.shape
        self._regimes = _drawn_regimes(windows, self._rng) if self._step >= _PLAIN_STEPS else np.zeros(count, int)
        counts = np.bincount(self._regimes)
        self._members = [np.flatnonzero(self._regimes == regime) for regime in range(len(counts))]
        # Products of the mean and the deviation are mere noise, which an antithetic draw would cancel.
        moments = self._moments(windows, 1) + _DRAWN * self._moments(self._windows(self._deviation), 0)
        moments += moments.sum(axis=0) * _BORROWED * size / count
        moments /= moments[:, -1:, -1:]
        centres = moments[:, :-1, -1:]
        covariances = moments[:, :-1, :-1] - centres * centres.swapaxes(1, 2)
        self._adopt(centres, self._ridged(covariances, np.minimum(counts + _BORROWED * size, count)[:, None]))
        if self._step:  # The first fill is smooth, and would pass for calm.
            squares = np.square(self._innovations(draw)).sum(axis=1) / self._weights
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
