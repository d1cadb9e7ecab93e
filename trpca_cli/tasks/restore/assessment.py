"""How good the fills are: hide observations that resemble the gaps, fill them again, and compare."""

import math
from dataclasses import dataclass

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.restoration.auto import Automatic
from trpca_cli.restoration.interpolation import baseline_fill
from trpca_cli.restoration.intervals import Filled, Intervals, Misses
from trpca_cli.restoration.precedent import Precedent
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.directions import Directions
from trpca_cli.tasks.restore.held_out_errors import HeldOutErrors
from trpca_cli.tasks.restore.slabs import fill_slabs, sample_slabs
from trpca_cli.tasks.restore.variables import count_by_variable, usual_deviations, variable_axes, variable_names
from trpca_cli.tasks.workbench import Workbench

#: The share of the observations that is hidden where gaps are few, and the most entries that this needs.
_HELD_SHARE, _ENOUGH = 0.08, 200_000
#: Of each variable with gaps: the fewest observations that give an error, and the largest share that is hidden.
_LEAST_HELD, _MOST_HELD = 12, 0.35
#: A slice with no more entries than this is only a row.
_FEW_ENTRIES = 64


@dataclass(frozen=True)
class _Rehearsal:
    training: np.ndarray
    estimate: np.ndarray
    #: Flat indices of the hidden observations that the estimate covers.
    held: np.ndarray


@dataclass(frozen=True)
class Evidence:
    """What a rehearsal showed."""

    misses: Misses
    #: None if nothing is missing, so that the obvious fill stood in for the solver.
    errors: HeldOutErrors | None


def assess(bench: Workbench, outcome: Outcome, flags: np.ndarray) -> np.ndarray:
    """Add the held-out errors to the outcome, and return the half-widths: 0 for what was kept, NaN if unknown."""
    evidence = gather_evidence(bench, outcome, flags)
    if evidence and evidence.errors:
        evidence.errors.report(outcome, variable_names(bench), count_by_variable(flags == Flag.FILLED, bench.job.roles))
    return half_widths(bench, outcome, flags, Intervals.calibrated(evidence.misses) if evidence else None)


def gather_evidence(bench: Workbench, outcome: Outcome, flags: np.ndarray, most: int = _ENOUGH) -> Evidence | None:
    """With `most` misses at most. None if nothing was changed, or nothing can be held out."""
    by_solver = bool((flags == Flag.FILLED).any())
    if not (by_solver or (flags == Flag.REPLACED).any()):
        return None
    roles, observed = bench.job.roles, _undoubted(bench, flags)
    if (rehearsal := _rehearse(bench, outcome, observed, flags, by_solver)) is None:
        return None
    held, training = rehearsal.held, rehearsal.training
    directions = Directions.among(bench.observed, roles, variable_names(bench))
    estimate = directions.beside(rehearsal.estimate, observed) if directions else rehearsal.estimate
    truth, fills = observed.ravel()[held], estimate.ravel()[held]
    trial = Filled(rehearsal.estimate, ~np.isnan(training), roles, usual_deviations(observed, roles))
    errors = HeldOutErrors.of(training, held, truth, fills, roles) if by_solver else None
    kept = np.sort(bench.stream("holdout").choice(len(held), min(len(held), most), replace=False))
    return Evidence(Misses.of(trial, held[kept], (fills - truth)[kept]), errors)


def half_widths(bench: Workbench, outcome: Outcome, flags: np.ndarray, intervals: Intervals | None) -> np.ndarray:
    """In the input's layout."""
    changed = (flags == Flag.FILLED) | (flags == Flag.REPLACED)
    widths = np.zeros(flags.shape, outcome.recovered.dtype)
    if intervals is None:
        widths[changed] = math.nan
    elif changed.any():
        roles, observed = bench.job.roles, _undoubted(bench, flags)
        final = np.where(np.isnan(observed), outcome.fit.result.low_rank, observed)
        filled = Filled(final, ~np.isnan(observed) & ~changed, roles, usual_deviations(observed, roles))
        del observed
        entries = np.flatnonzero(changed)
        beyond = filled.depths(entries) / intervals.reach
        widths[changed] = intervals.half_widths(filled, entries, beyond)
        if far := np.count_nonzero(beyond > 2):
            outcome.notes.append(
                f"{far:,} fills lie over twice as far from an observation as any value that was hidden. Their error "
                "may be much larger than the typical one, and their intervals were widened."
            )
    return bench.layout.to_input(widths)


def _undoubted(bench: Workbench, flags: np.ndarray) -> np.ndarray:
    observed, doubted = bench.observed, (flags == Flag.REPLACED) | (flags == Flag.SUSPECT)
    # A model that calls most entries outliers has not found damage, only its own misfit.
    if np.count_nonzero(doubted) < observed.size / 2 and not bench.solver.needs_cross and doubted.any():
        return np.where(doubted, observed.dtype.type(np.nan), observed)
    return observed


