"""Turn cells into trials, each with a key that covers its config, its data and the code."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trpca_cli
from trpca_cli.config.cell import GROUPS, PATH_KEYS, Cell
from trpca_cli.config.experiment import Experiment
from trpca_cli.config.job import Job, settings_of
from trpca_cli.data.dataset import Header
from trpca_cli.data.opening import fingerprint
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.machine import usable_memory
from trpca_cli.store.records import Identity
from trpca_cli.tasks.registry import tasks_for

#: Past this many configurations no pictures are kept: nobody looks at them, and they would cost more than small trials.
_MOST_PICTURED = 64
_RESULT_KEYS = ("mode", "seed", "precision", "track_error")


@dataclass
class Trial:
    cell: Cell
    index: int
    identity: Identity
    saves_arrays: bool = False
    is_pictured: bool = False
    slices: list[int] | None = None
    #: The status and the reason, if it cannot run.
    refusal: tuple[str, str] | None = None

    @property
    def key(self) -> str:
        return f"{self.identity.configuration}-{self.index}"


@dataclass
class Plan:
    trials: list[Trial]
    experiment: Experiment | None
    notes: list[str]
    #: Every file that a trial reads.
    inputs: set[Path] = field(default_factory=set)

    @property
    def is_sweep(self) -> bool:
        return len({trial.identity.configuration for trial in self.trials}) > 1


def flat_settings(cell: Cell) -> dict[str, Any]:
    """What decides a cell's result, under the dotted keys that users type."""
    flat = cell.labels | {key: cell.config[key] for key in _RESULT_KEYS}
    for group in GROUPS:
        flat |= {group if key == "name" else f"{group}.{key}": value for key, value in cell.config[group].items()}
    return flat


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@functools.cache
def _code(solver_file: str | None) -> str:
    package = Path(trpca_cli.__file__).parent
    ours = sorted(file for file in package.rglob("*.py") if file.parent.name not in ("reporting", "cli"))
    return fingerprint(ours + ([Path(solver_file)] if solver_file else []))


def identify(cell: Cell, files: list[Path]) -> Identity:
    settings, data, code = flat_settings(cell), fingerprint(files), _code(cell.solver_file)
    request = _digest(settings)
    data_only = fingerprint([file for file in files if str(file) != settings.get("transform.path")])
    if files:  # Their contents identify them, so a project that has been moved still resumes.
        settings |= {key: Path(settings[key]).name for key in PATH_KEYS if settings.get(key)}
    source = {key: value for key, value in settings.items() if key.partition(".")[0] in ("data", "seed")}
    damage = {key: value for key, value in settings.items() if key.partition(".")[0] in ("sampling", "noise", "mode")}
    return Identity(
        request=request,
        configuration=_digest([settings, data, code]),
        source=_digest([source, data_only, settings["mode"]]),
        observations=_digest([source, data_only, damage]),
        data_digest=data,
        code_digest=code,
    )


def make_plan(cells: list[Cell], experiment: Experiment | None, notes: list[str], workers_here: int) -> Plan:
    """`workers_here` trials will share this machine's memory; 0 if they run elsewhere."""
    plan = Plan([], experiment, notes)
    available = usable_memory()
    headers: dict[str, Header] = {}
    firsts: dict[str, Trial] = {}
    counts: dict[str, int] = {}
    refusals: list[InputError] = []
    for cell in cells:
        settings, files, refusal = settings_of(cell), [], None
        source = _digest([cell.config["data"], settings.mode])
        try:
            job = Job.of(cell, headers.get(source))
            headers[source] = job.header
            tasks_for(job)
            job.require_memory(min(workers_here, len(cells) * settings.trials), available)
            plan.inputs.update(files := job.files(cell))
        except InputError as error:
            refusal = "skipped" if isinstance(error, NotApplicableError) else "failed", str(error)
            refusals.append(error)
        identity = identify(cell, files)
        firsts.setdefault(identity.configuration, Trial(cell, 0, identity, refusal=refusal))
        counts[identity.configuration] = max(settings.trials, counts.get(identity.configuration, 0))
    if len(refusals) == len(cells):
        raise refusals[0]
    _choose_pictures([trial for trial in firsts.values() if not trial.refusal], experiment)
    # Trial by trial, so that an interrupted sweep has covered every configuration it could.
    for index in range(max(counts.values())):
        for configuration, first in firsts.items():
            if index < counts[configuration]:
                wanted = first.cell.config["save_arrays"]
                saves = len(firsts) == 1 and index == 0 if wanted is None else bool(wanted)
                pictured = first.is_pictured and index == 0
                plan.trials.append(
                    Trial(first.cell, index, first.identity, saves, pictured, first.slices, first.refusal)
                )
    return plan


def _choose_pictures(trials: list[Trial], experiment: Experiment | None) -> None:
    wanted = experiment.pictured.items() if experiment else {}.items()
    chosen = [trial for trial in trials if all(flat_settings(trial.cell).get(key) == value for key, value in wanted)]
    chosen = chosen or trials
    for trial in chosen if len(chosen) <= _MOST_PICTURED else ():
        trial.is_pictured, trial.slices = True, experiment.slices if experiment else None
