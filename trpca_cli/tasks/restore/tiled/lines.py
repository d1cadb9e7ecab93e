"""A line that crosses a tile may end beyond it, as a pole or a rule does. A dead one crosses all of the data."""

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.dataset import float_type
from trpca_cli.formats.regions import Region
from trpca_cli.restoration.detection.screen import screen
from trpca_cli.roles import Role, Roles, axes_with, is_imagery
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.scratch import gaps_of

#: The neighbours on each side against which a line is judged: in space, and along the other axes.
_FLANK, _OTHERS = 16, 3


def lines_that_end(flags: np.ndarray, tile: Region, directory: WorkDirectory, job: Job) -> np.ndarray | None:
    """The replaced entries on lines that the screen passes when it sees their full length. None if there are none."""
    roles = job.header.roles
    if dict(job.solver).get("outliers") != "auto" or not is_imagery(roles):
        return None
    replaced, space, content = flags == Flag.REPLACED, axes_with(roles, Role.SPACE), None
    for axis in (axis for axis in space if directory.tiling.counts[axis] > 1):
        kept = np.count_nonzero(flags == Flag.TRUSTED, axis, keepdims=True)
        lines = np.count_nonzero(replaced, axis, keepdims=True) > np.maximum(kept, _FLANK)
        across = [other for other in space if other != axis]
        # Lines side by side make up a frame, which is damage wherever it ends.
        for frames in [lines.mean(other, keepdims=True) > 0.5 for other in across]:
            lines &= ~frames
        found = np.argwhere(lines)
        for place in np.unique(found[:, across], axis=0):
            alike = found[(found[:, across] == place).all(axis=1)]
            if not _is_dead(alike[len(alike) // 2] + [part.start for part in tile], axis, directory, roles):
                content = np.zeros_like(replaced) if content is None else content
                index = tuple(slice(None) if other == axis else at for other, at in enumerate(alike.T))
                content[index] |= replaced[index]
    return content


def _is_dead(entry: np.ndarray, axis: int, directory: WorkDirectory, roles: Roles) -> bool:
    """Whether the line along `axis` through this entry is damage."""
    strip, line = [], list[slice | int]()
    for other, (at, length, role) in enumerate(zip(entry.tolist(), directory.tiling.shape, roles, strict=True)):
        reach = length if other == axis else _FLANK if role is Role.SPACE else _OTHERS
        strip.append(slice(max(0, at - reach), min(length, at + reach + 1), 1))
        line.append(slice(None) if other == axis else at - strip[-1].start)
    dataset = directory.scratch_copy.dataset(tuple(strip))
    gaps = gaps_of(dataset)
    damage = np.zeros(gaps.shape, bool)
    for finding in screen(np.where(gaps, np.nan, dataset.values.astype(float_type(dataset.values))), roles):
        damage.flat[finding.entries] |= finding.certain
    return bool(np.count_nonzero(damage[*line]) > np.count_nonzero(~gaps[*line]) / 2)
