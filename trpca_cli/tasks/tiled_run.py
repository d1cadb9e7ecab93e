"""What the runner gives a task whose data do not fit in memory."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from trpca_cli.config.job import Job
from trpca_cli.solvers.driver import Progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class TiledRun(Protocol):
    #: Belongs to this trial, and lasts until that has finished, however often it is interrupted.
    folder: Path
    trial: int
    #: Bytes and threads on this machine.
    budget: float
    threads: int
    saves_arrays: bool
    is_pictured: bool
    slices: list[int] | None

    def say(self, message: str) -> None: ...

    def verified(self, copy: Answer) -> Answer:
        """What was just read from the input, unless that is no longer the input that the trial stands for."""

    def follow(self, stage: str, items: Iterable[Item], total: int) -> Iterable[Item]:
        """The items, while the user sees how many are left."""

    def spread(
        self,
        stage: str,
        work: Callable[[Item, Job, int, Progress | None], Answer],
        items: Sequence[Item],
        at_once: int,
        done: int = 0,
    ) -> list[Answer]:
        """`work(item, job, threads, progress)` for each, perhaps on other machines; here, `at_once` at a time."""