def _rehearse(
    bench: Workbench, outcome: Outcome, observed: np.ndarray, flags: np.ndarray, by_solver: bool
) -> _Rehearsal | None:
    """Where nothing is missing, a second fit is not worth its time, and the obvious fill gives cautious intervals."""
    held = _like_the_gaps(bench, ~np.isnan(observed), flags == (Flag.FILLED if by_solver else Flag.REPLACED))
    training = np.where(held, observed.dtype.type(np.nan), observed)
    if not held.any() or np.isnan(training).all():
        outcome.notes.append("There are too few observations to say how good the fills are.")
        return None
    if not by_solver:
        estimate = baseline_fill(training, bench.job.roles)
    elif slabs := sample_slabs(bench, outcome, held, training):
        solver = _for_rehearsal(bench.solver, outcome)
        estimate, held = fill_slabs(bench, solver, slabs, training, held, outcome.fit.result.low_rank)
    else:
        try:
            trial = bench.solve(training, _for_rehearsal(bench.solver, outcome)).result
        except InputError as error:
            outcome.notes.append(f"The fills' error is unknown, since with entries held out {error}.")
            return None
        estimate = np.where(np.isnan(training), trial.low_rank, training)
        if trial.unrecovered is not None:
            held &= ~trial.unrecovered
    if not (held := held & np.isfinite(estimate)).any():
        outcome.notes.append("The fills' error is unknown: the solver can say nothing about gaps of this kind.")
        return None
    slices = (held.all(axis=tuple(other for other in range(held.ndim) if other != axis)) for axis in range(held.ndim))
    # A table's rows are slices too, but small and many.
    if by_solver and any(lost.any() and held.size > _FEW_ENTRIES * len(lost) for lost in slices):
        outcome.notes.append("That error rests on a few whole slices, so it is only a rough guide.")
    return _Rehearsal(training, estimate, np.flatnonzero(held))


def _for_rehearsal(solver: Solver, outcome: Outcome) -> Solver:
    """Hiding entries must not change a solver's mind about outliers. Those that `auto` found are hidden already.

    `auto` also keeps its models, since it is their error that is wanted.
    """
    if isinstance(solver, Automatic):
        precedent = outcome.fit.result.precedent
        solver = solver.following(precedent) if isinstance(precedent, Precedent) else solver
        return solver.model_copy(update={"outliers": False, "denoise": False})
    is_undecided = dict(solver).get("outliers") == "auto"
    return solver.model_copy(update={"outliers": outcome.fit.result.separated}) if is_undecided else solver


def _like_the_gaps(bench: Workbench, seen: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Observations in the gaps' own shapes, each within its own variable."""
    rng, shape, variables = bench.stream("holdout"), seen.shape, variable_axes(bench.job.roles)
    count, wanted = int(np.count_nonzero(gaps)), min(_HELD_SHARE * int(np.count_nonzero(seen)), _ENOUGH)
    if count > 2 * wanted or bench.solver.needs_cross:
        n1, n2, n3 = *shape[:2], math.prod(shape[2:])
        as_solved = (n1 * n2, n3, 1) if bench.solver.needs_cross and bench.solver.unfolds and n3 > 1 else (n1, n2, n3)
        domain, fixed = (seen | gaps).reshape(as_solved), variables if as_solved == shape else []
        held = held_out_entries(as_solved, seen.reshape(as_solved), rng, domain=domain, fixed=fixed).reshape(shape)
        held &= seen
        if bench.solver.needs_cross or not variables:
            return held
    else:
        held = _copies(seen, gaps, wanted, variables, rng)
    # A variable's one long gap may have been shifted onto itself, and another's few gaps thinned away.
    others = tuple({*range(len(shape))}.difference(variables))
    own_gaps, own_seen, own_held = (each.sum(axis=others, keepdims=True) for each in (gaps, seen, held))
    due = np.minimum(np.maximum(wanted * own_gaps / count, _LEAST_HELD), _MOST_HELD * own_seen) * (own_gaps > 0)
    if (is_short := own_held < due / 2).any():
        held |= _copies(seen, gaps & is_short, float(due[is_short].sum()), variables, rng)
    return _uncrowded(held, seen, variables, rng)


def _copies(
    seen: np.ndarray, gaps: np.ndarray, wanted: float, fixed: list[int], rng: np.random.Generator
) -> np.ndarray:
    """The gaps, copied to enough places that have the same index along the `fixed` axes."""
    held, places, shape = np.zeros_like(seen), np.nonzero(gaps), seen.shape
    copies = math.ceil(wanted / len(places[0]))
    for _ in range(8):  # A variable that is often missing, or a map that is mostly land, catches few copies.
        shifts = [0 if axis in fixed else rng.integers(length, size=(copies, 1)) for axis, length in enumerate(shape)]
        held[tuple((at + shift) % length for at, shift, length in zip(places, shifts, shape, strict=True))] = True
        held &= seen
        if np.count_nonzero(held) > wanted / 2:
            break
        fixed = fixed if held.any() else []
    return held


def _uncrowded(held: np.ndarray, seen: np.ndarray, variables: list[int], rng: np.random.Generator) -> np.ndarray:
    """A rehearsal must leave most of each variable. One stretch stays hidden, so that long gaps stay long."""
    by_variable, known = (np.moveaxis(each, variables, range(len(variables))) for each in (held, seen))
    for index in np.ndindex(by_variable.shape[: len(variables)]):
        own, most = by_variable[index], int(_MOST_HELD * np.count_nonzero(known[index]))
        if np.count_nonzero(own) > most:
            entries = np.flatnonzero(own)
            own.flat[np.roll(entries, rng.integers(len(entries)))[most:]] = False
    return held
