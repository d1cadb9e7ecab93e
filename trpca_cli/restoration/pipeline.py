"""A restore: describe → validate → fit → apply. The command, its tiles and Python all run these functions.

0. `Block.without_codes` hides the no-data codes of imagery, and `with_codes` accounts for them at the end.
1. `describe` measures the data once: which axes are ordered, their cycles, and each quantity's possible values.
   `delimit` leaves out the places where a fill would be invention, such as land or a channel that was never observed.
2. `validate` makes the estimate, and tests it. The solver gets the data as `transforms.py` arranges them. `auto`
   then runs `estimation.py`: it detects outliers, lets `Policy` say which of them are replaced, and stacks its models
   on held-out observations. For the test, observations that resemble the gaps are hidden from a second fit.
3. `fit` pools that evidence into a `Plan`: the models, the plain fills that beat them, and the intervals.
4. `apply` restores a block under a plan: only gaps and replaced values change, each to a value that is possible.

A whole run is one tile: `restore` validates on the block itself, and applies the plan to the estimate that it has.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.flags import Flag
from trpca_cli.restoration.assessment import Fill, HeldOut, hold_out
from trpca_cli.restoration.auto import Automatic, policy_of
from trpca_cli.restoration.block import Block, hidden
from trpca_cli.restoration.correction import choose_correction, corrected, plain_fills
from trpca_cli.restoration.detection.gross import beyond, find_fences, no_data_border
from trpca_cli.restoration.domain import find_outside, find_unobserved
from trpca_cli.restoration.fitted import FittedModel
from trpca_cli.restoration.held_out_errors import HeldOutErrors
from trpca_cli.restoration.interpolation import baseline_fill
from trpca_cli.restoration.intervals import Intervals
from trpca_cli.restoration.monotone import in_order
from trpca_cli.restoration.policy import Kind, Policy
from trpca_cli.restoration.profile import Period, Profile
from trpca_cli.restoration.stacking import Ensemble
from trpca_cli.restoration.surroundings import Surroundings
from trpca_cli.restoration.transforms import Solve, solve_transformed
from trpca_cli.restoration.validation import regular_decimation
from trpca_cli.roles import Roles, is_imagery
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.driver import Status
from trpca_cli.solvers.engine import Result
from trpca_cli.streams import stream


@dataclass(frozen=True)
class Method:
    """A solver, and how it is run."""

    solver: Solver
    solve: Solve
    seed: int
    trial: int

    @classmethod
    def of(cls, solver: Solver, solve: Solve, seed: int, trial: int = 0) -> "Method":
        return cls(solver, solve, seed, trial).following(None, {})

    def following(self, model: FittedModel | None, keys: dict[str, Any]) -> "Method":
        solver = self.solver.model_copy(update=keys)
        return replace(self, solver=solver.for_restoring(model) if isinstance(solver, Automatic) else solver)

    def estimate(self, block: Block, profile: Profile) -> Result:
        return solve_transformed(self.solve, self.solver, block, profile)


@dataclass(frozen=True)
class Evidence:
    """What restoring one block showed."""

    parameters: dict[str, Any]
    model: FittedModel | None
    held_out: HeldOut | None
    #: Whether the solver itself predicted the hidden values. Without gaps, plain interpolation stands in for it.
    by_solver: bool
    #: Whether the hidden values can rank models. Among regular gaps they lie in wider ones than the real.
    can_rank: bool
    changed: int
    notes: list[str]


@dataclass(frozen=True)
class Plan:
    """Plain values, with no block of data among them."""

    profile: Profile
    #: The solver's keys as the evidence settled them, and all that it used where it changed most.
    keys: dict[str, Any]
    parameters: dict[str, Any]
    model: FittedModel | None
    correction: Ensemble | None
    intervals: Intervals | None
    errors: HeldOutErrors | None
    notes: list[str]


@dataclass(frozen=True)
class Restoration:
    #: The input, with other values only where `flags` say so, or everywhere if it was denoised.
    values: np.ndarray
    flags: np.ndarray
    #: Of the 90% intervals: 0 for what was kept, and NaN if unknown.
    half_widths: np.ndarray
    #: `values`, with the expected value in place of each suspect.
    expected: np.ndarray
    result: Result
    #: The fills that lie over twice as deep as any hidden value, and the plain fills' shares in all.
    far: int
    plain_shares: dict[str, float]


@dataclass(frozen=True)
class WholeRun:
    restoration: Restoration
    plan: Plan
    #: As given or found, and the reasons for what was found.
    domain: np.ndarray | None
    reasons: list[str]


def restore(block: Block, roles: Roles, method: Method, period: Period = "auto", is_survey: bool = False) -> WholeRun:
    """`is_survey` says that time runs down each trace, so that the data are one look at a place and not a series."""
    block, profile, reasons = _prepared(block, roles, method, period, is_survey)
    result, evidence = validate(block, profile, method)
    plan = fit([evidence], profile, method)
    return WholeRun(apply(plan, block, method, result), plan, block.domain, reasons)


def predict(block: Block, roles: Roles, method: Method, period: Period, is_survey: bool) -> np.ndarray:
    """The fills of `restore`, and the model's estimate of every other entry."""
    if method.solver.adapts:
        done = restore(block, roles, method, period, is_survey).restoration
        return np.where(done.flags == Flag.FILLED, done.values, done.result.low_rank)
    # The fills of any other solver are delivered as they are, so its second fit would change nothing.
    block, profile, _ = _prepared(block, roles, method, period, is_survey)
    return method.estimate(block, profile).low_rank


