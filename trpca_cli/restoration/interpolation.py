"""The fills that anyone would try first: straight lines along an ordered axis, the nearest value, or the median."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.restoration.geometry import Geometry
from trpca_cli.restoration.validation import Splitter
from trpca_cli.restoration.variables import index_along, usual_deviations, variable_axes, variable_medians
from trpca_cli.roles import Roles

#: An error counts as at most this many times its variable's usual deviation, so that a wild value decides nothing.
_LARGEST_ERROR = 7


def nearest(values: np.ndarray, sources: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """For each entry, the value of the nearest source; along other axes than these only if there is no other."""
    steps = [1 if axis in axes else sum(values.shape) for axis in range(values.ndim)]
    return values[tuple(ndimage.distance_transform_edt(~sources, steps, False, True))]


def baseline_fill(observed: np.ndarray, roles: Roles) -> np.ndarray:
    """A copy whose NaNs are filled, except in a variable without observations. An undeclared axis may be ordered."""
    seen = ~np.isnan(observed)
    if seen.all() or not seen.any():
        return observed.copy()
    medians = variable_medians(observed, roles)
    axis = _best_axis(observed, seen, roles, medians)
    filled = observed if axis is None else interpolated(observed, axis)
    return np.where(np.isnan(filled), medians, filled)


def _best_axis(observed: np.ndarray, seen: np.ndarray, roles: Roles, medians: np.ndarray) -> int | None:
    """By held-out error. None if the medians do better."""
    axes = [axis for axis, role in enumerate(roles) if observed.shape[axis] > 2 and (not role or role.is_ordered)]
    declared, variables = [axis for axis in axes if roles[axis]], variable_axes(roles)
    if not axes or (len(axes) == 1 and declared):
        return axes[0] if axes else None
    geometry = Geometry.of(observed, axes)
    fold = Splitter(geometry, dict.fromkeys(variables, 0)).split(seen, ~seen, np.random.default_rng(0))
    variable, training = index_along(fold.entries, seen.shape, variables), np.where(fold.held, np.nan, observed)
    truth, centres = observed.ravel()[fold.entries], medians.ravel()[variable]
    ceiling = _LARGEST_ERROR * usual_deviations(observed, roles).ravel()[variable]

    def loss(guesses: np.ndarray) -> float:
        errors = np.abs(np.where(np.isnan(guesses), centres, guesses) - truth) / ceiling
        return float(fold.weights @ np.minimum(errors, 1) ** 2)

    losses: dict[int | None, float] = {} if declared else {None: loss(centres)}
    losses |= {one.axis: loss(one.line(training)) for one in geometry.flanks(seen & ~fold.held, fold.entries)}
    return min(losses, key=losses.__getitem__)
