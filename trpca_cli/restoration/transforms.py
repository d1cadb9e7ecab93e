"""Show a solver the data in a form that suits it, and turn its answer back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trpca_cli.restoration.block import Block
from trpca_cli.restoration.folding import Folding
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.quantities import fixed_in_the_cycle
from trpca_cli.roles import Role, Roles
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.engine import Result, joined

#: Runs a solver on observations that have these roles and this domain.
Solve = Callable[[np.ndarray, Solver, Roles, np.ndarray | None], Result]

#: The share of a periodic axis that is repeated beyond each end.
_OVERLAP = 1 / 6


def solve_transformed(solve: Solve, solver: Solver, block: Block, profile: Profile) -> Result:
    """Each time step that the data skip is an empty slice, which need not be filled."""
    if (spacing := block.spacing) is None or solver.needs_cross:
        return _solve_angles(solve, solver, block.observed, block.domain, profile)
    domain = spacing.apply(np.ones(block.shape, bool) if block.domain is None else block.domain, False)
    result = _solve_angles(solve, solver, spacing.apply(block.observed, np.nan), domain, profile)
    return joined([result], lambda arrays: spacing.undo(arrays[0]))


def _solve_angles(
    solve: Solve, solver: Solver, observed: np.ndarray, domain: np.ndarray | None, profile: Profile
) -> Result:
    """Angles are solved as their cosines and their sines, which do not jump."""
    quantities = profile.quantities
    if not any(quantities.turns):
        return _solve_wrapped(solve, solver, observed, domain, profile)
    turns = quantities.spread_over(quantities.turns, observed.shape).astype(observed.dtype)
    is_angle, radian = turns > 0, np.where(turns > 0, turns, 1) / (2 * np.pi)
    cosines, sines = (
        _solve_wrapped(solve, solver, np.where(is_angle, part(observed / radian), observed), domain, profile)
        for part in (np.cos, np.sin)
    )
    origins = quantities.spread_over(quantities.origins, observed.shape).astype(observed.dtype)
    angles = (np.arctan2(sines.low_rank, cosines.low_rank) * radian - origins) % (2 * np.pi * radian) + origins
    return replace(
        cosines,
        low_rank=np.where(is_angle, angles, cosines.low_rank),
        sparse=cosines.sparse * ~is_angle,
        doubts=None if cosines.doubts is None else cosines.doubts * ~is_angle,
        factors=None,
        runtime_s=cosines.runtime_s + sines.runtime_s,
    )


def _solve_wrapped(
    solve: Solve, solver: Solver, observed: np.ndarray, domain: np.ndarray | None, profile: Profile
) -> Result:
    """A periodic axis goes on beyond both ends."""
    margins = [int(_OVERLAP * n) * (axis in profile.geometry.periodic) for axis, n in enumerate(observed.shape)]
    if not any(margins):
        return _solve_folded(solve, solver, observed, domain, profile)
    widths, own = np.transpose([margins] * 2), tuple(map(slice, margins, np.add(margins, observed.shape)))
    domain = None if domain is None else np.pad(domain, widths, "wrap")
    result = _solve_folded(solve, solver, np.pad(observed, widths, "wrap"), domain, profile)
    return joined([result], lambda arrays: np.ascontiguousarray(arrays[0][own]))


def _solve_folded(
    solve: Solve, solver: Solver, observed: np.ndarray, domain: np.ndarray | None, profile: Profile
) -> Result:
    roles = profile.roles
    if profile.quantities.share_levels:  # Variables with one set of levels, such as ratings, have one unit.
        roles = tuple(Role.ITEM if role is Role.VARIABLE else role for role in roles)
    if (folding := Folding.of(observed, roles, profile.period)) is None:
        return solve(observed, solver, roles, domain)
    domain = folding.apply(np.ones(observed.shape, bool) if domain is None else domain, False)
    result = solve(folded := folding.apply(observed, np.nan), solver, folding.roles, domain)
    if solver.adapts:
        cycle = folding.axis, folding.axis + 1
        cycles, estimate = (
            np.moveaxis(each.reshape(folded.shape), cycle, (0, 1)) for each in (folded, result.low_rank)
        )
        fixed = fixed_in_the_cycle(cycles.reshape(*cycles.shape[:2], -1)).reshape(cycles.shape[1:])
        estimate = np.where(np.isnan(cycles) & ~np.isnan(fixed + estimate), fixed.astype(estimate.dtype), estimate)
        result = replace(result, low_rank=np.moveaxis(estimate, (0, 1), cycle).reshape(result.low_rank.shape))
    return joined([result], lambda arrays: folding.undo(arrays[0]))
