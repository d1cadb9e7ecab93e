"""Run the pipeline on a trial's data, and write a repaired file in which only gaps and damage have changed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trpca_cli.config.applicable_keys import replace_choice
from trpca_cli.config.cell import Cell
from trpca_cli.config.job import Job
from trpca_cli.data.files import File, clipping_notes
from trpca_cli.flags import CLIPPED
from trpca_cli.reporting.drawing import Plot
from trpca_cli.restoration.suspects import Suspects
from trpca_cli.roles import Role
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.tiled_run import TiledRun
from trpca_cli.tasks.workbench import Fit, Workbench

if TYPE_CHECKING:  # Every command loads this task, and only a restore should wait for the pipeline.
    from trpca_cli.restoration.pipeline import WholeRun


@dataclass(frozen=True)
class _Restored(Fit):
    run: "WholeRun"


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

    def solve(self, bench: Workbench, tracked: np.ndarray | None) -> Fit:
        from trpca_cli.restoration.pipeline import restore
        from trpca_cli.tasks.restore.blocks import block_of, method_of, period_of

        job, fits = bench.job, list[Fit]()
        # Only data that were scaled for the solver need what it saw.
        method = method_of(bench, tracked, fits.append if bench.fit_scaling else None)
        run = restore(block_of(bench), job.roles, method, period_of(job), job.header.look == "survey")
        result, bench.domain = run.restoration.result, run.domain
        return _Restored(result, *((fits[0].seen, fits[0].raw) if fits else (bench.observed, result)), run)

    def predict(self, bench: Workbench) -> np.ndarray:
        from trpca_cli.restoration.pipeline import predict
        from trpca_cli.tasks.restore.blocks import block_of, method_of, period_of

        job = bench.job
        return predict(block_of(bench), job.roles, method_of(bench), period_of(job), job.header.look == "survey")

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        from trpca_cli.restoration.report import report_of_whole
        from trpca_cli.tasks.restore.blocks import names_of, units_of
        from trpca_cli.tasks.restore.previews import add_previews
        from trpca_cli.tasks.restore.sheets import add_report, add_suspects

        assert isinstance(outcome.fit, _Restored)
        run, data, to_input = outcome.fit.run, bench.job.data, bench.layout.to_input
        restoration, profile = run.restoration, run.plan.profile
        flags, restored = to_input(restoration.flags), to_input(restoration.values)
        outcome.flags, outcome.recovered, outcome.uncertainty = flags, restored, to_input(restoration.half_widths)
        unwritten = data.unwritten() if isinstance(data, File) else None
        unwritten = None if unwritten is None else bench.layout.to_solver(unwritten)
        told = report_of_whole(run, names_of(bench), unwritten, units_of(bench))
        add_report(outcome, told, Role.VARIABLE in profile.roles)
        units = to_input(np.broadcast_to(profile.units_over(restoration.flags.shape), restoration.flags.shape))
        suspects = Suspects.of(flags, outcome.observed, to_input(restoration.expected), units)
        add_suspects(outcome, suspects, bench.dataset.axes, bench.job.header, len(suspects.entries))
        if profile.period:
            outcome.used["data.period"] = profile.period
        outcome.arrays |= {"flags": flags, "uncertainty": outcome.uncertainty}
        if isinstance(data, File):
            if (clipped := data.clip(restored, bench.dataset.values)).any():
                outcome.sparse = np.where(clipped & (outcome.sparse != 0), outcome.observed - restored, outcome.sparse)
                outcome.arrays["flags"] = np.where(clipped, np.uint8(CLIPPED), flags)
                outcome.notes += clipping_notes(int(clipped.sum()))
            outcome.writers.append(lambda folder: data.write(restored, folder, outcome.notes))
        elif write_back := bench.dataset.write_back:
            outcome.writers.append(lambda folder: write_back(restored, folder))
        else:
            outcome.arrays["restored"] = restored
        if bench.is_pictured:
            add_previews(bench, outcome)

    def run_in_tiles(self, job: Job, run: TiledRun) -> Outcome:
        from trpca_cli.tasks.restore.tiled.stages import restore_in_tiles

        return restore_in_tiles(job, run)

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.restore.figures import series, spectra

        return [series, spectra]
