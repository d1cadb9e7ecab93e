"""Find where data cannot exist: land on a map of the sea, a scene's collar, the outside of a survey or of a head.

Such a region was never observed, and is wider than gaps that fall at random can be. Where every place was looked at
many times, that is evidence enough. A single picture, scan or survey may have holes just as wide, so there the region
must also lie beyond the observations in every direction. Nor is a channel invented, or a series before it began.
"""

import math

import numpy as np
from scipy import ndimage

from trpca_cli.algebra.flanks import Flanks
from trpca_cli.restoration.block import Block
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.variables import other_axes
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.solvers.cur.cross import find_cross

#: Dead pixels and traces come alone, in lines and in clusters that are narrower than this.
_LEAST_WIDTH = 5
#: How many wide regions scattered gaps may form by chance.
_CHANCE_REGIONS = 1e-4
#: From this share on, scattered gaps touch so often that they would carry a region far into the data.
_CROWDED = 0.25
#: The share of the places under which a region at the edge of a single picture is a torn corner, not a border.
_LEAST_BORDER = 0.04
#: Beside land, anything larger than this that was never observed is an island.
_DEAD_CLUSTER = 2
#: A series has begun late or ended early if it lacks this many times the longest gap inside any series, and this
#: share of the steps, and this many.
_LATE, _LATE_SHARE, _LATE_STEPS = 2, 0.05, 12

_FILL_THEM = "data.domain=all fills them too."
OUTSIDE = (
    "A wide region that was never observed, {share:.1%} of the entries, is taken to lie outside the data, as land or a "
    "border does, and stays empty. data.domain=all fills it too."
)
UNOBSERVED = (
    f"Channels with no observation and no ordered neighbours stay empty: {{share:.1%}} of the entries. {_FILL_THEM}"
)
_UNBEGUN = (
    "Series are not extended far beyond their first and last observation, so {share:.1%} of the entries stay empty. "
    + _FILL_THEM
)


def _unexplained(block: Block) -> np.ndarray:
    """The gaps that the data came with. What a mask names is to be filled."""
    return np.isnan(block.values) if block.masked is None else np.isnan(block.values) & ~block.masked


def find_outside(block: Block, profile: Profile, is_survey: bool) -> dict[str, np.ndarray]:
    """The reason, and what is true outside the domain; empty if data can exist everywhere."""
    if not (unexplained := _unexplained(block)).any():
        return {}
    gaps, roles = np.isnan(block.observed), profile.roles
    for places in place_axes(roles, block.shape):
        others = other_axes(places, gaps.ndim)
        never = np.asarray(gaps.all(axis=others) & unexplained.any(axis=others))
        outside = outside_among(never, places, roles, block.shape, is_survey)
        if outside is not None and set(places) & set(profile.geometry.axes):
            return {OUTSIDE: np.expand_dims(outside, others) & unexplained}
    return {}


def find_unobserved(block: Block, profile: Profile) -> dict[str, np.ndarray]:
    """For each reason, the gaps about which the data say too little."""
    if not (unexplained := _unexplained(block)).any():
        return {}
    seen, times = ~np.isnan(block.observed), axes_with(profile.roles, Role.TIME)
    regions = {UNOBSERVED: np.zeros_like(seen)}
    for axis in other_axes(profile.geometry.axes, seen.ndim):
        regions[UNOBSERVED] |= ~seen.any(axis=other_axes([axis], seen.ndim), keepdims=True)
    if len(times) == 1 and Role.SPACE not in profile.roles:
        regions[_UNBEGUN] = _long_ends(seen, times[0])
    regions = {reason: flags & unexplained for reason, flags in regions.items()}
    return {reason: flags for reason, flags in regions.items() if flags.any()}


def _long_ends(seen: np.ndarray, axis: int) -> np.ndarray:
    """The runs at either end of a series that are too long to be gaps like the others."""
    inner = Flanks.of(seen, np.flatnonzero(~seen & _is_between(seen, axis)), axis)
    longest = int(np.max(inner.back.astype(int) + inner.ahead - 1, initial=0))
    least = max(_LATE * longest, _LATE_SHARE * seen.shape[axis], _LATE_STEPS)
    ends = ~np.logical_or.accumulate(seen, axis), ~np.flip(np.logical_or.accumulate(np.flip(seen, axis), axis), axis)
    is_long = [end & (np.count_nonzero(end, axis, keepdims=True) > least) for end in ends]
    return (is_long[0] | is_long[1]) & seen.any(axis, keepdims=True)


def _is_bare(roles: Roles, shape: tuple[int, ...]) -> bool:
    return not any(roles) and math.prod(shape[2:]) > 1


