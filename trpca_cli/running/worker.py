"""Run trials one after another, and store each one's result or the reason for its failure."""

import math
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.algebra.parallel import use_threads
from trpca_cli.config.budget import size_text
from trpca_cli.config.job import Job
from trpca_cli.config.plug_ins import located
from trpca_cli.config.tuning import VALIDATION_ERROR
from trpca_cli.data.dataset import shape_text
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.machine import release_memory
from trpca_cli.notes import Detail, Headline
from trpca_cli.running.plan import Trial, flat_settings, identify
from trpca_cli.running.tiles import DaskRun, Unwatched, Watcher
from trpca_cli.running.trial import Loader, run_in_tiles, run_trial
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.store.arrays import save_arrays
from trpca_cli.store.folder import Folder, remove, unique_name
from trpca_cli.store.records import Record
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.registry import streaming_task
from trpca_cli.tasks.stream import Stream


class _ChangedError(InputError):
    """It is no fault of the trial's settings."""


def is_done(trial: Trial, record: Record | None, folder: Folder) -> bool:
    if record is None or not record.is_finished or (trial.saves_arrays and not record.has_arrays):
        return False
    return (not trial.folds or VALIDATION_ERROR in record.row) and folder.is_whole(record)


def record_of(trial: Trial, folder: Folder, row: dict[str, Any]) -> Record:
    settings = flat_settings(trial.cell)
    return Record(key=trial.key, trial=trial.index, run=folder.run, identity=trial.identity, settings=settings, row=row)


def store_failure(
    trial: Trial, folder: Folder, status: str, reason: str, traceback: str | None = None, is_refused: bool = False
) -> Record:
    record = record_of(trial, folder, {"status": str(status), "reason": reason})
    record.traceback, record.is_refused = traceback, is_refused
    # A finished trial that was run again, only for its arrays, keeps its result.
    if not ((earlier := folder.record(trial.key)) and earlier.is_finished and folder.is_whole(earlier)):
        folder.write_record(record)
    return record