def _prepared(
    block: Block, roles: Roles, method: Method, period: Period, is_survey: bool
) -> tuple[Block, Profile, list[str]]:
    if method.solver.adapts and is_imagery(roles):
        block = block.without_codes(beyond(block.observed, find_fences(block.observed).codes))
    profile = describe(block, roles, method, period)
    block, reasons = delimit(block, profile, method, is_survey)
    return block, profile, reasons


def describe(block: Block, roles: Roles, method: Method, period: Period, overview: np.ndarray | None = None) -> Profile:
    return Profile.of(block, roles, period, method.solver.adapts, overview)


def delimit(block: Block, profile: Profile, method: Method, is_survey: bool) -> tuple[Block, list[str]]:
    """A domain that the user gave stands."""
    if block.domain is not None or method.solver.needs_cross:
        return block, []
    regions = find_outside(block, profile, is_survey) | (
        find_unobserved(block, profile) if method.solver.adapts else {}
    )
    reasons = [reason.format(share=np.broadcast_to(flags, block.shape).mean()) for reason, flags in regions.items()]
    for outside in regions.values():
        block = block.within(~outside)
    if block.codes is not None and not policy_of(method.solver, profile.roles).replaces(Kind.NO_DATA_BORDER):
        block = block.within(~no_data_border(block.codes, np.isnan(block.observed), profile.roles))
    return block, reasons


def validate(block: Block, profile: Profile, method: Method) -> tuple[Result, Evidence]:
    result = method.estimate(block, profile)
    flags = _flags(block, result)
    model = result.fitted if isinstance(result.fitted, FittedModel) else None
    by_solver = bool((flags == Flag.FILLED).any())
    gaps, held_out, notes = flags == (Flag.FILLED if by_solver else Flag.REPLACED), None, []
    if gaps.any() and result.status is not Status.DIVERGED:
        fill = _second_fit(method, model, result, profile) if by_solver else _plain_fit(profile)
        inliers, rng = (
            replace(block, observed=_inliers(block, flags, method)),
            stream(method.seed, method.trial, "holdout"),
        )
        try:
            held_out = hold_out(inliers, gaps, result.low_rank, profile, method.solver, fill, rng, model)
            notes = [] if held_out else ["The fills' error is unknown: no values like them could be hidden and filled."]
        except InputError as error:
            notes = [f"The fills' error is unknown, since with entries held out {error}."]
    can_rank = by_solver and not regular_decimation(~np.isnan(block.observed))
    changed = int(np.count_nonzero(_are_changed(flags)))
    return result, Evidence(result.solver_parameters, model, held_out, by_solver, can_rank, changed, notes)


