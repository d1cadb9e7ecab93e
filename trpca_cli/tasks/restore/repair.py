"""The steps of a restore that a whole array and a tile share."""

import itertools
import re
from dataclasses import replace

import numpy as np

from trpca_cli.data.files import File
from trpca_cli.data.folding import Folding
from trpca_cli.roles import Role, is_imagery
from trpca_cli.solvers.auto.auto import Automatic
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.directions import Directions
from trpca_cli.tasks.restore.domain import find_outside
from trpca_cli.tasks.restore.previews import series_of, spectra_of
from trpca_cli.tasks.restore.variables import variable_names
from trpca_cli.tasks.workbench import Workbench

_LATITUDE = re.compile(r"(.*[/_])?r?lat(itude)?(_.*)?", re.I)


def prepare(bench: Workbench) -> None:
    job, solver = bench.job, bench.solver
    # In a table or a bare array, a spike may be the very thing that was measured.
    if isinstance(solver, Automatic) and solver.outliers == "auto" and not is_imagery(job.header.roles):
        bench.solver = solver.model_copy(update={"outliers": "flag"})
    elif (
        isinstance(solver, Automatic)
        and isinstance(job.data, File)
        and any(map(_LATITUDE.fullmatch, job.data.source().dims))
    ):
        bench.solver = solver.for_a_map()
    if bench.dataset.domain is None and not solver.needs_cross:
        outside = find_outside(bench.dataset, job.header)
        if outside is not None:
            bench.domain = bench.layout.to_solver(np.broadcast_to(~outside, job.header.shape))
    if (spacing := bench.dataset.spacing) and not solver.needs_cross:
        bench.spacing = replace(spacing, axis=list(job.axes).index(spacing.axis))
    # The published models are defined on the axes as given, so only the user folds them.
    if isinstance(job.data, File) and (job.data.period != "auto" or isinstance(solver, Automatic)):
        spaced = bench.spacing.with_gaps(bench.observed) if bench.spacing else bench.observed
        bench.folding = Folding.of(spaced, bench.roles, job.data.period)
    if bench.folding:
        bench.notes.append(f"The series was folded into cycles of {bench.folding.period} steps (data.period).")
    if directions := Directions.among(bench.observed, job.roles, names := variable_names(bench)):
        bench.fit_scaling = lambda _: directions
        named = ", ".join(itertools.compress(names, directions.chosen.flat))
        bench.notes.append(f"These are taken for compass directions, in which 360 is 0: {named}.")


def flags_of(bench: Workbench, outcome: Outcome) -> np.ndarray:
    """In the solver's layout."""
    result, gaps = outcome.fit.result, np.isnan(bench.observed)
    flags = gaps.astype(np.uint8) * np.uint8(Flag.FILLED)
    if result.doubts is not None:
        flags[(result.doubts != 0) & ~gaps] = Flag.SUSPECT
    if result.separated:
        flags[(result.sparse != 0) & (result.low_rank != bench.observed) & ~gaps] = Flag.REPLACED
    if result.unrecovered is not None:
        flags[result.unrecovered] = gaps[result.unrecovered] * Flag.EMPTY
    if bench.domain is not None:
        had_values = ~np.isnan(bench.layout.to_solver(bench.dataset.values))
        flags[~bench.domain] = np.where(had_values[~bench.domain], Flag.TRUSTED, Flag.EMPTY)
    return flags


def expected_values(bench: Workbench, outcome: Outcome) -> np.ndarray:
    """The solver's own values, which for a suspect are not the one that it kept."""
    if (doubts := outcome.fit.result.doubts) is None:
        return outcome.recovered
    expected = outcome.observed - bench.layout.to_input(doubts)
    return np.where(outcome.flags == Flag.SUSPECT, expected, outcome.recovered)


def keep_what_was_sound(bench: Workbench, outcome: Outcome) -> None:
    """Replace `recovered` by the input, with the solver's values in the gaps and for the damage."""
    assert outcome.flags is not None
    restored = bench.dataset.values.astype(np.result_type(outcome.observed, outcome.recovered))
    changed = (outcome.flags == Flag.FILLED) | (outcome.flags == Flag.REPLACED)
    if outcome.fit.result.denoised:
        changed |= (outcome.flags == Flag.TRUSTED) & ~np.isnan(outcome.observed)
    np.copyto(restored, outcome.recovered, where=changed)
    restored[outcome.flags == Flag.EMPTY] = np.nan
    outcome.recovered = restored
    outcome.score(changed_fraction=np.count_nonzero(changed) / changed.size)


def count_flags(flags: np.ndarray) -> np.ndarray:
    return np.array([np.count_nonzero(flags == flag) for flag in Flag])


def describe_changes(outcome: Outcome, counts: np.ndarray, outside: float | None, unwritten: int = 0) -> None:
    """`outside` is the share of the entries that were found to lie outside the domain; 0 if the user gave that.

    `unwritten` counts the fills that the restored file has no place for.
    """
    trusted, filled, replaced, suspects, empty = counts.tolist()
    rest = "the other values were denoised" if outcome.fit.result.denoised else "all other values are as they were"
    notes = [f"Gaps filled: {filled - unwritten:,}. Values replaced: {replaced:,}; {rest}."]
    if replaced > trusted / 2:
        notes.append(
            "So many values are rarely all damage: this solver replaces whatever its model does not fit. "
            "solver=auto keeps what is sound."
        )
    if suspects:
        outcome.score(suspects=suspects)
        notes.append(f"Values that look wrong but were kept: {suspects:,}. suspects.csv lists them, worst first.")
    if empty:
        outcome.score(empty_fraction=empty / counts.sum())
    if outside:
        notes.append(
            f"A wide region that was never observed, {outside:.1%} of the entries, is taken to lie "
            "outside the data, as land or a border does, and stays empty. data.domain=all fills it too."
        )
    if trusted == counts.sum() and outside is None:
        notes.append("If a value or a mask marks the gaps, give data.fill or data.mask.")
    outcome.notes[:0] = notes


def add_previews(bench: Workbench, outcome: Outcome) -> None:
    outcome.previews += filter(None, [series_of(bench, outcome)])
    if Role.VARIABLE not in bench.job.roles:
        outcome.previews.append(spectra_of(bench.layout.to_solver(outcome.recovered)))
