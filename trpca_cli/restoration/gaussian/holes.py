"""Whether gaps are wide enough to need models that reach far."""

import numpy as np

from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.holdout import has_large_gaps

#: A cross is a mesh if it cuts each axis into so many gaps, of at most this mean width. δ = 0.27 gives 3.7.
_MESHES, _MESH_WIDTH = 4, 6


def has_holes(mask: np.ndarray | None) -> bool:
    """Large gaps in an n1 × n2 × n3 mask, other than those of a fine mesh of rows and columns."""
    if not has_large_gaps(mask):
        return False
    if (cross := find_cross(mask)) is None:
        return True
    for lost in (cross.other_rows, cross.other_columns):
        gaps = 1 + np.count_nonzero(np.diff(lost) > 1)
        if gaps < _MESHES or len(lost) > _MESH_WIDTH * gaps:
            return True
    return False
