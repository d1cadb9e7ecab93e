"""What a task is. `mode=` names the one that leads a trial, and any other that applies to its data joins in."""

from typing import ClassVar

import numpy as np

from trpca_cli.config.cell import Cell
from trpca_cli.config.job import Job
from trpca_cli.reporting.drawing import Plot
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.stream import Stream
from trpca_cli.tasks.tiled_run import TiledRun
from trpca_cli.tasks.workbench import Fit, Workbench


class Task:
    #: Tasks prepare and conclude in this order, lowest first. The built-in ones are 10 apart.
    turn: ClassVar[int] = 0
    #: What `mode=` must be given for the task to apply, for the message.
    needs: ClassVar[str] = ""
    #: Patterns for its files of which a single run has a copy at the top of its folder.
    products: ClassVar[tuple[str, ...]] = ()
    #: A word and a pattern for those that the user came for, which the command names when it ends.
    announced: ClassVar[tuple[str, str] | None] = None
    #: Its CSV files, which the report stacks over all configurations.
    sheets: ClassVar[tuple[str, ...]] = ()
    #: If its aim is not to predict the observations: why `select=validation` misleads, and what to use.
    against_validation: ClassVar[str] = ""

    @property
    def name(self) -> str:
        return type(self).__module__.split(".")[-2]

    def applies(self, job: Job) -> bool:
        return job.settings.mode == self.name

    def overrule(self, cell: Cell) -> list[str]:
        """As the leading task, change the choices that make no sense for it. Returns notes for the user."""
        return []

    def prepare(self, bench: Workbench) -> None:
        """Change what the solver will see, or the solver."""

    def solve(self, bench: Workbench, tracked: np.ndarray | None) -> Fit:
        """As the leading task, run the solver. `tracked` only scores its iterates."""
        return bench.solve(bench.observed, bench.solver, bench.roles, bench.domain, tracked)

    def predict(self, bench: Workbench) -> np.ndarray:
        """As the leading task, estimate every entry the way that `solve` does, for a fold of validation."""
        return self.solve(bench, None).result.low_rank

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        """Add scores, notes, previews and files."""

    def streams(self, job: Job) -> bool:
        """Whether it runs the whole trial alone, in `run_stream`, so that the data need not fit in memory."""
        return False

    def run_stream(self, job: Job, stream: Stream) -> Outcome:
        raise NotImplementedError

    def run_in_tiles(self, job: Job, run: TiledRun) -> Outcome:
        """As the leading task, do the whole trial on data that do not fit in memory."""
        raise NotImplementedError

    def plots(self) -> list[Plot]:
        """Its figures, which are drawn from a results folder alone. Import them here, as drawing is slow to load."""
        return []
