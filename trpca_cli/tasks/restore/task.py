"""Turn a solver's answer into a repaired file, in which only gaps and damage have changed."""

import numpy as np

from trpca_cli.config.applicable_keys import replace_choice
from trpca_cli.config.cell import Cell
from trpca_cli.config.job import Job
from trpca_cli.data.files import File, clipping_notes
from trpca_cli.reporting.drawing import Plot
from trpca_cli.store.flags import CLIPPED, Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore import repair
from trpca_cli.tasks.restore.assessment import assess
from trpca_cli.tasks.restore.sheets import Suspects
from trpca_cli.tasks.restore.variables import usual_deviations
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.tiled_run import TiledRun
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
        repair.prepare(bench)

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        header, flags = bench.job.header, repair.flags_of(bench, outcome)
        counts, outcome.flags = repair.count_flags(flags), bench.layout.to_input(flags)
        total = int(counts[Flag.REPLACED] + counts[Flag.SUSPECT])
        units = usual_deviations(outcome.observed, header.roles) if total else np.ones(())
        suspects = Suspects.among(outcome.flags, outcome.observed, repair.expected_values(bench, outcome), units)
        suspects.report(outcome, bench.dataset.axes, header, total)
        repair.keep_what_was_sound(bench, outcome)
        outside = None if bench.domain is None else (1 - bench.domain.mean()) * (bench.dataset.domain is None)
        data = bench.job.data
        unwritten = data.count_unwritten(outcome.flags == Flag.FILLED) if isinstance(data, File) else 0
        repair.describe_changes(outcome, counts, outside, unwritten)
        outcome.uncertainty = assess(bench, outcome, flags)
        if bench.folding:
            outcome.used["data.period"] = bench.folding.period
        outcome.arrays |= {"flags": outcome.flags, "uncertainty": outcome.uncertainty}
        restored = outcome.recovered
        if isinstance(data, File):
            if (clipped := data.clip(restored, bench.dataset.values)).any():
                outcome.sparse = np.where(clipped & (outcome.sparse != 0), outcome.observed - restored, outcome.sparse)
                outcome.arrays["flags"] = np.where(clipped, np.uint8(CLIPPED), outcome.flags)
                outcome.notes += clipping_notes(int(clipped.sum()))
            outcome.writers.append(lambda folder: data.write(restored, folder, outcome.notes))
        elif write_back := bench.dataset.write_back:
            outcome.writers.append(lambda folder: write_back(restored, folder))
        else:
            outcome.arrays["restored"] = restored
        if bench.is_pictured:
            repair.add_previews(bench, outcome)

    def run_in_tiles(self, job: Job, run: TiledRun) -> Outcome:
        from trpca_cli.tasks.restore.tiled.stages import restore_in_tiles

        return restore_in_tiles(job, run)

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.restore.figures import series, spectra

        return [series, spectra]
