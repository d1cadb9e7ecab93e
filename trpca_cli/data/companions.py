"""Lay a mask or a domain over the data: by the files' affines where both have one, and otherwise by shape."""

from collections.abc import Callable

import numpy as np

from trpca_cli.data.dataset import shape_text, with_depth
from trpca_cli.formats import Region, Source
from trpca_cli.roles import Role, Roles, axes_with

#: In voxels. Headers store affines in single precision, and some programs round them.
_SAME_PLACE = 0.25


def covered_axes(companion: Source, data: Source, roles: Roles) -> list[int]:
    """The axes of the data that the companion's own axes stand for. It holds alike along the others."""
    shape, own = with_depth(data.shape), _aligned_shape(companion, data)
    space = axes_with(roles, Role.SPACE)
    without_colour = [axis for axis, role in enumerate(roles) if role is not Role.COLOUR]
    for lengths in (own, _without_colour(companion, own), own[:2] if own[2:] == (1,) else own):
        for axes in (list(range(len(shape))), without_colour, space, space[:2], [0, 1, 2], [0, 1]):
            if tuple(shape[axis] for axis in axes) == lengths:
                return axes
    raise companion.request.error(
        f"it has shape {shape_text(companion.shape)}, but the data have {shape_text(data.shape)}"
    )


def read_flags(companion: Source, data: Source, roles: Roles, region: Region) -> np.ndarray:
    """The companion's values in the data's region, broadcastable to it, with 0 for NaN."""
    return _read_over(companion, data, roles, region, np.nan_to_num)


def _read_over(
    companion: Source, data: Source, roles: Roles, region: Region, without_nan: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    axes, grid = covered_axes(companion, data, roles), _grid_of(companion, data)
    part = tuple(region[axis] for axis in axes)
    values = np.atleast_3d(companion.read(part)) if grid is None else _read_turned(companion, *grid, part)
    values = without_nan(values).max(axis=tuple(range(len(axes), values.ndim)))
    return np.expand_dims(values, [axis for axis in range(len(region)) if axis not in axes])


def read_domain(companion: Source, data: Source, roles: Roles, region: Region) -> np.ndarray:
    """True where data can exist, broadcastable to the region."""

    def without_nan(values: np.ndarray) -> np.ndarray:
        # A mask of integers may mark its outside as no-data. Among floats, NaN is as likely a gap of the data.
        if not companion.holds_integers and np.isnan(values).any():
            raise companion.request.error("it holds NaN. It must be 0 where data cannot exist, and 1 elsewhere")
        return np.nan_to_num(values)

    return _read_over(companion, data, roles, region, without_nan) != 0


def read_like(companion: Source, data: Source, region: Region) -> np.ndarray:
    """A companion of the data's own shape, such as a reference, on the data's grid."""
    if (grid := _grid_of(companion, data)) is None:
        return np.atleast_3d(companion.read(region))
    return _read_turned(companion, *grid, region)


def _read_turned(companion: Source, order: list[int], index: list[np.ndarray], region: Region) -> np.ndarray:
    index = [own[part] for own, part in zip(index, (*region, slice(None)), strict=False)]
    box = [slice(int(index[axis].min()), int(index[axis].max()) + 1) for axis in np.argsort(order)]
    values = np.atleast_3d(companion.read((*box, *region[3:])))
    return values.transpose(*order, *range(3, values.ndim))[np.ix_(*(own - own.min() for own in index))]


def _without_colour(companion: Source, shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:-1] if companion.roles[-1] is Role.COLOUR else shape


def _aligned_shape(companion: Source, data: Source) -> tuple[int, ...]:
    grid, shape = _grid_of(companion, data), with_depth(companion.shape)
    return shape if grid is None else (*map(len, grid[1]), *shape[3:])


def _grid_of(companion: Source, data: Source) -> tuple[list[int], list[np.ndarray]] | None:
    """For each of the data's first three axes, the companion's axis and its indices there; None to go by index."""
    # Scripts that save a mask without the scan's header give it the identity.
    if companion.affine is None or data.affine is None or np.array_equal(companion.affine, np.eye(4)):
        return None
    shape, own = np.array(with_depth(data.shape)[:3]), np.array(with_depth(companion.shape)[:3])
    exact = np.linalg.pinv(companion.affine) @ data.affine
    steps = np.rint(exact).astype(int)
    order = np.abs(steps[:3, :3]).argmax(axis=0).tolist()
    drift = (np.abs(exact - steps)[:3] @ [*shape, 1]).max()
    if np.array_equal(steps, np.eye(4)) and np.array_equal(shape[:2], own[:2]) and drift < _SAME_PLACE:
        return None
    lengths = [1 if own[source] == 1 else length for source, length in zip(order, shape, strict=True)]
    index = [steps[source, 3] + steps[source, axis] * np.arange(lengths[axis]) for axis, source in enumerate(order)]
    is_turn = sorted(order) == [0, 1, 2] and np.abs(steps[:3, :3]).sum() == 3
    is_inside = all(each.min() >= 0 and each.max() < own[source] for each, source in zip(index, order, strict=True))
    if not (is_turn and is_inside and drift < _SAME_PLACE):
        raise companion.request.error(f"its affine puts it on another grid than {data.path.name}. Resample it to that")
    return order, index
