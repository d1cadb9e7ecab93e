"""The indices that have a unit of their own. Data without such an axis are one variable."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.solvers.units import Ranked, by_variable


def variable_axes(roles: Roles) -> list[int]:
    return axes_with(roles, Role.VARIABLE)


def variable_names(labels: Sequence[np.ndarray], roles: Roles) -> list[str]:
    """From the labels of each axis; one empty name if no axis holds variables."""
    return [" ".join(map(str, each)) for each in itertools.product(*(labels[axis] for axis in variable_axes(roles)))]


def other_axes(axes: Sequence[int], count: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(count) if axis not in axes)


def index_along(entries: np.ndarray, shape: tuple[int, ...], axes: Sequence[int]) -> np.ndarray:
    """For flat indices, their flat index along some of the axes; 0 if there is none."""
    index = np.zeros(len(entries), np.intp)
    for axis in axes:
        index = index * shape[axis] + entries // math.prod(shape[axis + 1 :]) % shape[axis]
    return index


def variable_medians(observed: np.ndarray, roles: Roles) -> np.ndarray:
    """Broadcastable to `observed`; one number if no axis holds variables, and NaN for a variable never observed."""
    axes = variable_axes(roles)
    columns = by_variable(observed, axes) if axes else np.append(sample(observed), np.nan)[:, None]
    shape = [length if axis in axes else 1 for axis, length in enumerate(observed.shape)]
    return Ranked(columns).median.astype(observed.dtype).reshape(shape)


def usual_deviations(observed: np.ndarray, roles: Roles) -> np.ndarray:
    """Each variable's distance from its median that no wild value decides; broadcastable to `observed`, and over 0."""
    if not variable_axes(roles):
        observed, roles = sample(observed), (None,)
    distances = np.abs(observed - variable_medians(observed, roles))
    usual = variable_medians(np.where(distances > 0, distances, np.nan), roles)
    return np.where(usual > 0, usual, 1.0)
