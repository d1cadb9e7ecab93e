"""Quantiles and samples of arrays with NaN in their gaps."""

import numpy as np

_SAMPLE = 100_000


def quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """Along the last axis, one array for each share; NaN if there is no value. Sorting beats `nanquantile` tenfold."""
    ordered = np.sort(values, axis=-1)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=-1, keepdims=True) - 1, 0)
    places = last * np.array(shares)
    below, above = (np.take_along_axis(ordered, end(places).astype(int), -1) for end in (np.floor, np.ceil))
    return np.moveaxis(below + (above - below) * (places % 1).astype(values.dtype), -1, 0)


def medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis; 0 where there is no value."""
    return np.nan_to_num(quantiles(values, 0.5)[0])


def sample(values: np.ndarray) -> np.ndarray:
    """Some of the observations, from all over."""
    if values.size > _SAMPLE:
        some = values[np.unravel_index(np.random.default_rng(0).integers(values.size, size=_SAMPLE), values.shape)]
        values = values if np.isnan(some).mean() > 0.99 else some
    return values[~np.isnan(values)]
