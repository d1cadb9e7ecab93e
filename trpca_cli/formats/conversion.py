"""Round restored values into the type that a file stores."""

import numpy as np


def to_stored(values: np.ndarray, original: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`values` as `dtype`, rounded and clipped. An integer type has no NaN, so such entries keep the input's value."""
    stored = np.empty(values.shape, dtype)
    step = max(1, 2**20 // values[0].size)
    for start in range(0, len(values), step):
        new, old = values[start : start + step], original[start : start + step]
        # Entries that differ only by the solver's precision are unchanged, and come back bit for bit.
        with np.errstate(over="ignore", invalid="ignore"):
            keep = new == old.astype(new.dtype)
        if dtype.kind == "f":
            limit = np.float64(np.finfo(dtype).max)
            new = np.where(np.isfinite(new), np.clip(new, -limit, limit), new)
        else:
            keep |= np.isnan(new)
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            # The largest 64-bit integers round up as floats, and would wrap.
            top = float(high) if float(high) <= high else np.nextafter(float(high), 0)
            new = np.clip(np.rint(np.nan_to_num(new.astype(np.float64))), low, top)
        stored[start : start + step] = np.where(keep, old.astype(dtype), new.astype(dtype))
    return stored
