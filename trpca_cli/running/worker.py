"""Run trials one after another, and store each one's result or the reason for its failure."""

import math
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.algebra.parallel import use_threads
from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Dataset
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.running.outcome import Outcome
from trpca_cli.running.plan import Trial, flat_settings, identify
from trpca_cli.running.trial import Loader, run_trial
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.store.folder import Folder, Record, is_finished


def is_done(trial: Trial, record: Record | None, folder: Folder) -> bool:
    if record is None or not is_finished(record) or (trial.saves_arrays and not record["has_arrays"]):
        return False
    restores = trial.cell.config["mode"] == "restore" and record["row"]["status"] != Status.DIVERGED
    return not (trial.saves_arrays or restores) or folder.files_path(trial.key).exists()


def record_of(trial: Trial, folder: Folder, row: dict[str, Any], **more: Any) -> Record:
    about = {"key": trial.key, "trial": trial.index, "run": folder.run, "identity": trial.identity}
    return about | {"settings": flat_settings(trial.cell), "row": row, "notes": [], "has_arrays": False} | more


def store_failure(trial: Trial, folder: Folder, status: str, reason: str, **more: Any) -> Record:
    record = record_of(trial, folder, {"status": status, "reason": reason}, **more)
    # A finished trial that was run again, only for its arrays, keeps its result.
    if not is_finished(folder.record(trial.key)):
        folder.write_json(folder.record_path(trial.key), record)
    return record


class Worker:
    def __init__(self, folder: Folder, threads: int, progress: Progress | None = None) -> None:
        self._folder, self._threads, self._progress = folder, threads, progress
        self._loader = Loader()

    def work(self, trial: Trial) -> Record:
        """Raises OSError if the folder cannot be written, since then no other trial could be stored either."""
        folder = self._folder
        record = folder.record(trial.key)
        if record and is_done(trial, record, folder):  # Another command may share this folder.
            return record
        if trial.refusal:
            return store_failure(trial, folder, *trial.refusal)
        is_storing = False
        try:
            job = Job.of(trial.cell)
            with use_threads(self._threads):
                dataset = self._loader.load(job, trial)
                if identify(trial.cell, job.files(trial.cell)) != trial.identity:
                    raise InputError("the data or the code changed after the sweep began; run the command again")
                outcome, history = run_trial(job, trial, dataset, self._threads, self._progress)
            is_storing = True
            self._store_files(job, trial, dataset, outcome)
        except InputError as error:
            status = Status.SKIPPED if isinstance(error, NotApplicableError) else Status.FAILED
            return store_failure(trial, folder, status, str(error))
        except MemoryError:
            reason = f"it ran out of memory, of which it needs about {job.memory() / 1e9:.1f} GB; use data.crop"
            return store_failure(trial, folder, Status.FAILED, reason)
        except (Exception, SystemExit) as error:
            if is_storing and isinstance(error, OSError):
                raise
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            return store_failure(trial, folder, Status.FAILED, reason, traceback=traceback.format_exc())
        record = record_of(
            trial,
            folder,
            {key: _plain(value) for key, value in outcome.row.items()} | {"threads": self._threads},
            notes=outcome.notes,
            has_arrays=trial.saves_arrays,
            data=f"{job.header.description}, {' × '.join(map(str, dataset.values.shape))}",
            history={name: _rounded(values) for name, values in vars(history).items()},
            slices={name: _rounded(values) for name, values in outcome.slices.items()},
        )
        folder.write_json(folder.record_path(trial.key), record)
        return record

    def _store_files(self, job: Job, trial: Trial, dataset: Dataset, outcome: Outcome) -> None:
        folder = self._folder
        arrays = {}
        if trial.saves_arrays:
            arrays = {"observed": outcome.observed, "recovered": outcome.recovered, "sparse": outcome.sparse}
            # Scores can be recomputed only with the reference, which the user has unless we supplied it.
            if outcome.reference is not None and not getattr(job.data, "path", None):
                arrays["reference"] = outcome.reference
        writers = outcome.writers
        if job.settings.restoring and outcome.row["status"] != Status.DIVERGED:
            if write_back := dataset.write_back:
                writers.append(lambda draft: write_back(outcome.recovered, draft))
            else:
                arrays["restored"] = outcome.recovered
        if arrays or writers:
            with folder.replacing(folder.files_path(trial.key)) as draft:
                draft.mkdir()
                for name, array in arrays.items():
                    _save(draft / f"{name}.npy", array[..., 0] if job.header.is_matrix else array)
                for write in writers:
                    write(draft)
        if outcome.preview and trial.is_pictured:
            with folder.replacing(folder.preview_path(trial.key)) as draft:
                np.savez(draft, allow_pickle=False, **outcome.preview)


def _save(path: Path, array: np.ndarray) -> None:
    np.save(path, np.ascontiguousarray(array), allow_pickle=False)


def _plain(value: Any) -> Any:
    """As JSON holds it, with None for a score that does not exist."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _rounded(values: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in values]