def fit(evidence: list[Evidence], profile: Profile, method: Method) -> Plan:
    evidence = sorted(evidence, key=lambda one: (one.parameters.get("outliers") is not True, -one.changed))
    models = [one.model for one in evidence if one.model]
    model = FittedModel.pooled(models) if models else None
    if model and model.are_classes:
        is_discrete = [True] * len(profile.quantities.turns)
        profile = replace(profile, quantities=replace(profile.quantities, is_discrete=is_discrete, share_levels=True))
    keys = method.solver.settled_keys([one.parameters for one in evidence])
    plan = Plan(profile, keys, evidence[0].parameters, model, None, None, None, evidence[0].notes)
    by_solver = any(one.by_solver and one.held_out for one in evidence)
    if not (parts := [one.held_out for one in evidence if one.held_out and one.by_solver == by_solver]):
        return plan
    held = HeldOut.joined(parts)
    correction, errors = None, held.errors[:, 0]
    can_rank = all(one.can_rank for one in evidence if one.by_solver) and by_solver
    if can_rank and method.solver.adapts and not policy_of(method.solver, profile.roles).denoising:
        correction, errors = choose_correction(
            held.models, held.errors, held.weights, held.depths, held.quantities, held.run, profile
        )
    intervals = Intervals.calibrated(errors, held, profile)
    stated = HeldOutErrors.of(held, errors, intervals.of_hidden(held, profile), profile) if by_solver else None
    return replace(plan, correction=correction, intervals=intervals, errors=stated)


def apply(plan: Plan, block: Block, method: Method, result: Result | None = None) -> Restoration:
    """`result` is the solver's estimate of this block, if that is at hand."""
    profile = plan.profile
    result = result or method.following(plan.model, plan.keys).estimate(block, profile)
    flags = _flags(block, result)
    changed, inliers = _are_changed(flags), _inliers(block, flags, method)
    values = block.values.astype(np.result_type(block.observed, result.low_rank), order="C")
    taken = changed | ((flags != Flag.EMPTY) & ~np.isnan(block.observed)) if result.denoised else changed
    np.copyto(values, result.low_rank, where=taken)
    half_widths, far = np.zeros(block.shape, values.dtype), 0
    shares: dict[str, float] = {}
    if changed.any() and result.status is not Status.DIVERGED:
        entries, given = np.flatnonzero(changed), ~np.isnan(inliers) & ~changed
        around = Surroundings.of(np.where(given, inliers, result.low_rank), given, entries, profile, block.coordinates)
        if method.solver.adapts and not result.denoised:
            shares = _make_possible(values, inliers, around, plan)
        widths = plan.intervals.half_widths(around) if plan.intervals else np.full(len(entries), np.nan)
        is_fill, seen = flags.ravel()[entries] == Flag.FILLED, ~np.isnan(inliers)
        depths = around.depths[is_fill]
        if plan.intervals and is_fill.any() and (seen & changed).any():
            # Values that were replaced only for their misfit informed the fills, as they did the hidden values.
            near = Surroundings.of(
                np.where(seen, inliers, result.low_rank), seen, entries[is_fill], profile, block.coordinates
            )
            widths[is_fill], depths = plan.intervals.half_widths(near), near.depths
        half_widths.ravel()[entries] = widths
        far = int(np.count_nonzero(depths > 2 * plan.intervals.reach)) if plan.intervals else 0
    values[flags == Flag.EMPTY] = np.nan
    expected = (
        values if result.doubts is None else np.where(flags == Flag.SUSPECT, block.observed - result.doubts, values)
    )
    restoration = Restoration(values, flags, half_widths, expected, result, far, shares)
    return (
        restoration if block.codes is None else with_codes(restoration, block, policy_of(method.solver, profile.roles))
    )


