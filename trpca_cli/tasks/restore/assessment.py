"""How good the fills are: hide observations that resemble the gaps, fill them again, and compare."""

import math
from dataclasses import dataclass

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.scoring.recovery import rse
from trpca_cli.solvers.auto.auto import Automatic
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.solvers.obvious import obvious_fill, variable_medians
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.intervals import Filled, Intervals
from trpca_cli.tasks.restore.sheets import VariableError, list_errors
from trpca_cli.tasks.restore.variables import usual_deviations, variable_axes, variable_names
from trpca_cli.tasks.workbench import Workbench

#: The share of the observations that is hidden where gaps are few, and the most entries that this needs.
_HELD_SHARE, _ENOUGH = 0.08, 200_000
#: Fills whose error is over this share of the median's, as a guess for every gap, tell nothing more than that.
_NO_BETTER = 0.95
_MOST_NAMED = 12


@dataclass(frozen=True)
class _Rehearsal:
    training: np.ndarray
    estimate: np.ndarray
    #: Flat indices of the hidden observations that the estimate covers.
    held: np.ndarray


def assess(bench: Workbench, outcome: Outcome, flags: np.ndarray) -> np.ndarray:
    """Add the held-out errors to the outcome, and return the half-widths: 0 for what was kept, NaN if unknown."""
    changed = (flags == Flag.FILLED) | (flags == Flag.REPLACED)
    widths = np.zeros(flags.shape, outcome.recovered.dtype)
    if changed.any():
        widths[changed] = _half_widths(bench, outcome, flags, np.flatnonzero(changed))
    return bench.layout.to_input(widths)


def _half_widths(bench: Workbench, outcome: Outcome, flags: np.ndarray, changed: np.ndarray) -> np.ndarray | float:
    roles, observed = bench.job.roles, bench.observed
    # A model that calls most entries outliers has not found damage, only its own misfit.
    doubted = (flags == Flag.REPLACED) | (flags == Flag.SUSPECT)
    if np.count_nonzero(doubted) < observed.size / 2 and not bench.solver.needs_cross and doubted.any():
        observed = np.where(doubted, observed.dtype.type(np.nan), observed)
    is_complete = not (flags == Flag.FILLED).any()
    rehearsal = _rehearse(bench, outcome, observed, flags, by_solver=not is_complete)
    if rehearsal is None:
        return math.nan
    units = usual_deviations(observed, roles)
    if not is_complete:
        _report_errors(bench, outcome, observed, rehearsal, flags)
    errors = rehearsal.estimate.ravel()[rehearsal.held] - observed.ravel()[rehearsal.held]
    trial = Filled(rehearsal.estimate, ~np.isnan(rehearsal.training), roles, units)
    final = np.where(np.isnan(observed), outcome.fit.result.low_rank, observed)
    given = ~np.isnan(observed)
    given.ravel()[changed] = False
    return Intervals.calibrated(trial, rehearsal.held, errors).half_widths(Filled(final, given, roles, units), changed)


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
        estimate = obvious_fill(training, bench.job.roles)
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
    if by_solver and any(lost.any() for lost in slices):
        outcome.notes.append("That error rests on a few whole slices, so it is only a rough guide.")
    return _Rehearsal(training, estimate, np.flatnonzero(held))


def _for_rehearsal(solver: Solver, outcome: Outcome) -> Solver:
    """Hiding entries must not change a solver's mind about outliers. Those that `auto` found are hidden already."""
    if isinstance(solver, Automatic):
        return solver.model_copy(update={"outliers": False, "denoise": False})
    is_undecided = dict(solver).get("outliers") == "auto"
    return solver.model_copy(update={"outliers": outcome.fit.result.separated}) if is_undecided else solver


