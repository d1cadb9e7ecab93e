"""`auto` on a map of classes, such as land cover or a segmentation, where a mean of two codes means nothing."""

import numpy as np

from trpca_cli.algebra.stacks import to_stack
from trpca_cli.restoration.interpolation import nearest
from trpca_cli.roles import Role, axes_with
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.problem import Problem

NEAREST = "nearest"
#: The share of its neighbours that equal it, for the median value. A square of 3 × 3 has 0.67.
_PATCHY = 0.6
#: From this share of steps by one, the map is a smooth quantity that was rounded.
_TERRACED = 0.9
#: About the most pairs of neighbours that are compared along an axis, and the fewest that show anything.
_SAMPLE, _FEWEST = 200_000, 100


def looks_like_classes(problem: Problem) -> bool:
    """Whether this is such a map, with gaps."""
    roles = [role for role, length in zip(problem.roles, problem.lengths, strict=True) if length > 1]
    is_map = roles.count(Role.SPACE) > 1 and {Role.SPACE, Role.TIME}.issuperset(roles)
    return is_map and problem.mask is not None and _strays(_neighbours(problem)) is not None


def fill_classes(problem: Problem) -> Estimate:
    """Each gap gets the class of the nearest observation."""
    values, seen = problem.values.reshape(problem.lengths), problem.seen.reshape(problem.lengths)
    strays = _strays(_neighbours(problem))
    sources = seen if strays is None else seen & ~np.isin(values, strays)
    filled = np.where(seen, values, nearest(values, sources, range(values.ndim))).reshape(problem.shape)
    return Estimate(
        to_stack(filled / problem.scale, problem.dtype),
        chosen={"model": NEAREST, "outliers": False},
        notes=["The values look like the codes of classes, so each gap got the class of the nearest observation."],
        keeps_observations=True,
    )


def _neighbours(problem: Problem) -> np.ndarray:
    """2 × pairs of observations that lie side by side."""
    values, seen, pairs = problem.values.reshape(problem.lengths), problem.seen.reshape(problem.lengths), []
    for axis in axes_with(problem.roles, Role.SPACE):
        lines, known = np.moveaxis(values, axis, 0), np.moveaxis(seen, axis, 0)
        rows = np.arange(0, len(lines) - 1, values.size // _SAMPLE + 1)
        both = known[rows] & known[rows + 1]
        pairs.append([lines[rows][both], lines[rows + 1][both]])
    return np.concatenate(pairs, axis=1)


def _strays(pairs: np.ndarray) -> np.ndarray | None:
    """The values that form no patch, and so must not spread; None if the others are no classes."""
    steps = np.abs(pairs[0] - pairs[1])
    if len(steps) < _FEWEST or np.mean(steps == 0) < _PATCHY or not steps.any() or (steps != np.rint(steps)).any():
        return None
    codes, index = np.unique(pairs.ravel(), return_inverse=True)
    alike = np.bincount(index, np.tile(steps == 0, 2)) / np.bincount(index)
    is_terraced = len(codes) > 2 and np.mean(steps[steps > 0] == 1) >= _TERRACED
    return None if np.median(alike) < _PATCHY or is_terraced else codes[alike == 0]
