"""Predict a lost cycle of a series from the series most like it, and krige what those miss from its other cycles.

At each place h of the cycle, y[:, h] = Σⱼ βⱼ·xⱼ[:, h] + u[:, h]. The covariance of u across cycles has three terms:
that of the similar series, one that fades with the lag, and noise. Each series learns its own β and three variances.
"""

import itertools

import numpy as np

#: The most cycles and series that are fitted together, which keeps the time in proportion to the table.
_TOGETHER = 100
#: The series that predict one, and the power of the correlation by which they count.
_SIMILAR, _POWER = 12, 4
#: The prior variance of all β together, for each place in a cycle.
_PRIOR = 10
#: The lag, in cycles, at which a departure has faded to 1/e.
_MEMORY = 10
#: Updates of the variances. Twice as many gain under 1%.
_STEPS = 4
#: The noise of a lost cycle, in squared scales.
_LOST = 1e6


def kriged_across_cycles(departures: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`departures` from the usual cycle are cycles × places × series, with a first guess in each gap.

    The guess stays unless its cycle is lost: observed at most half as well as its series' best.
    """
    result, shares = departures.copy(), seen.mean(axis=1)
    is_lost = shares <= shares.max(axis=0) / 2
    parts = (np.array_split(np.arange(length), -(-length // _TOGETHER)) for length in shares.shape)
    for cycles, series in itertools.product(*parts):
        if (lost := is_lost[np.ix_(cycles, series)].T).any():
            values = departures.transpose(2, 0, 1)[np.ix_(series, cycles)]
            scale = np.sqrt(np.mean(values**2, axis=(1, 2), keepdims=True)) + 1e-300
            kriged = np.where(lost[..., None], _kriged(values / scale, lost) * scale, values)
            result.transpose(2, 0, 1)[np.ix_(series, cycles)] = kriged
    return result


def _kriged(values: np.ndarray, is_lost: np.ndarray) -> np.ndarray:
    """Each cycle from the others. `values` are series × cycles × places, of unit scale."""
    series, cycles, places = values.shape
    flat = values.reshape(series, -1)
    likeness = np.abs(flat @ flat.T / flat.shape[1]) ** _POWER * (1 - is_lost.mean(axis=1)) + 1e-12
    np.fill_diagonal(likeness, 0)
    similar = np.argsort(-likeness)[:, : min(_SIMILAR, series - 1)]
    likeness /= likeness.sum(axis=1, keepdims=True)
    others, priors = flat[similar], _PRIOR * np.take_along_axis(likeness, similar, 1)
    lags = np.abs(np.arange(cycles) - np.arange(cycles)[:, None])
    shared = np.tensordot(likeness, values @ values.swapaxes(1, 2) / places, 1)
    kernels = np.stack(np.broadcast_arrays(shared, np.exp(-lags / _MEMORY), lags == 0), axis=1)
    noise = np.where(is_lost, _LOST, 1e-6)[..., None] * np.eye(cycles)
    variances = np.full(kernels.shape[:2], 0.1)
    for _ in range(_STEPS):
        precision = np.linalg.inv(np.einsum("sk,skde->sde", variances, kernels) + noise)
        # Generalised least squares, with a ridge.
        weighted = (precision[:, None] @ others.reshape(series, -1, cycles, places)).reshape(others.shape) / places
        normal = weighted @ others.swapaxes(1, 2) + np.eye(others.shape[1]) / priors[..., None]
        slopes = np.linalg.solve(normal, weighted @ flat[..., None])
        pulls = precision @ (values - (slopes.swapaxes(1, 2) @ others).reshape(values.shape))
        # The likelihood is stationary in a variance where these two agree.
        found, expected = (
            np.einsum("skde,sde->sk", kernels, each) for each in (pulls @ pulls.swapaxes(1, 2) / places, precision)
        )
        variances *= (np.maximum(found, 0) / (expected + 1e-300)) ** 0.75
    return np.asarray(values - pulls / precision.diagonal(0, 1, 2)[..., None])
