"""Relations that the observations keep, and so the fills must: a counter rises, a minimum stays below its maximum."""

import numpy as np
from scipy import ndimage

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.restoration.identities import keep_identities
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.variables import other_axes, variable_axes
from trpca_cli.roles import Role, axes_with
from trpca_cli.solvers.units import some_rows

#: The fewest steps that show a counter, and the most resets for each of its rises.
_READINGS, _RESETS = 20, 0.02
#: Of the counter's rise across a gap.
_STRAY = 0.1
#: The most variables that are compared.
_VARIABLES = 64
#: One stays below another by no accident if shuffled rows break that order this often on average.
_BREACHES = 3


def in_order(fills: np.ndarray, entries: np.ndarray, observed: np.ndarray, profile: Profile) -> np.ndarray:
    """The fills at these flat indices, moved where they would break such an order, or a linear identity."""
    if Role.SPACE in profile.roles:
        return fills
    times, variables = axes_with(profile.roles, Role.TIME), variable_axes(profile.roles)
    values = observed.copy()
    values.ravel()[entries] = fills
    if len(variables) == 1 and observed.shape[variables[0]] == len(profile.quantities.turns) <= _VARIABLES:
        is_free = ~np.array(profile.quantities.is_discrete) & (np.array(profile.quantities.turns) == 0)
        rows = np.moveaxis(values, variables[0], -1), np.moveaxis(observed, variables[0], -1)
        keep_identities(*rows, is_free)
        # That may have moved a fill past a bound.
        values.ravel()[entries] = profile.quantities.possible(values.ravel()[entries], entries, observed)
        _keep_between(*rows, is_free)
    for axis in times if not any(profile.quantities.turns) else ():
        values = _rising(values, observed, axis, variables)
    return values.ravel()[entries]


def _keep_between(values: np.ndarray, observed: np.ndarray, is_free: np.ndarray) -> None:
    """In place. The variables are last."""
    rows = some_rows(observed.reshape(-1, len(is_free)))
    is_below = np.array([~(column[:, None] > rows).any(axis=0) for column in rows.T])
    is_below &= ~is_below.T & (np.fmax.reduce(rows)[:, None] > np.fmin.reduce(rows))
    for pair in np.argwhere(is_below):
        lower, upper = rows[~np.isnan(rows[:, pair]).any(axis=1)][:, pair].T
        is_below[*pair] = np.searchsorted(np.sort(upper), lower).sum() >= _BREACHES * len(lower) > 0
    for own in np.argsort(is_below.sum(axis=0), kind="stable").tolist():  # The lowest first.
        if is_free[own] and (is_below[own].any() or is_below[:, own].any()):
            floor = np.fmax.reduce(values[..., is_below[:, own]], axis=-1, initial=-np.inf)
            ceiling = np.fmin.reduce(observed[..., is_below[own]], axis=-1, initial=np.inf)
            np.copyto(values[..., own], values[..., own].clip(floor, ceiling), where=np.isnan(observed[..., own]))


def _rising(values: np.ndarray, observed: np.ndarray, axis: int, variables: list[int]) -> np.ndarray:
    """A series is a counter if it hardly ever falls, or if that holds for all series of its variable together."""
    before = _carried(observed, axis)
    steps = np.nan_to_num(np.diff(before, axis=axis, prepend=before.take([0], axis)))
    is_counter = np.zeros((), bool)
    for pooled in (axis,), other_axes(variables, observed.ndim):
        readings, rises, falls = (
            np.count_nonzero(each, pooled, keepdims=True) for each in (observed == observed, steps > 0, steps < 0)
        )
        is_counter = is_counter | ((readings >= _READINGS) & (falls <= _RESETS * rises))
    if not is_counter.any():
        return values
    after = np.flip(_carried(np.flip(observed, axis), axis), axis)
    has_reset, lost = after < before, np.cumsum(-steps.clip(max=0), axis, float)
    rising = np.fmax.accumulate(np.where(has_reset, before, np.fmin(values, after)) + lost, axis) - lost
    rising = np.fmin(np.fmax(rising, before), after)
    # A fill that must be moved far has not understood the counter, and would become a staircase.
    strays = _in_whole_gaps(np.abs(rising - values) > _STRAY * (after - before), observed, axis)
    rising = np.where(strays, interpolated(observed, axis), rising)
    return np.where(is_counter & ~has_reset, rising.astype(values.dtype), values)


def _in_whole_gaps(flags: np.ndarray, observed: np.ndarray, axis: int) -> np.ndarray:
    """Every entry of the gaps in which one is flagged."""
    along = np.zeros((3,) * observed.ndim, bool)
    along[tuple(slice(None) if each == axis else 1 for each in range(observed.ndim))] = True
    gaps = np.isnan(observed)
    labels = ndimage.label(gaps, along)[0]
    return np.isin(labels, labels[flags & gaps])


def _carried(observed: np.ndarray, axis: int) -> np.ndarray:
    """The last observation so far."""
    steps = np.arange(observed.shape[axis], dtype=np.int32).reshape(-1, *[1] * (observed.ndim - axis - 1))
    return np.take_along_axis(observed, np.maximum.accumulate(steps * (observed == observed), axis), axis)