class Worker:
    def __init__(
        self, folder: Folder, threads: int, progress: Progress | None = None, watcher: Watcher | None = None
    ) -> None:
        self._folder, self._threads, self._progress = folder, threads, progress
        self._loader, self._watcher = Loader(), watcher or Unwatched()

    def work(self, trial: Trial) -> Record:
        """Raises OSError if the folder cannot be written, since then no other trial could be stored either."""
        with self._folder.keeping_tiles(trial.key) if trial.budget else nullcontext():
            return self._work(trial)

    def _work(self, trial: Trial) -> Record:
        folder = self._folder
        record = folder.record(trial.key)
        if record and is_done(trial, record, folder):  # Another command may share this folder.
            return record
        if trial.refusal:
            return store_failure(trial, folder, *trial.refusal, is_refused=True)
        is_storing = False
        try:
            job = Job.of(trial.cell)
            with use_threads(self._threads):
                outcome = self._outcome(job, trial)
            is_storing = True
            release_memory()
            failure = self._store_files(job, trial, outcome)
        except InputError as error:
            status = Status.SKIPPED if isinstance(error, NotApplicableError) else Status.FAILED
            return store_failure(trial, folder, status, str(error), is_refused=not isinstance(error, _ChangedError))
        except MemoryError:
            remedy = "lower memory" if trial.budget else "use data.crop"
            reason = (
                f"it ran out of memory, of which it needs about {size_text(trial.budget or job.memory())}; {remedy}"
            )
            return store_failure(trial, folder, Status.FAILED, reason)
        except (Exception, SystemExit) as error:
            if is_storing and isinstance(error, OSError):
                raise
            return store_failure(trial, folder, Status.FAILED, located(error), traceback.format_exc())
        # They refer to the outcome. That cycle would keep its arrays through the next trials and the report.
        outcome.writers, outcome.array_writers = [], []
        record = self._record(job, trial, outcome, failure)
        folder.write_record(record)
        return record

    def _outcome(self, job: Job, trial: Trial) -> Outcome:
        if task := streaming_task(job):
            scratch = self._folder.scratch / unique_name() if trial.saves_arrays else None
            outcome = task.run_stream(job, Stream(scratch, trial.is_pictured, trial.slices, self._progress))
        elif trial.budget:
            folder, self._loader = self._folder, Loader()  # It may hold an earlier trial's data.
            self._watcher.say(f"If this run is interrupted, the same command with output_dir={folder.path} resumes it.")
            outcome = run_in_tiles(job, DaskRun(job, trial, folder.tiles_path(trial.key), self._threads, self._watcher))
        else:
            dataset = self._loader.load(job, trial)
            _require_unchanged(job, trial)
            return run_trial(job, trial, dataset, self._threads, self._progress)
        _require_unchanged(job, trial)
        return outcome

    def _record(self, job: Job, trial: Trial, outcome: Outcome, failure: str | None) -> Record:
        result, header = outcome.fit.result, job.header
        row = {key: _plain(value) for key, value in (outcome.used | dict(outcome.scores)).items()}
        row |= {"status": str(Status.FAILED if failure else result.status), "threads": self._threads}
        row["entries"] = math.prod(header.shape)
        if result.status is Status.DIVERGED:
            failure = "the iteration diverged; try the solver's default step and penalty"
        record = record_of(trial, self._folder, row | ({"reason": failure} if failure else {}))
        record.notes, record.part = outcome.notes, header.part
        record.headlines = [note for note in outcome.notes if isinstance(note, Headline)]
        record.details = [note for note in outcome.notes if isinstance(note, Detail)]
        record.data = f"{header.description}{f' ({header.part})' if header.part else ''}, {shape_text(header.shape)}"
        record.history = {name: _rounded(values) for name, values in vars(result.history).items()}
        record.slices = {name: _rounded(values) for name, values in outcome.slices.items()}
        record.has_arrays, record.has_preview = trial.saves_arrays, bool(outcome.previews)
        record.files = self._folder.file_sizes(trial.key)
        return record

    def _store_files(self, job: Job, trial: Trial, outcome: Outcome) -> str | None:
        """Returns why a task's file could not be written, if so. The arrays are then saved in its place."""
        folder, failure = self._folder, None
        home = folder.files_path(trial.key)
        if trial.saves_arrays or outcome.arrays or outcome.writers:
            with folder.replacing(home) as draft:
                draft.mkdir()
                for write in outcome.writers + outcome.array_writers * trial.saves_arrays:
                    failure = _write_whole(write, draft) or failure
                arrays = dict(outcome.arrays)
                if (trial.saves_arrays or failure) and not outcome.is_sample:
                    arrays |= {"observed": outcome.observed, "recovered": outcome.recovered, "sparse": outcome.sparse}
                    # Scores can be recomputed only with the reference, which the user has unless we supplied it.
                    if outcome.reference is not None and not job.header.is_users:
                        arrays["reference"] = outcome.reference
                is_matrix = job.header.is_matrix
                save_arrays({name: array[..., 0] if is_matrix else array for name, array in arrays.items()}, draft)
        if outcome.previews:
            members = {name: array for preview in outcome.previews for name, array in preview.members().items()}
            with folder.replacing(folder.preview_path(trial.key)) as draft:
                np.savez(draft, allow_pickle=False, **members)
        kept = (
            "The same command resumes from the tiles"
            if trial.budget
            else f"The result is kept in {home / 'recovered.npy'}"
        )
        return failure and f"a file could not be written ({failure}). {kept}"


def _require_unchanged(job: Job, trial: Trial) -> None:
    if identify(trial.cell, job) != trial.identity:
        raise _ChangedError("the data or the code changed after the sweep began; run the command again")


def _write_whole(write: Callable[[Path], object], folder: Path) -> str | None:
    """All of a writer's files, or none of them and the reason."""
    before = set(folder.iterdir())
    try:
        write(folder)
    except Exception as error:
        for path in set(folder.iterdir()) - before:
            remove(path)
        return str(error) if isinstance(error, InputError) else located(error)
    return None


def _plain(value: Any) -> Any:
    """As JSON holds it, with None for a score that does not exist."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _rounded(values: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in values]
