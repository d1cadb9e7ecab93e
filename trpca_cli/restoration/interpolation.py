"""The fill that anyone would try first: straight lines along an ordered axis, or else each variable's median."""

import warnings

import numpy as np

from trpca_cli.roles import Role, Roles, axes_with

#: The gaps, and the observations that stand in for them, on which the axes are compared.
_SAMPLE = 20_000
#: A miss counts as at most this many times its variable's usual deviation, so that a wild value decides nothing.
_WORST_MISS = 4


def baseline_fill(observed: np.ndarray, roles: Roles) -> np.ndarray:
    """A copy whose NaNs are filled, except in a variable without observations. An undeclared axis may be ordered."""
    seen = ~np.isnan(observed)
    if seen.all() or not seen.any():
        return observed.copy()
    medians = variable_medians(observed, roles)
    axis = _best_axis(observed, seen, roles, medians)
    filled = observed if axis is None else interpolated(observed, axis)
    return np.where(np.isnan(filled), medians, filled)


def variable_medians(observed: np.ndarray, roles: Roles) -> np.ndarray:
    """Broadcastable to `observed`; one number if no axis holds variables, and NaN for a variable never observed."""
    variables = axes_with(roles, Role.VARIABLE)
    others = tuple(axis for axis in range(observed.ndim) if axis not in variables)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanmedian(observed, axis=others, keepdims=True))


def possibly_ordered(shape: tuple[int, ...], roles: Roles) -> list[int]:
    return [
        axis for axis, length in enumerate(shape) if length > 2 and ((role := roles[axis]) is None or role.is_ordered)
    ]


def interpolated(observed: np.ndarray, axis: int) -> np.ndarray:
    """Straight lines across the gaps, level beyond a line's ends; NaN on a line without observations."""
    lines = np.moveaxis(observed, axis, -1).copy()
    flat, length = lines.reshape(-1), lines.shape[-1]
    gaps = np.flatnonzero(np.isnan(flat))
    before, after = _nearest_seen(np.isnan(flat), length)
    flat[gaps] = _between(flat, gaps, before[gaps], after[gaps])
    return np.moveaxis(lines, -1, axis)


def distances_to_observations(missing: np.ndarray, axis: int) -> np.ndarray:
    """Along an axis; its length on a line without observations."""
    lines = np.moveaxis(missing, axis, -1)
    places, length = np.arange(lines.size), lines.shape[-1]
    sides = [np.where(side < 0, length, np.abs(side - places)) for side in _nearest_seen(lines.ravel(), length)]
    return np.moveaxis(np.minimum(*sides).reshape(lines.shape), -1, axis)


def _nearest_seen(missing: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """For lines of this length, laid end to end: the nearest observation at or before, and at or after, or −1."""
    kind = np.int32 if missing.size < 2**31 else np.int64
    places = np.where(missing, kind(-1), np.arange(missing.size, dtype=kind)).reshape(-1, length)
    # Read as unsigned, −1 is the largest number.
    after = np.minimum.accumulate(places.view(f"u{places.itemsize}")[:, ::-1], axis=1)[:, ::-1].view(kind)
    return np.maximum.accumulate(places, axis=1).ravel(), after.ravel()


def _between(flat: np.ndarray, places: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    before, after = np.where(before < 0, after, before), np.where(after < 0, before, after)
    share = ((places - before) / np.maximum(after - before, 1)).astype(flat.dtype)
    return np.where(before < 0, np.nan, flat[before] + share * (flat[after] - flat[before]))


def _best_axis(observed: np.ndarray, seen: np.ndarray, roles: Roles, medians: np.ndarray) -> int | None:
    """Each of some observations is predicted from as far away as a real gap is. None if the medians do better."""
    axes = possibly_ordered(observed.shape, roles)
    declared = [axis for axis in axes if roles[axis]]
    if not axes or (len(axes) == 1 and declared):
        return axes[0] if axes else None
    rng = np.random.default_rng(0)
    probes, gaps = (np.unravel_index(rng.choice(np.flatnonzero(kind), _SAMPLE), seen.shape) for kind in (seen, ~seen))
    values, centres = observed[probes].astype(float), np.broadcast_to(medians, seen.shape)[probes]
    variable = np.broadcast_to(np.arange(medians.size).reshape(medians.shape), seen.shape)[probes]
    deviations = np.abs(values - centres)
    ceiling = np.full(medians.size, np.inf)
    for index, group in _groups(variable, deviations):
        ceiling[index] = _WORST_MISS * (np.quantile(group, 0.75) or group.mean() or 1.0)

    def loss(guesses: np.ndarray) -> float:
        misses = np.abs(np.where(np.isnan(guesses), centres, guesses) - values) / ceiling[variable]
        return float(np.mean(np.minimum(misses, 1) ** 2))

    losses: dict[int | None, float] = {} if declared else {None: loss(centres)}
    losses |= {axis: loss(_guesses(observed, axis, probes, gaps)) for axis in axes}
    return min(losses, key=losses.__getitem__)


def _groups(labels: np.ndarray, values: np.ndarray) -> "zip[tuple[int, np.ndarray]]":
    order = np.argsort(labels, kind="stable")
    names, starts = np.unique(labels[order], return_index=True)
    return zip(names, np.split(values[order], starts[1:]), strict=True)


def _guesses(
    observed: np.ndarray, axis: int, probes: tuple[np.ndarray, ...], gaps: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Each probe, interpolated from no nearer than its partner among the gaps can be; NaN if that is out of reach."""
    lines = np.moveaxis(observed, axis, -1)
    flat, length = lines.ravel(), lines.shape[-1]
    probe, gap = (np.ravel_multi_index((*at[:axis], *at[axis + 1 :], at[axis]), lines.shape) for at in (probes, gaps))
    before, after = _nearest_seen(np.isnan(flat), length)
    ends = []
    for nearest in before, after:
        start = probe + nearest[gap] - gap
        within = (nearest[gap] >= 0) & (start // length == probe // length)
        ends.append(np.where(within, nearest[np.where(within, start, 0)], -1))
    return _between(flat, probe, *ends)