def _make_possible(values: np.ndarray, inliers: np.ndarray, around: Surroundings, plan: Plan) -> dict[str, float]:
    """In place: correct the fills, and move them to values that their quantities can take."""
    profile, fills, shares = plan.profile, values.ravel()[around.entries], dict[str, float]()
    if plan.correction:
        plain = plain_fills(inliers, around)
        fills, shares = corrected(fills, plain, around, plan.correction, profile)
    fills = profile.quantities.possible(fills, around.entries, inliers)
    values.ravel()[around.entries] = in_order(fills, around.entries, inliers, profile)
    return shares


def _flags(block: Block, result: Result) -> np.ndarray:
    gaps = np.isnan(block.observed)
    flags = np.multiply(gaps, np.uint8(Flag.FILLED), order="C")
    if result.doubts is not None:
        flags[(result.doubts != 0) & ~gaps] = Flag.SUSPECT
    if result.separated:
        flags[(result.sparse != 0) & (result.low_rank != block.observed) & ~gaps] = Flag.REPLACED
    if result.unrecovered is not None:
        flags[result.unrecovered] = gaps[result.unrecovered] * Flag.EMPTY
    if block.domain is not None:
        outside = ~block.domain
        flags[outside] = np.where(np.isnan(block.values[outside]), Flag.EMPTY, Flag.TRUSTED)
    return flags


def _are_changed(flags: np.ndarray) -> np.ndarray:
    return (flags == Flag.FILLED) | (flags == Flag.REPLACED)


def _inliers(block: Block, flags: np.ndarray, method: Method) -> np.ndarray:
    """The observations, without those that were flagged."""
    flagged = (flags == Flag.REPLACED) | (flags == Flag.SUSPECT)
    # A model that calls most observations outliers has not found damage, only its own misfit.
    observations = np.count_nonzero(~np.isnan(block.observed))
    is_damage = np.count_nonzero(flagged) < observations / 2 and not method.solver.needs_cross
    return hidden(block.observed, flagged if is_damage else None, None)


def _second_fit(method: Method, model: FittedModel | None, first: Result, profile: Profile) -> Fill:
    """Hiding entries must not change a solver's mind about outliers, nor `auto`'s about its models."""
    if method.solver.adapts:
        keys = {"outliers": False, "denoise": False}
    else:
        keys = {"outliers": first.separated} if dict(method.solver).get("outliers") == "auto" else {}

    def fill(training: Block) -> np.ndarray:
        result = method.following(model, keys).estimate(training, profile)
        return hidden(result.low_rank, result.unrecovered, None)

    return fill


def _plain_fit(profile: Profile) -> Fill:
    """Where nothing is missing, a second fit is not worth its time. Plain interpolation gives cautious intervals."""
    return lambda training: baseline_fill(training.observed, profile.roles)


def with_codes(restoration: Restoration, block: Block, policy: Policy) -> Restoration:
    """The solver took the no-data codes for gaps. Those outside the domain, in a border, are kept."""
    assert block.codes is not None
    flags, values, result = restoration.flags, restoration.values, restoration.result
    filled, expected = block.codes & (flags == Flag.FILLED), restoration.expected.copy()
    replaced = filled & policy.replaces(Kind.NO_DATA)
    kept = block.codes & ~replaced
    flags[replaced], flags[kept], expected[kept & ~filled] = Flag.REPLACED, Flag.SUSPECT, np.nan
    values[kept], restoration.half_widths[kept] = block.values[kept], 0
    counts = {Kind.NO_DATA_BORDER: np.count_nonzero(kept & ~filled), Kind.NO_DATA: np.count_nonzero(filled)}
    notes = [kind.note(int(n), int(n), kind is Kind.NO_DATA and replaced.any()) for kind, n in counts.items() if n]
    if replaced.any():
        sparse, parameters = np.where(replaced, block.values - values, result.sparse), {"outliers": True}
        result = replace(result, sparse=sparse, separated=True, solver_parameters=result.solver_parameters | parameters)
    return replace(restoration, expected=expected, result=replace(result, notes=notes + result.notes))
