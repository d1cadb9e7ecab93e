"""A tiled restore's folder, as every process that works in it sees it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.config.tiling import Tiling
from trpca_cli.data.dataset import Axis, Dataset
from trpca_cli.formats.regions import Region
from trpca_cli.restoration.block import Block
from trpca_cli.solvers.driver import Progress
from trpca_cli.tasks.restore.blocks import block_of
from trpca_cli.tasks.restore.tiled.scratch import ScratchCopy
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.workbench import Workbench


@dataclass(frozen=True)
class WorkDirectory:
    folder: Path
    trial: int
    tiling: Tiling
    scratch: ScratchCopy
    #: For each of the file's axes, as in `Axis`.
    positions: list[np.ndarray | None]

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
        if limit := bench.solver.time_limit:
            bench.solver = bench.solver.model_copy(update={"time_limit": limit / len(self.tiling)})
        return bench

    def part(self, job: Job, region: Region, threads: int, progress: Progress | None) -> tuple[Workbench, Block]:
        survey = self.survey()
        axes = [
            Axis("", np.empty(0), None if positions is None else positions[part])
            for positions, part in zip(self.positions, region, strict=False)
        ]
        bench = self.bench(job, replace(survey.dataset(self.scratch, region), axes=axes), threads, progress)
        codes = survey.codes_in(self.scratch, region)
        return bench, replace(block_of(bench), codes=None if codes is None else bench.layout.to_solver(codes))
