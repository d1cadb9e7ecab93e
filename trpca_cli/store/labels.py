"""An axis's labels as text, the same on the page and in figures."""

import math

import numpy as np

_LONGEST = 80


def label_texts(labels: np.ndarray) -> list[str]:
    """Dates and numbers have no more digits than tell them apart."""
    if labels.dtype.kind == "M":
        known = labels[~np.isnat(labels)]
        unit = next((unit for unit in ("D", "m", "s", "ms") if (known.astype(f"M8[{unit}]") == known).all()), "us")
        return [text.replace("T", " ") for text in np.datetime_as_string(labels.astype(f"M8[{unit}]")).tolist()]
    if labels.dtype.kind == "m":
        return [f"{text} s" for text in label_texts(labels / np.timedelta64(1, "s"))]
    if labels.dtype.kind == "f":
        steps = np.diff(np.unique(labels[np.isfinite(labels)]))
        decimals = max(0, 2 - math.floor(math.log10(steps.min()))) if steps.size else 4
        return [f"{label + 0:.12g}" for label in labels.astype(float).round(decimals).tolist()]
    return [str(label)[:_LONGEST] for label in labels.tolist()]


def with_unit(name: object, unit: object) -> str:
    """Such as SST (°C)."""
    return f"{name} ({unit})" if unit else str(name)
