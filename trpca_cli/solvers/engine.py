"""Run any solver on a tensor in the user's units and layout. The command and `recover` both end here."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from trpca_cli.algebra.parallel import blocks, parallel_map, use_threads
from trpca_cli.algebra.stacks import to_tensor
from trpca_cli.algebra.transforms import DFT, Transform
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.roles import Role, Roles
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.driver import Driver, History, Progress, Status
from trpca_cli.solvers.factors import Factors
from trpca_cli.solvers.joint.factors import Factors as ViewFactors
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.registry import name_of, solver_names, solvers_for_any_gaps
from trpca_cli.solvers.transform_choice import TransformChoice
from trpca_cli.solvers.units import LARGE_OFFSET, find_units, never_negative, with_evident_variables


@dataclass
class Result:
    """What `recover` returns: the estimate `low_rank`, the outliers `sparse`, and how the fit went."""

    low_rank: np.ndarray
    #: Zero in the gaps, and everywhere for a solver that only completes.
    sparse: np.ndarray
    status: Status = Status.CONVERGED
    #: The value really used for each of the solver's parameters.
    solver_parameters: dict[str, Any] = field(default_factory=dict)
    iterations: int = 0
    runtime_s: float = 0
    history: History = field(default_factory=History)
    #: True where the observations told the solver nothing; None if there is no such entry.
    unrecovered: np.ndarray | None = None
    #: Whether the model had a sparse part.
    separated: bool = False
    transform: Transform | None = None
    notes: list[str] = field(default_factory=list)
    #: Observation minus expected value where an observation is doubted but kept, and zero elsewhere; or None.
    doubts: np.ndarray | None = None
    #: The transform's name, and the rows that it kept along the last axis; None without a transform.
    transform_name: str | None = None
    p: int | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """`solver_parameters`, with `transform` and `p` unless the solver has keys of its own by those names."""
        return ({"transform": self.transform_name, "p": self.p} if self.transform else {}) | self.solver_parameters

    #: Whether dense noise was removed too. It is the observation minus `low_rank` and `sparse`.
    denoised: bool = False
    #: Arrays by name, whose `full()` is `low_rank`; None for a solver whose estimate has no low rank.
    factors: Factors | None = None
    view_factors: ViewFactors | None = field(default=None, repr=False)
    fitted: object = field(default=None, repr=False)


def joined(results: list[Result], join: Callable[[list[np.ndarray]], np.ndarray]) -> Result:
    """The first result, with each of its arrays made from those of all."""

    def either(arrays: list[np.ndarray | None]) -> np.ndarray | None:
        given = next((array for array in arrays if array is not None), None)
        return None if given is None else join([np.zeros_like(given) if each is None else each for each in arrays])

    return replace(
        results[0],
        low_rank=join([result.low_rank for result in results]),
        sparse=join([result.sparse for result in results]),
        doubts=either([result.doubts for result in results]),
        unrecovered=either([result.unrecovered for result in results]),
        factors=None,
    )


def check_fit(solver: Solver, choice: TransformChoice | None, lengths: tuple[int, ...]) -> None:
    """Refuse a solver or a transform that does not fit a tensor with these three to five axes."""
    if len(lengths) > solver.most_axes:
        able = ", ".join(solver_names(lambda other: other.most_axes >= len(lengths)))
        raise NotApplicableError(
            f"solver={name_of(type(solver))} takes at most {solver.most_axes} axes, and these data have "
            f"{len(lengths)}: {' × '.join(map(str, lengths))}. Solvers that take them whole: {able}. "
            "Or solve one part at a time, with data.volume or data.colour=channels"
        )
    n1, n2, n3 = *lengths[:2], math.prod(lengths[2:])
    solver.check((n1 * n2, n3, 1) if solver.unfolds and n3 > 1 else (n1, n2, n3))
    solver.check_axes(lengths)
    if solver.transforms:
        (choice or TransformChoice("none")).check(solver, lengths)


def run_solver(
    solver: Solver,
    observed: np.ndarray,
    choice: TransformChoice | None,
    dtype: DTypeLike,
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None = None,
    monitor: Callable[[np.ndarray], float] | None = None,
    roles: Roles | None = None,
    domain: np.ndarray | None = None,
) -> Result:
    """Recover a float tensor of three to five axes, with NaN in its gaps.

    `monitor` scores iterates with the clock stopped. `domain` is false where data cannot exist.
    """
    lengths = observed.shape
    check_fit(solver, choice, lengths)
    with use_threads(threads):

        def rescaled(stack: np.ndarray, in_place: bool = True) -> np.ndarray:
            tensor = to_tensor(stack).reshape(lengths)
            if not 1e-25 < scale < 1e25:  # Such units overflow single precision.
                tensor = tensor.astype(np.float64)
            tensor = tensor if in_place and tensor.flags.writeable else tensor.copy()
            parallel_map(
                lambda rows: np.multiply(tensor[rows], scale, out=tensor[rows]), blocks(len(tensor), tensor[0].size)
            )
            return tensor

        def to_user(stack: np.ndarray, in_place: bool = True) -> np.ndarray:
            tensor = rescaled(stack, in_place)
            return units.restored(tensor, observed).astype(widest, copy=False) if units else tensor

        def excess_to_user(stack: np.ndarray) -> np.ndarray:
            tensor = rescaled(stack)
            return units.restored_excess(tensor, observed).astype(widest, copy=False) if units else tensor

        watch = None if monitor is None else lambda stack: monitor(to_user(stack, in_place=False))
        driver = Driver(solver.time_limit, progress, watch)
        values = observed.reshape(*lengths[:2], -1)
        shape, widest = values.shape, np.result_type(observed, dtype)
        mask, lowest, highest = _survey(values)
        if mask is not None and not solver.handles_gaps:
            raise NotApplicableError(
                f"solver={name_of(type(solver))} cannot work with missing entries; solvers that can: "
                f"{solvers_for_any_gaps()}"
            )
        roles = roles or (None,) * len(lengths)
        roles = with_evident_variables(observed, roles) if solver.finds_units else roles
        if units := find_units(observed, roles, LARGE_OFFSET if solver.finds_units else solver.largest_offset):
            values = units.standardised(observed, widest).reshape(shape)
            _, lowest, highest = _survey(values)
        scale = max(-lowest, highest) or 1.0
        problem = Problem(values, mask, scale, np.dtype(dtype), DFT(1), rng, roles, lengths[2:] * (len(lengths) > 3))
        problem = replace(problem, domain=None if domain is None else domain.reshape(shape))
        if units and Role.VARIABLE not in roles:
            problem = replace(problem, offset=units.centre.item())
        elif units:
            problem = replace(problem, variable_scales=units.scale.ravel())
        if solver.unfolds:
            problem = problem.unfolded()
        if lowest == highest:
            constant = np.full((shape[2], *shape[:2]), lowest / scale, dtype)
            note = f"Every observed entry {'of each variable ' * bool(units)}has the same value."
            estimate, choice, spots = Estimate(constant, notes=[note], keeps_observations=solver.finds_units), None, []
        else:
            problem = replace(problem, transform=DFT(*problem.lengths[2:]))
            if choice:
                problem = replace(problem, transform=choice.build(solver, problem, driver))
            estimate = solver.solve(problem, driver)
            truncated = problem.transform.p < problem.shape[2] or problem.shape[2] == 1
            seen = None if problem.mask is None else problem.mask.reshape(problem.lengths)
            spots = [] if seen is None else solver.resolved(problem).blind_spots(seen, truncated)
        # One at a time, so that each stack is freed before the next tensor is made.
        estimate.low_rank = to_user(estimate.low_rank)
        sparse = np.zeros(lengths, dtype) if estimate.sparse is None else excess_to_user(estimate.sparse)
        doubts = None if estimate.doubts is None else excess_to_user(estimate.doubts)
        if solver.finds_units and estimate.low_rank.min() < 0:
            _raise_to_zero(estimate.low_rank, sparse, doubts, observed, roles)
        if estimate.keeps_observations:
            estimate.low_rank = estimate.low_rank.astype(np.result_type(estimate.low_rank, observed), copy=False)
            kept = (sparse == 0) if mask is None else (sparse == 0) & mask.reshape(lengths)
            np.copyto(estimate.low_rank, observed, where=kept)
        runtime = driver.seconds
    if not np.isfinite([estimate.low_rank.min(), estimate.low_rank.max()]).all():
        driver.record(Status.DIVERGED)
    spots = [spot for spot in spots if spot.any()]
    unrecovered = (
        functools.reduce(np.logical_or, spots, np.zeros(problem.lengths, bool)).reshape(lengths) if spots else None
    )
    if units and units.empty.any():
        unrecovered = units.empty | (np.zeros(lengths, bool) if unrecovered is None else unrecovered)
    factors = None if driver.status is Status.DIVERGED else estimate.factors
    return Result(
        low_rank=estimate.low_rank,
        sparse=sparse,
        status=driver.status,
        solver_parameters=solver.model_dump() | estimate.chosen,
        iterations=driver.iterations,
        runtime_s=runtime,
        history=driver.history,
        unrecovered=unrecovered,
        separated=estimate.sparse is not None,
        transform=problem.transform if choice else None,
        notes=estimate.notes,
        doubts=doubts,
        transform_name=choice.name if choice else None,
        p=problem.transform.last_p if choice else None,
        denoised=estimate.denoised,
        factors=factors and factors.in_units(scale, units, lengths),
        view_factors=estimate.view_factors,
        fitted=estimate.fitted,
    )


def _raise_to_zero(
    low_rank: np.ndarray, sparse: np.ndarray, doubts: np.ndarray | None, observed: np.ndarray, roles: Roles
) -> None:
    """In place, for each variable whose trusted observations are never negative."""
    trusted = sparse == 0 if doubts is None else (sparse == 0) & (doubts == 0)
    raised = (low_rank < 0) & never_negative(observed, trusted, roles)
    np.add(sparse, low_rank, out=sparse, where=raised & (sparse != 0))
    low_rank[raised] = 0


def _survey(observed: np.ndarray) -> tuple[np.ndarray | None, float, float]:
    """The mask, None if nothing is missing, and the lowest and highest observed values."""
    mask = np.empty(observed.shape, bool)

    def survey(rows: slice) -> tuple[float, float, bool]:
        block = observed[rows]
        np.equal(block, block, out=mask[rows])
        return np.fmin.reduce(block, axis=None), np.fmax.reduce(block, axis=None), bool(mask[rows].all())

    lows, highs, complete = zip(*parallel_map(survey, blocks(len(observed), observed[0].size)), strict=True)
    lowest, highest = float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs))
    if np.isnan(lowest):
        raise InputError("every entry is missing, so there is nothing to recover from")
    if np.isinf([lowest, highest]).any():
        raise InputError("the data hold infinite values; mark missing entries with NaN or a mask")
    return None if all(complete) else mask, lowest, highest
