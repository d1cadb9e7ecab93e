"""A tiled restore's folder, as every process that works in it sees it."""

from dataclasses import dataclass
from pathlib import Path

from trpca_cli.config.job import Job
from trpca_cli.config.tiling import Tiling
from trpca_cli.data.dataset import Dataset
from trpca_cli.solvers.driver import Progress
from trpca_cli.tasks.restore.repair import prepare
from trpca_cli.tasks.restore.tiled.scratch import ScratchCopy
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.workbench import Workbench


@dataclass(frozen=True)
class WorkDirectory:
    folder: Path
    trial: int
    tiling: Tiling
    scratch_copy: ScratchCopy

    @property
    def survey_path(self) -> Path:
        return self.folder / "survey.npz"

    @property
    def coarse_path(self) -> Path:
        return self.folder / "coarse.npz"

    def tile_path(self, number: int) -> Path:
        return self.folder / f"tile-{number:06}.npz"

    def survey(self) -> Survey:
        return Survey.load(self.survey_path)

    def bench(self, job: Job, dataset: Dataset, threads: int, progress: Progress | None) -> Workbench:
        """For a part of the data, with its share of the time."""
        bench = Workbench(job.of_part(dataset.values.shape), self.trial, dataset, False, threads, progress)
        prepare(bench)
        if limit := bench.solver.time_limit:
            bench.solver = bench.solver.model_copy(update={"time_limit": limit / len(self.tiling)})
        return bench
