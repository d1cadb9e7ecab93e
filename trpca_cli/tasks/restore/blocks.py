"""A trial's data and solver, as the pipeline takes them. All is in the solver's layout."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Axis, Header, all_axes
from trpca_cli.data.files import File
from trpca_cli.restoration.block import Block
from trpca_cli.restoration.pipeline import Method
from trpca_cli.restoration.profile import Period
from trpca_cli.restoration.variables import variable_axes, variable_names
from trpca_cli.roles import Roles
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.engine import Result
from trpca_cli.tasks.workbench import Fit, Workbench


def block_of(bench: Workbench) -> Block:
    dataset = bench.dataset
    masked, domain = (
        None if flags is None else bench.layout.to_solver(np.broadcast_to(flags, dataset.values.shape))
        for flags in (dataset.masked, dataset.domain)
    )
    positions = {bench.job.axes.index(number): axis.positions for number, axis in enumerate(dataset.axes)}
    coordinates = {axis: own for axis, own in positions.items() if own is not None}
    spacing = dataset.spacing and replace(dataset.spacing, axis=bench.job.axes.index(dataset.spacing.axis))
    return Block(bench.layout.to_solver(dataset.values), bench.observed, masked, domain, coordinates, spacing)


def method_of(
    bench: Workbench, tracked: np.ndarray | None = None, keep: Callable[[Fit], object] | None = None
) -> Method:
    """`keep` is given each fit."""

    def solve(observed: np.ndarray, solver: Solver, roles: Roles, domain: np.ndarray | None) -> Result:
        roles = roles if bench.roles == bench.job.roles else bench.roles
        fit = bench.solve(observed, solver, roles, domain, tracked if observed is bench.observed else None)
        if keep:
            keep(fit)
        return fit.result

    return Method.of(bench.solver, solve, bench.job.settings.seed, bench.trial)


def period_of(job: Job) -> Period:
    return job.data.period if isinstance(job.data, File) else None


def _variable_axes(bench: Workbench) -> list[Axis]:
    axes = all_axes(bench.dataset.axes, bench.job.header.shape)
    return [axes[bench.job.axes[axis]] for axis in variable_axes(bench.job.roles)]


def names_of(bench: Workbench) -> list[str]:
    axes = all_axes(bench.dataset.axes, bench.job.header.shape)
    return variable_names([axes[axis].labels for axis in bench.job.axes], bench.job.roles)


def units_of(bench: Workbench) -> list[str]:
    """For each of `names_of`."""
    return value_units(_variable_axes(bench), bench.job.header)


def value_units(axes: list[Axis], header: Header) -> list[str]:
    """For each place along these axes, in C order."""
    own = [[""] * len(axis.labels) if axis.value_units is None else axis.value_units.tolist() for axis in axes]
    return ["".join(units) or header.unit for units in itertools.product(*own)]
