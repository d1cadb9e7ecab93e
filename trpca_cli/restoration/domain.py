"""Find where data cannot exist: land on a map of the sea, a scene's collar, the outside of a survey or of a head.

Such a region was never observed, and is wider than gaps that fall at random can be. Where every place was looked at
many times, that is evidence enough. A single picture, scan or survey may have holes just as wide, so there the region
must also lie beyond the observations in every direction.
"""

import math

import numpy as np
from scipy import ndimage

from trpca_cli.data.dataset import Dataset, Header
from trpca_cli.roles import Role, axes_with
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
#: Without order, a neighbour is the farther of two entries as often as the nearer, give or take a tenth.
_PAIRS, _SHUFFLED = 50_000, 0.85


def find_outside(dataset: Dataset, header: Header) -> np.ndarray | None:
    """True outside the domain, broadcastable to the values; None if data can exist everywhere."""
    if dataset.values.dtype.kind != "f" or not (unexplained := np.isnan(dataset.values)).any():
        return None
    gaps = unexplained
    if dataset.masked is not None:  # What the mask names is to be filled.
        gaps, unexplained = gaps | dataset.masked, unexplained & ~dataset.masked
    for places in place_axes(header):
        others = tuple(axis for axis in range(gaps.ndim) if axis not in places)
        never = np.asarray(gaps.all(axis=others) & unexplained.any(axis=others))
        outside = outside_among(never, places, header)
        if outside is not None and not (
            _is_bare(header) and all(_is_shuffled(dataset.values, axis) for axis in places)
        ):
            return np.expand_dims(outside, others) & unexplained
    return None


def _is_shuffled(values: np.ndarray, axis: int) -> bool:
    """Whether neighbours along an axis differ about as much as any two entries do, as on no map."""
    if values.shape[axis] < _LEAST_WIDTH:
        return False
    rng = np.random.default_rng(0)
    at = [rng.integers(length - (each == axis), size=_PAIRS) for each, length in enumerate(values.shape)]
    near, far = (
        np.abs(values[(*at[:axis], other, *at[axis + 1 :])] - values[tuple(at)])
        for other in (at[axis] + 1, (at[axis] + rng.integers(1, values.shape[axis], size=_PAIRS)) % values.shape[axis])
    )
    return bool(np.count_nonzero(near > far) > _SHUFFLED * np.count_nonzero(near < far))


def _is_bare(header: Header) -> bool:
    return not any(header.roles) and math.prod(header.shape[2:]) > 1


def place_axes(header: Header) -> list[list[int]]:
    """The sets of axes that may be those of a place. A bare array has its maps first, or else its time."""
    space, count = axes_with(header.roles, Role.SPACE), len(header.shape)
    return [[0, 1], [count - 2, count - 1]] if _is_bare(header) else [space] * (len(space) > 1)


def outside_among(never: np.ndarray, places: list[int], header: Header) -> np.ndarray | None:
    """Of the places that were never observed, those outside the domain, if there are any."""
    if not never.any() or _is_left_by_a_cross(never):
        return None
    is_series = _is_bare(header) or (Role.TIME in header.roles and header.look != "survey")
    outside = _land(never, spares_ends=places[0] > 0 and _is_bare(header)) if is_series else _border(never)
    return outside if outside.any() else None


def _is_left_by_a_cross(never: np.ndarray) -> bool:
    """Scattered rows and columns leave a grid of blocks, where a border leaves at most four corners."""
    cross = find_cross(~never[..., None]) if never.ndim == 2 else None
    return cross is not None and all((np.diff(lost) > 1).sum() > 1 for lost in (cross.other_rows, cross.other_columns))


def _land(never: np.ndarray, spares_ends: bool) -> np.ndarray:
    lines = np.zeros_like(never)
    for axis in range(never.ndim):
        lost = np.asarray(never.all(axis=tuple({*range(never.ndim)} - {axis}), keepdims=True))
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
