"""The indices that have a unit of their own. Data without such an axis are one variable."""

import itertools

import numpy as np

from trpca_cli.restoration.interpolation import variable_medians
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.tasks.workbench import Workbench

_SAMPLE = 1 << 18


def variable_axes(roles: Roles) -> list[int]:
    return axes_with(roles, Role.VARIABLE)


def count_by_variable(chosen: np.ndarray, roles: Roles) -> np.ndarray:
    """In the order of `variable_names`."""
    return np.ravel(np.count_nonzero(chosen, axis=tuple({*range(chosen.ndim)}.difference(variable_axes(roles)))))


def axis_labels(bench: Workbench, axis: int) -> np.ndarray:
    """Along one of the input's axes."""
    axes = bench.dataset.axes
    return axes[axis].labels if axis < len(axes) else np.arange(bench.job.header.shape[axis])


def variable_names(bench: Workbench) -> list[str]:
    """In the order of the solver's layout."""
    labels = (axis_labels(bench, bench.job.axes[axis]) for axis in variable_axes(bench.job.roles))
    return [" ".join(map(str, names)) for names in itertools.product(*labels)]


def usual_deviations(observed: np.ndarray, roles: Roles) -> np.ndarray:
    """Each variable's distance from its median that no wild value decides; broadcastable to `observed`, and over 0."""
    sample, own_roles = observed, roles
    if not variable_axes(roles):
        sample, own_roles = observed.ravel()[:: observed.size // _SAMPLE | 1], (None,)
    distances = np.abs(sample - variable_medians(sample, own_roles))
    usual = variable_medians(np.where(distances > 0, distances, np.nan), own_roles)
    return np.where(usual > 0, usual, 1.0)
