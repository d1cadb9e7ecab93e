"""A line or a frame is lost only if all of it is. One that is blank across a tile may show content beyond it."""

import numpy as np

from trpca_cli.flags import Flag
from trpca_cli.formats.regions import Region
from trpca_cli.restoration.variables import other_axes
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.scratch import gaps_of

#: So many replaced values, with no kept one among them, are a line and no impulses.
_LINE = 12


def unconfirmed(flags: np.ndarray, tile: Region, work: WorkDirectory, roles: Roles) -> np.ndarray:
    """The replaced entries on lines that are not blank, or noise, along their full length."""
    replaced, doubted = flags == Flag.REPLACED, np.zeros(flags.shape, bool)
    space = axes_with(roles, Role.SPACE)
    for axis in (axis for axis in space if work.tiling.counts[axis] > 1):
        lines = (replaced.sum(axis, keepdims=True) >= _LINE) & ~(flags == Flag.TRUSTED).any(axis, keepdims=True)
        across = [other for other in space if other != axis][:1]
        for index in np.argwhere(lines.any(axis=tuple(across), keepdims=True)).tolist():
            own = tuple(
                slice(at, at + 1) if n in other_axes([axis, *across], len(tile)) else slice(0, flags.shape[n])
                for n, at in enumerate(index)
            )
            region = [
                slice(whole.start + part.start, whole.start + part.stop, 1)
                for whole, part in zip(tile, own, strict=True)
            ]
            region[axis] = slice(0, work.tiling.shape[axis], 1)
            dataset = work.scratch.dataset(tuple(region))
            steps = np.abs(np.diff(np.where(gaps_of(dataset), np.nan, dataset.values.astype(float)), axis=axis))
            inside = steps.take(range(tile[axis].start, tile[axis].stop - 1), axis)
            here, overall = (
                np.nansum(each, axis, keepdims=True) / (each == each).sum(axis, keepdims=True).clip(1)
                for each in (inside, steps)
            )
            doubted[own] |= lines[own] & replaced[own] & ~np.isclose(overall, here, rtol=0.4, atol=0)
    return doubted
