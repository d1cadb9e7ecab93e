"""Spread trials over a launcher's workers, and carry on when a worker is killed."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from trpca_cli.config.cell import Cell
from trpca_cli.errors import InputError
from trpca_cli.machine import usable_cores
from trpca_cli.running.plan import Trial
from trpca_cli.running.worker import Worker, is_done, store_failure
from trpca_cli.solvers.driver import Status
from trpca_cli.store.folder import Folder, unique_name
from trpca_cli.store.records import Identity


@dataclass(frozen=True)
class Launcher:
    #: Runs `work_on` for each file, each in a worker of its own. If any fails, it raises once all have ended.
    launch: Callable[[list[Path]], None]
    #: Whether its workers share this machine's cores and memory.
    is_local: bool
    #: The number of workers that its own settings ask for.
    workers: int | None = None
    #: How long it lets a worker live.
    seconds: float | None = None


def work_on(share: Path) -> None:
    """A worker's whole life. Only files reach the parent, under every launcher."""
    content = json.loads(share.read_bytes())
    folder = Folder(Path(content["folder"]), content["run"])
    worker = Worker(folder, content["threads"] or usable_cores())
    born, longest = time.monotonic(), 0.0
    for fields in content["trials"]:
        started = time.monotonic()
        trial = Trial(**fields | {"cell": Cell(**fields["cell"]), "identity": Identity(**fields["identity"])})
        _marker(folder, trial, "started").touch()
        worker.work(trial)
        _marker(folder, trial, "started").replace(_marker(folder, trial, "ended"))
        now = time.monotonic()
        longest = max(longest, now - started)
        if now - born + 2 * longest > (content["seconds"] or math.inf):
            return  # The limit might cut the next trial off, so the rest go to new workers.


def _marker(folder: Folder, trial: Trial, stage: str) -> Path:
    return folder.scratch / f"{trial.key}.{stage}"


def ended_count(folder: Folder) -> int:
    return sum(1 for _ in folder.scratch.glob("*.ended"))


def scatter(trials: list[Trial], folder: Folder, launcher: Launcher, workers: int, threads: int | None) -> None:
    """The trial of a killed worker runs again alone, and fails only if it dies again."""

    def attempt(batch: list[Trial]) -> Exception | None:
        # Dealt out by their digests, since a sweep's order often puts all slow cells on the same beat.
        rank = {key: place for place, key in enumerate(sorted(trial.key for trial in batch))}
        shares = [folder.scratch / f"share-{unique_name()}.json" for _ in range(min(workers, len(batch)))]
        for number, share in enumerate(shares):
            own = [
                asdict(trial) | {"identity": trial.identity.model_dump()}
                for trial in batch
                if rank[trial.key] % len(shares) == number
            ]
            about = {"folder": str(folder.path.absolute()), "run": folder.run, "threads": threads}
            folder.write_json(share, about | {"seconds": launcher.seconds, "trials": own})
        try:
            launcher.launch(shares)
        except OSError:
            raise
        except Exception as error:
            return error
        return None

    def has_ended(trial: Trial) -> bool:
        return _marker(folder, trial, "ended").exists() or is_done(trial, folder.record(trial.key), folder)

    while trials:
        error = attempt(trials)
        unfinished = [trial for trial in trials if not has_ended(trial)]
        untouched = [trial for trial in unfinished if not _marker(folder, trial, "started").exists()]
        if len(untouched) == len(trials):
            raise InputError(f"hydra/launcher started no trial: {' '.join(str(error).split())[:300]}")
        for suspect in unfinished:
            was_started = _marker(folder, suspect, "started").exists()
            if was_started and not has_ended(suspect) and attempt([suspect]) and not has_ended(suspect):
                store_failure(suspect, folder, Status.FAILED, "its worker was killed twice, perhaps for memory or time")
        trials = untouched
