"""Turn a solver's answer into a repaired file, in which only gaps and damage have changed."""

import numpy as np

from trpca_cli.config.applicable_keys import replace_choice
from trpca_cli.config.cell import Cell
from trpca_cli.data.files import File
from trpca_cli.data.folding import Folding
from trpca_cli.reporting.drawing import Plot
from trpca_cli.roles import Role, is_imagery
from trpca_cli.solvers.auto.auto import Automatic
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.assessment import assess
from trpca_cli.tasks.restore.domain import find_outside
from trpca_cli.tasks.restore.previews import series_of, spectra_of
from trpca_cli.tasks.restore.sheets import list_suspects
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.workbench import Workbench


class Restore(Task):
    turn = 30
    products = ("restored", "restored[.-]*", "flags.npy", "uncertainty.npy", "suspects.csv", "errors.csv")
    announced = ("Restored", "restored*")

    def overrule(self, cell: Cell) -> list[str]:
        return [
            f"mode=restore removes and adds nothing, so {group} is ignored."
            for group, name in (("sampling", "full"), ("noise", "none"))
            if replace_choice(cell, group, name)
        ]

    def prepare(self, bench: Workbench) -> None:
        job, solver = bench.job, bench.solver
        # In a table or a bare array, a spike may be the very thing that was measured.
        if isinstance(solver, Automatic) and solver.outliers == "auto" and not is_imagery(job.header.roles):
            bench.solver = solver.model_copy(update={"outliers": "flag"})
        if bench.dataset.domain is None and not solver.needs_cross:
            outside = find_outside(bench.dataset, job.header)
            if outside is not None:
                bench.domain = bench.layout.to_solver(np.broadcast_to(~outside, job.header.shape))
        # The published models are defined on the axes as given, so only the user folds them.
        if isinstance(job.data, File) and (job.data.period != "auto" or isinstance(solver, Automatic)):
            bench.folding = Folding.of(bench.observed, bench.roles, job.data.period)
        if bench.folding:
            bench.notes.append(f"The series was folded into cycles of {bench.folding.period} steps (data.period).")

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        flags = _flags(bench, outcome)
        counts = {flag: int(np.count_nonzero(flags == flag)) for flag in Flag}
        outcome.flags = bench.layout.to_input(flags)
        outcome.writers.append(list_suspects(bench, outcome))
        _keep_what_was_sound(bench, outcome)
        _count_changes(bench, outcome, counts)
        outcome.uncertainty = assess(bench, outcome, flags)
        if bench.folding:
            outcome.used["data.period"] = bench.folding.period
        outcome.arrays |= {"flags": outcome.flags, "uncertainty": outcome.uncertainty}
        restored = outcome.recovered
        if write_back := bench.dataset.write_back:
            outcome.writers.append(lambda folder: write_back(restored, folder))
        else:
            outcome.arrays["restored"] = restored
        if bench.is_pictured:
            outcome.previews += filter(None, [series_of(bench, outcome)])
            if Role.VARIABLE not in bench.job.roles:
                outcome.previews.append(spectra_of(bench.layout.to_solver(restored)))

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.restore.figures import series, spectra

        return [series, spectra]


def _flags(bench: Workbench, outcome: Outcome) -> np.ndarray:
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


def _keep_what_was_sound(bench: Workbench, outcome: Outcome) -> None:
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


def _count_changes(bench: Workbench, outcome: Outcome, counts: dict[Flag, int]) -> None:
    filled, replaced, suspects = counts[Flag.FILLED], counts[Flag.REPLACED], counts[Flag.SUSPECT]
    rest = "the other values were denoised" if outcome.fit.result.denoised else "all other values are as they were"
    notes = [f"Gaps filled: {filled:,}. Values replaced: {replaced:,}; {rest}."]
    if suspects:
        outcome.score(suspects=suspects)
        notes.append(f"Values that look wrong but were kept: {suspects:,}. suspects.csv lists them, worst first.")
    if counts[Flag.EMPTY]:
        outcome.score(empty_fraction=counts[Flag.EMPTY] / bench.observed.size)
    if bench.domain is not None and bench.dataset.domain is None:
        notes.append(
            f"A wide region that was never observed, {1 - bench.domain.mean():.1%} of the entries, is taken to lie "
            "outside the data, as land or a border does, and stays empty. data.domain=all fills it too."
        )
    if counts[Flag.TRUSTED] == bench.observed.size and bench.domain is None:
        notes.append("If a value or a mask marks the gaps, give data.fill or data.mask.")
    outcome.notes[:0] = notes
