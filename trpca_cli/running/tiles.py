"""Run a trial's tiles in this process's threads, or on the workers of a Dask scheduler."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Protocol

from trpca_cli.algebra.parallel import use_threads
from trpca_cli.config.cell import Cell
from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Header
from trpca_cli.data.opening import fingerprint, stamp
from trpca_cli.errors import InputError
from trpca_cli.machine import release_memory
from trpca_cli.running.cluster import RESUMING, require_scheduler, run_on_cluster
from trpca_cli.running.plan import Trial, code_digest
from trpca_cli.solvers.driver import Progress
from trpca_cli.tasks.tiled_run import Answer, Item


class Watcher(Protocol):
    def say(self, message: str) -> None: ...

    def steps(self, stage: str, total: int, done: int) -> AbstractContextManager[Callable[[], object]]:
        """Yields what to call after each step."""


class Unwatched:
    def say(self, message: str) -> None:
        pass

    def steps(self, stage: str, total: int, done: int) -> AbstractContextManager[Callable[[], object]]:
        return nullcontext(lambda: None)


class DaskRun:
    def __init__(self, job: Job, trial: Trial, folder: Path, threads: int, watcher: Watcher) -> None:
        assert trial.budget
        self.folder, self.trial, self.budget, self.threads = folder.absolute(), trial.index, trial.budget, threads
        self.saves_arrays, self.is_pictured, self.slices = trial.saves_arrays, trial.is_pictured, trial.slices
        self._job, self._cell, self._watcher = job, trial.cell, watcher
        if job.settings.scheduler:
            require_scheduler(job.settings.scheduler)  # A wrong address should not show only after the input is read.
        self._digest, self._stamps = trial.identity.data_digest, list(map(stamp, job.files(trial.cell)))

    def verified(self, copy: Answer) -> Answer:
        files = self._job.files(self._cell)
        # The digest shows a change that has lasted, and the stamps one that was undone before the copy had ended.
        if fingerprint(files) != self._digest or list(map(stamp, files)) != self._stamps:
            raise InputError("the data changed while they were being read; run the command again")
        return copy

    def say(self, message: str) -> None:
        self._watcher.say(message)

    def follow(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        with self._watcher.steps(stage, total, 0) as advance:
            for item in items:
                yield item
                advance()
        release_memory()

    def spread(
        self,
        stage: str,
        work: Callable[[Item, Job, int, Progress | None], Answer],
        items: Sequence[Item],
        at_once: int,
        done: int = 0,
    ) -> list[Answer]:
        with self._watcher.steps(stage, len(items) + done, done) as advance:
            if self._job.settings.scheduler:
                return self._on_the_cluster(self._job.settings.scheduler, work, items, advance)
            return self._here(work, items, max(1, min(at_once, len(items))), advance)

    def _here(self, work: Callable, items: Sequence, at_once: int, advance: Callable[[], object]) -> list:
        """On threads, which share one copy of the libraries."""
        has_ended, threads = Event(), self.threads // at_once

        def stop_if_ended(*_: object) -> None:
            if has_ended.is_set():  # After an error or Ctrl-C, the process would wait for the tiles under way.
                raise InterruptedError

        def run(item: object) -> object:
            answer = _work_here(work, item, self._job, threads, stop_if_ended)
            advance()
            return answer

        if at_once == 1:
            return list(map(run, items))
        pool = ThreadPoolExecutor(at_once)
        try:
            futures = [pool.submit(run, item) for item in items]
            for future in as_completed(futures):
                future.result()  # The first error ends the run.
            return [future.result() for future in futures]
        finally:
            has_ended.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _on_the_cluster(self, address: str, work: Callable, items: Sequence, advance: Callable[[], object]) -> list:
        header, code = replace(self._job.header, files=[]), code_digest(*self._cell.plug_ins.values())
        task = functools.partial(_work_there, work, self._cell, header, self.folder, code)
        return run_on_cluster(address, [functools.partial(task, item) for item in items], self.say, advance)


def _work_there(work: Callable, cell: Cell, header: Header, folder: Path, code: str, item: object) -> object:
    if not folder.is_dir():
        raise InputError(f"a Dask worker cannot see {folder}; put output_dir on a disk that the workers share")
    if code_digest(*cell.plug_ins.values()) != code:
        raise InputError(
            f"a Dask worker has another version of trpca-run; install this one there, and restart it. {RESUMING}"
        )
    return _work_here(work, item, Job.of(cell, header), 1, None)


def _work_here(work: Callable, item: object, job: Job, threads: int, progress: Progress | None) -> object:
    with use_threads(threads):
        answer = work(item, job, threads, progress)
    release_memory()
    return answer