def place_axes(roles: Roles, shape: tuple[int, ...]) -> list[list[int]]:
    """The sets of axes that may be those of a place. A bare array has its maps first, or else its time."""
    if _is_bare(roles, shape):
        return [[0, 1], [len(shape) - 2, len(shape) - 1]]
    space, real = axes_with(roles, Role.SPACE), [axis for axis, length in enumerate(shape) if length > 1]
    if len(space) == 1 and len(real) == 2 and {roles[axis] for axis in real} == {Role.SPACE, None}:
        return [real]  # A section, such as stations × depth.
    return [space] if len(space) > 1 else []


def outside_among(
    never: np.ndarray, places: list[int], roles: Roles, shape: tuple[int, ...], is_survey: bool
) -> np.ndarray | None:
    """Of the places that were never observed, those outside the domain, if there are any."""
    if not never.any() or _is_left_by_a_cross(never):
        return None
    is_series = _is_bare(roles, shape) or (Role.TIME in roles and not is_survey)
    outside = _land(never, spares_ends=places[0] > 0 and _is_bare(roles, shape)) if is_series else _border(never)
    return outside if outside.any() else None


def _is_left_by_a_cross(never: np.ndarray) -> bool:
    """Scattered rows and columns leave a grid of blocks, where a border leaves at most four corners."""
    cross = find_cross(~never[..., None]) if never.ndim == 2 else None
    return cross is not None and all((np.diff(lost) > 1).sum() > 1 for lost in (cross.other_rows, cross.other_columns))


def _land(never: np.ndarray, spares_ends: bool) -> np.ndarray:
    lines = np.zeros_like(never)
    for axis in range(never.ndim):
        lost = np.asarray(never.all(axis=other_axes([axis], never.ndim), keepdims=True))
        lines |= lost if spares_ends else lost & _is_between(~lost, axis)
    land = _wide_regions(never & ~lines, never)
    if not land.any() or never[~land].mean() > _CROWDED:
        return land
    land = ndimage.binary_propagation(land, mask=land | _opened(never, _LEAST_WIDTH))
    labels = ndimage.label(never & ~lines, np.ones((3,) * never.ndim))[0]
    coast = ndimage.binary_dilation(land, np.ones((3,) * never.ndim)) & never
    islands = np.bincount(labels.ravel())[labels] > _DEAD_CLUSTER
    return land | coast | (islands & never & ~lines & ~_are_thin_lines(labels))


def _are_thin_lines(labels: np.ndarray) -> np.ndarray:
    boxes = ndimage.find_objects(labels)
    sides = np.array([[1] * labels.ndim, *([side.stop - side.start for side in box] for box in boxes)])
    return ((sides.min(axis=1) <= _DEAD_CLUSTER) & (sides.max(axis=1) >= 2 * _LEAST_WIDTH))[labels]


def _border(never: np.ndarray) -> np.ndarray:
    beyond = never.copy()
    for axis in range(never.ndim):
        beyond &= ~_is_between(~never, axis)
    border = _wide_regions(beyond, never)
    if border.mean() < _LEAST_BORDER:
        return np.zeros_like(never)
    # An outline may have bays, and its other sides may be too thin to be wide.
    is_crowded = never[~beyond].mean() > _CROWDED
    return border if is_crowded else beyond | ndimage.binary_propagation(border, mask=_opened(never, _LEAST_WIDTH))


def _is_between(seen: np.ndarray, axis: int) -> np.ndarray:
    after = np.flip(np.logical_or.accumulate(np.flip(seen, axis), axis), axis)
    return np.logical_or.accumulate(seen, axis) & after


def _opened(region: np.ndarray, width: int) -> np.ndarray:
    """What cubes of this width cover of the region, without leaving it or the array."""
    sides = [min(width, length) for length in region.shape]
    return ndimage.grey_opening(region, sides, mode="constant", cval=False)


def _wide_regions(candidates: np.ndarray, never: np.ndarray) -> np.ndarray:
    """The candidates that belong to a wide region, out to its thin ends unless gaps are everywhere."""
    cores = _opened(candidates, _LEAST_WIDTH)
    scattered = float(np.clip(never[~cores].mean() if not cores.all() else 0, 1e-9, 0.99))
    cells = math.log(_CHANCE_REGIONS / never.size) / math.log(scattered)
    if (width := math.ceil(cells ** (1 / never.ndim))) > _LEAST_WIDTH:
        cores = _opened(candidates, width)
    return cores if scattered > _CROWDED else ndimage.binary_propagation(cores, mask=candidates)