def _like_the_gaps(bench: Workbench, seen: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Observations in the gaps' own shapes. Few gaps are copied to many places, each within its own variable."""
    rng, shape = bench.stream("holdout"), seen.shape
    count, wanted = int(np.count_nonzero(gaps)), min(_HELD_SHARE * np.count_nonzero(seen), _ENOUGH)
    if count > 2 * wanted or bench.solver.needs_cross:
        n1, n2, n3 = *shape[:2], math.prod(shape[2:])
        as_solved = (n1 * n2, n3, 1) if bench.solver.needs_cross and bench.solver.unfolds and n3 > 1 else (n1, n2, n3)
        domain = (seen | gaps).reshape(as_solved)
        return held_out_entries(as_solved, seen.reshape(as_solved), rng, domain=domain).reshape(shape) & seen
    held, places, fixed = np.zeros(shape, bool), np.nonzero(gaps), variable_axes(bench.job.roles)
    copies = math.ceil(wanted / count)
    for _ in range(8):  # A variable that is often missing, or a map that is mostly land, catches few copies.
        shifts = [0 if axis in fixed else rng.integers(length, size=(copies, 1)) for axis, length in enumerate(shape)]
        held[tuple((at + shift) % length for at, shift, length in zip(places, shifts, shape, strict=True))] = True
        held &= seen
        if np.count_nonzero(held) > wanted / 2:
            break
        fixed = fixed if held.any() else []
    others = tuple(axis for axis in range(len(shape)) if axis not in variable_axes(bench.job.roles))
    # The rehearsal would say little if it took most of what a variable has.
    crowding = held.sum(axis=others, keepdims=True) / np.maximum(seen.sum(axis=others, keepdims=True), 1)
    runs = np.arange(held.size).reshape(shape) * 16 // held.size
    return (
        held & (rng.permutation(16)[runs] < 16 * 0.35 / np.maximum(crowding, 1e-9)) if crowding.max() > 0.35 else held
    )


def _report_errors(
    bench: Workbench, outcome: Outcome, observed: np.ndarray, rehearsal: _Rehearsal, flags: np.ndarray
) -> None:
    roles, held = bench.job.roles, rehearsal.held
    truth, fills = observed.ravel()[held].astype(np.float64), rehearsal.estimate.ravel()[held]
    medians = variable_medians(rehearsal.training, roles)
    variables = np.broadcast_to(np.arange(medians.size).reshape(medians.shape), observed.shape)
    variable = variables[np.unravel_index(held, observed.shape)]
    counts = np.bincount(variable, minlength=medians.size)
    with np.errstate(invalid="ignore", divide="ignore"):
        ours, obvious, guess = (
            np.sqrt(np.bincount(variable, (guesses - truth) ** 2, medians.size) / counts)
            for guesses in (fills, obvious_fill(rehearsal.training, roles).ravel()[held], medians.ravel()[variable])
        )
    filled = np.bincount(variables[flags == Flag.FILLED], minlength=medians.size)
    rows = [
        VariableError(name, int(filled[number]), int(counts[number]), ours[number], obvious[number], guess[number])
        for number, name in enumerate(variable_names(bench))
        if filled[number] and counts[number]
    ]
    outcome.score(holdout_rse=rse(fills.reshape(-1, 1, 1), truth.reshape(-1, 1, 1)))
    if medians.size == 1:
        outcome.score(holdout_rmse=ours[0], obvious_rmse=obvious[0])
    else:
        outcome.writers.append(list_errors(rows))
    if ratios := [row.rmse / row.obvious_rmse for row in rows if row.obvious_rmse > 0]:
        outcome.score(holdout_ratio=float(np.mean(ratios)))
    outcome.notes[1:1] = _in_words(rows, len(held))


def _in_words(rows: list[VariableError], held: int) -> list[str]:
    if not rows:
        return []
    shown = sorted(rows, key=lambda row: -row.gaps)[:_MOST_NAMED]
    figures = "; ".join(f"{row.variable} {row.rmse:.3g} (against {row.obvious_rmse:.3g})".strip() for row in shown)
    notes = [
        f"A fill's typical error, in the data's units, against that of straight lines or the median: {figures}"
        f"{'; errors.csv has the others' * (len(rows) > len(shown))}. That is the RMS error on {held:,} known values "
        "that were hidden from a second fit. uncertainty.npy has a 90% interval for each fill."
    ]
    if guessed := [row.variable for row in rows if row.rmse > _NO_BETTER * row.median_rmse > 0]:
        which = f" of {', '.join(guessed[:_MOST_NAMED])}{' and others' * (len(guessed) > _MOST_NAMED)}" * any(guessed)
        notes.append(f"The fills{which} are no better than a guess: the median in every gap would do as well.")
    return notes
