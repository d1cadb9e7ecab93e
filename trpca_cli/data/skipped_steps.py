"""The time steps that an array skips."""

import numpy as np

from trpca_cli.restoration.spacing import Spacing


def spacing_of(axis: int, times: np.ndarray) -> Spacing | None:
    """By the rule for tables. None unless these numbers or dates run one way, in even steps with some skipped."""
    from trpca_cli.formats.tables.timeline import skipped_steps  # Most restores need no pandas.

    if len(times) < 3 or times.dtype.kind not in "iufM":
        return None
    are_dates = times.dtype.kind == "M"
    numbers = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s") if are_dates else times.astype(float)
    way = 1 if numbers[-1] > numbers[0] else -1
    if not (np.diff(numbers[::way]) > 0).all():
        return None
    skipped = skipped_steps(numbers[::way], are_dates)[0][::way]
    return Spacing(axis, np.r_[0, (skipped + 1).cumsum()]) if skipped.any() else None
