"""How good the fills are: hide observations that resemble the gaps, fill them again, and compare."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from trpca_cli.algebra.flanks import shortest
from trpca_cli.algebra.neighbourhoods import gap_depth
from trpca_cli.restoration.block import Block
from trpca_cli.restoration.correction import SOLVER, plain_fills
from trpca_cli.restoration.fitted import FittedModel
from trpca_cli.restoration.matching import FEW_GAPS, matched_folds
from trpca_cli.restoration.monotone import in_order
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.surroundings import Surroundings
from trpca_cli.restoration.tables.sampling import shortest_sample
from trpca_cli.restoration.tables.table import LARGE_TABLE
from trpca_cli.restoration.validation import (
    LEAST_HELD,
    Fold,
    Splitter,
    cycle_stride,
    gaps_by_stratum,
    longest_run,
    slabs_over,
)
from trpca_cli.restoration.variables import index_along, other_axes, variable_axes
from trpca_cli.roles import Role, axes_with
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.holdout import held_out_entries

#: The most values that are hidden.
_ENOUGH = 200_000
#: Fewer entries than this are fitted again whole, in a few seconds.
_LARGE = 2_000_000
#: So many slabs make up a quarter of an axis, or up to half of it if they would be thinner than this.
_SLABS, _THINNEST = 6, 24
#: Times the median roughness.
_UNEVEN = 4
#: Further folds make up for few gaps, while they cover no more than so many entries.
_MOST_FOLDS, _AFFORDABLE = 4, 2_500_000
#: Tables up to this size are quickly fitted again, and each variable's error needs all the folds.
_SMALL_TABLE = 30_000
#: The standard errors, and the usual deviations, from which fills lie higher or lower than chance has it.
_SURE, _NOTABLE = 4, 0.5

#: Fills the gaps of a block, with NaN where it cannot.
Fill = Callable[[Block], np.ndarray]


@dataclass(frozen=True)
class HeldOut:
    """The arrays have a row for each hidden value. Values and errors are in its variable's usual deviations."""

    #: The solver, then the plain fills; and their errors, NaN where a plain fill cannot tell.
    models: list[str]
    errors: np.ndarray
    values: np.ndarray
    variables: np.ndarray
    quantities: np.ndarray
    #: As in `Fold`.
    weights: np.ndarray
    runs: np.ndarray
    #: Its share of `Fold.separate_gaps`.
    shares: np.ndarray
    #: As in `Surroundings`.
    depths: np.ndarray
    terms: np.ndarray
    indices: np.ndarray
    #: By how many standard deviations the real fills lie above those of the hidden values; 0 if that may be chance.
    tilts: np.ndarray

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        arrays = (np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)[1:])
        return cls(parts[0].models, *arrays)

    def among(self, chosen: np.ndarray) -> "HeldOut":
        return HeldOut(self.models, *(getattr(self, each.name)[chosen] for each in fields(self)[1:]))

    def thinned(self, most: int) -> "HeldOut":
        step = -(-len(self.values) // most)
        thinner = {each.name: getattr(self, each.name)[::step] for each in fields(self)[1:]}
        counts = {"runs": np.maximum(thinner["runs"] / step, 1), "shares": np.minimum(thinner["shares"] * step, 1)}
        return HeldOut(self.models, **thinner | counts)

    @property
    def separate_gaps(self) -> float:
        return float(self.shares.sum())

    @property
    def run(self) -> float:
        return float(1 / np.mean(1 / self.runs))


def hold_out(
    block: Block,
    gaps: np.ndarray,
    first: np.ndarray,
    profile: Profile,
    solver: Solver,
    fill: Fill,
    rng: np.random.Generator,
    model: FittedModel | None,
) -> HeldOut | None:
    """`first` is the estimate whose `gaps` are imitated. None if nothing can be hidden and filled.

    Long tables, and large grids whose fills are local, are sampled in slabs. Small data with a few wide gaps get
    several folds.
    """
    regions, parts = [(slice(None),) * gaps.ndim], list[HeldOut]()
    if model and (model.is_table or model.is_local):
        regions = _slabs(block, gaps, profile, model.is_table)
    is_sampled = model is not None and model.is_table and gaps[regions[0]].size < gaps.size
    shares = gaps_by_stratum(profile.geometry, ~np.isnan(block.observed), gaps)[2] if is_sampled else None
    count = int(np.clip(_AFFORDABLE // gaps.size, 1, _MOST_FOLDS)) if solver.adapts else 1
    draws = [_folds(block.part(at), gaps[at], profile, solver, rng, shares, count) for at in regions]
    for folds in zip(*draws, strict=False):
        for at, fold in zip(regions, folds, strict=True):
            parts += filter(None, [_refilled(block.part(at), fold, gaps[at], first[at], profile, solver, fill)])
        if parts and _is_enough(HeldOut.joined(parts), gaps.size, profile):
            break
    return HeldOut.joined(parts) if parts else None


def _is_enough(held: HeldOut, size: int, profile: Profile) -> bool:
    is_small_table = size <= _SMALL_TABLE and Role.SPACE not in profile.roles
    # A few stars or edges may hold most of the squared error, and then it rests on those (Kish's effective number).
    squares = np.square(held.errors[:, 0] * held.weights**0.5)
    is_steady = squares.sum() ** 2 >= FEW_GAPS * held.run * np.square(squares).sum()
    return held.separate_gaps >= FEW_GAPS and is_steady and not is_small_table


def _folds(
    block: Block,
    gaps: np.ndarray,
    profile: Profile,
    solver: Solver,
    rng: np.random.Generator,
    shares: np.ndarray | None,
    count: int,
) -> Iterator[Fold]:
    """If the block is a sample, `shares` are those of the whole's gaps in each stratum."""
    seen, fixed = ~np.isnan(block.observed), [] if solver.needs_cross else variable_axes(profile.roles)
    strides = dict.fromkeys(fixed, 0)
    if profile.period and not block.spacing:
        axis = axes_with(profile.roles, Role.TIME)[0]
        strides[axis] = cycle_stride(gaps, axis, profile.period)
    splitter = Splitter(profile.geometry, strides, enough=_ENOUGH, least=LEAST_HELD * bool(fixed))
    if solver.needs_cross:
        folds = iter([splitter.fold(_like_a_cross(seen, gaps, solver, rng), seen)])
    else:
        folds = matched_folds(splitter, block.observed, gaps, rng, count, profile.units_over(seen.shape))
    return folds if shares is None else (splitter.fold(fold.held, seen, shares) for fold in folds)


def _refilled(
    block: Block, fold: Fold, gaps: np.ndarray, first: np.ndarray, profile: Profile, solver: Solver, fill: Fill
) -> HeldOut | None:
    observed, shape = block.observed, block.shape
    if not 0 < len(fold.entries) < np.count_nonzero(observed == observed):
        return None
    training = np.where(fold.held, observed.dtype.type(np.nan), observed)
    estimate = np.where(np.isnan(training), fill(replace(block, observed=training)), training)
    is_known = np.isfinite(estimate.ravel()[fold.entries])
    if not len(entries := fold.entries[is_known]):
        return None
    around = Surroundings.of(estimate, ~np.isnan(training), entries, profile, block.coordinates)
    fills = {SOLVER: estimate.ravel()[entries]} | plain_fills(training, around)
    if solver.adapts:
        fills[SOLVER] = in_order(fills[SOLVER], entries, training, profile)
    truth, variables = observed.ravel()[entries].astype(float), profile.variables_at(entries, shape)
    if any(profile.quantities.is_discrete):
        fills = {
            name: np.where(own == own, profile.quantities.possible(own, entries, training), np.nan)
            for name, own in fills.items()
        }
    errors, turns = np.transpose(list(fills.values())) - truth[:, None], profile.quantities.turns_at(entries, shape)
    units, ones = np.take(profile.units, variables), np.ones(len(entries), np.float32)
    separate = fold.separate_gaps
    return HeldOut(
        list(fills),
        (errors if turns is None else shortest(errors, turns[:, None])) / units[:, None],
        truth / units,
        variables,
        index_along(entries, shape, profile.quantities.axes),
        fold.weights[is_known],
        fold.run * ones,
        separate / len(entries) * ones,
        around.depths,
        np.column_stack(list(around.terms())),
        around.indices,
        _tilt(first, gaps, fills[SOLVER], variables, profile, separate) * ones,
    )


def _like_a_cross(seen: np.ndarray, gaps: np.ndarray, solver: Solver, rng: np.random.Generator) -> np.ndarray:
    """What remains must be a cross, in the shape that the solver sees."""
    n1, n2, n3 = *seen.shape[:2], math.prod(seen.shape[2:])
    shape = (n1 * n2, n3, 1) if solver.unfolds and n3 > 1 else (n1, n2, n3)
    return (
        held_out_entries(shape, seen.reshape(shape), rng, domain=(seen | gaps).reshape(shape)).reshape(seen.shape)
        & seen
    )


def _tilt(
    first: np.ndarray, gaps: np.ndarray, fills: np.ndarray, variables: np.ndarray, profile: Profile, separate: float
) -> float:
    real = np.flatnonzero(gaps)
    real = real[:: len(real) // _ENOUGH + 1]
    own, count = profile.variables_at(real, gaps.shape), len(profile.units)
    hidden, filled = fills / np.take(profile.units, variables), first.ravel()[real] / np.take(profile.units, own)
    sizes = np.bincount(variables, minlength=count)
    centres = np.bincount(variables, hidden, count) / np.maximum(sizes, 1)
    leads, variance = (filled - centres[own]) * (sizes[own] > 0), np.mean((hidden - centres[variables]) ** 2)
    # A few hidden gaps in a calm place understate how much levels vary.
    lead, chance = leads.mean(), _SURE * math.sqrt(max(variance, leads.var()) * (1 + len(fills) / len(real)) / separate)
    is_sure = variance > 0 and abs(lead) > max(chance, _NOTABLE) and not any(profile.quantities.turns)
    return float(lead / math.sqrt(variance)) if is_sure else 0.0


def _slabs(block: Block, gaps: np.ndarray, profile: Profile, is_table: bool) -> list[tuple[slice, ...]]:
    """Parts that are spread over the gaps along the longest axis of space or time, if they can stand for the whole.

    They cannot if some part is far rougher than the rest, since the models were learned on that part too.
    """
    shape, whole = block.shape, (slice(None),) * gaps.ndim
    axes = [axis for axis in axes_with(profile.roles, Role.SPACE, Role.TIME) if axis not in profile.geometry.periodic]
    if gaps.size < (LARGE_TABLE if is_table else _LARGE) or not axes or (profile.period and not is_table):
        return [whole]
    axis = max(axes, key=shape.__getitem__)
    thickness, others = shape[axis] // (4 * _SLABS), other_axes([axis], gaps.ndim)
    if is_table:
        longest, middle = longest_run(gaps, axis)
        thickness = max(thickness, shortest_sample(longest, profile.period or 1))
        count = int(np.clip(LARGE_TABLE * shape[axis] // (gaps.size * thickness), 1, _SLABS))
    else:
        thickness, count, middle = max(thickness, _THINNEST), _SLABS, None
        if 2 * gap_depth(~gaps.reshape(*shape[:2], -1)) > thickness:
            return [whole]
    if 2 * count * thickness > shape[axis]:
        return [whole]
    some = block.observed[tuple(slice(None, None, 1 + (each != axis) * (n // 32)) for each, n in enumerate(shape))]
    steps = np.abs(np.diff(some, axis=axis, append=some.take([-1], axis))) / profile.units_over(shape).max()
    roughness = np.nansum(steps, axis=others) / np.maximum(np.count_nonzero(steps == steps, axis=others), 1)
    roughness = uniform_filter1d(roughness, thickness)
    if roughness.max() > _UNEVEN * np.median(roughness):
        return [whole]
    return [(*whole[:axis], slab, *whole[axis + 1 :]) for slab in slabs_over(gaps, axis, thickness, count, middle)]
