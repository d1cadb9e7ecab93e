"""Turn cells into trials, each with a key that covers its config, its data and the code."""

import difflib
import functools
import glob
import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

import trpca_cli
from trpca_cli.config.budget import needs_tiles
from trpca_cli.config.cell import GROUPS, PATH_KEYS, Cell
from trpca_cli.config.experiment import Experiment
from trpca_cli.config.imported import Imported, imported_files
from trpca_cli.config.job import Job, settings_of
from trpca_cli.config.named_data import credits_for, needed_entries
from trpca_cli.config.plug_ins import own_scores, with_helpers
from trpca_cli.config.tuning import is_tunable
from trpca_cli.data.dataset import Header
from trpca_cli.data.opening import fingerprint
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.machine import usable_memory
from trpca_cli.reporting.results import grouped
from trpca_cli.running.validating import fold_count, require_prediction
from trpca_cli.scoring.table import SCORES
from trpca_cli.store.records import Identity
from trpca_cli.tasks.registry import streaming_task
from trpca_cli.validation import unknown_key

#: No more configurations keep pictures: nobody looks at them all, and they would cost more than small trials.
_MOST_PICTURED = 64
_RESULT_KEYS = ("mode", "seed", "precision", "track_error")
#: Unset, these stay out of the observations' digest, so that it still matches what earlier releases exported.
_NEWER_DATA_KEYS = ("data.sample", "data.effect")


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
    #: The bytes that it may use, if it needs more and so runs in tiles.
    budget: float | None = None
    #: The fits on held-out observations by which it is validated as a candidate.
    folds: int = 0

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
    #: What goes with every table.
    caveats: list[str] = field(default_factory=list)

    @property
    def scores(self) -> list[str] | None:
        """Those that the user or the experiment wants shown."""
        return settings_of(self.trials[0].cell).scores or (self.experiment.scores if self.experiment else None)

    @property
    def is_sweep(self) -> bool:
        return len({trial.identity.configuration for trial in self.trials}) > 1


def flat_settings(cell: Cell) -> dict[str, Any]:
    """What decides a cell's result, under the dotted keys that users type."""
    flat = cell.labels | {key: cell.config[key] for key in _RESULT_KEYS}
    for group in GROUPS:
        flat |= {group if key == "name" else f"{group}.{key}": value for key, value in cell.config[group].items()}
    return flat


def method_and_case(cell: Cell) -> str:
    """Equal for the candidates among which `select` chooses."""
    settings = {key: value for key, value in flat_settings(cell).items() if not is_tunable(key)}
    return _digest([settings, cell.plug_ins])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@functools.cache
def code_digest(*plug_ins: str) -> str:
    package = Path(trpca_cli.__file__).parent
    ours = sorted(file for file in package.rglob("*.py") if file.parent.name not in ("reporting", "cli"))
    return fingerprint(ours + _sources(plug_ins))


def _sources(plug_ins: Iterable[str]) -> list[Path]:
    return [source for file in plug_ins for source in with_helpers(Path(file))]


def identify(cell: Cell, job: Job | None) -> Identity:
    """A cell that was refused has no job."""
    files = job.files(cell) if job else []
    settings, data, code = flat_settings(cell), fingerprint(files), code_digest(*cell.plug_ins.values())
    request = _digest(settings)
    data_only = fingerprint([file for file in files if str(file) != settings.get("transform.path")])
    if files:  # Their contents identify them, so a project that has been moved still resumes.
        settings |= {key: Path(settings[key]).name for key in PATH_KEYS if settings.get(key)}
    source = {key: value for key, value in settings.items() if key.partition(".")[0] in ("data", "seed")}
    source = {key: value for key, value in source.items() if value is not None or key not in _NEWER_DATA_KEYS}
    damage = {key: value for key, value in settings.items() if key.partition(".")[0] in ("sampling", "noise", "mode")}
    if damaging := [file for group, file in cell.plug_ins.items() if group in ("sampling", "noise")]:
        damage["code"] = fingerprint(_sources(damaging))
    if job and job.header.is_reduced:
        damage["kept"] = job.header.shape
    observations = _digest([source, data_only, damage])
    if results := imported_files(cell.config, observations):  # They stand for the rival's code.
        code = _digest([code, fingerprint(results)])[: len(code)]
    return Identity(
        request=request,
        configuration=_digest([settings, data, code]),
        source=_digest([source, data_only, settings["mode"]]),
        observations=observations,
        data_digest=data,
        code_digest=code,
    )


def make_plan(cells: list[Cell], experiment: Experiment | None, notes: list[str], workers_here: int) -> Plan:
    """`workers_here` trials will share this machine's memory; 0 if they run elsewhere."""
    plan = Plan([], experiment, notes)
    plan.caveats = [*(experiment.departures if experiment else ()), *credits_for(needed_entries(cells))]
    available = usable_memory() + psutil.Process().memory_info().rss
    headers: dict[str, Header] = {}
    firsts: dict[str, Trial] = {}
    counts: dict[str, int] = {}
    refusals: list[InputError] = []
    validated = _cells_to_validate(cells)
    for cell in cells:
        settings, job, refusal, budget, folds = settings_of(cell), None, None, None, 0
        source = _digest([cell.config["data"], settings.mode, cell.config["solver"].get("name")])
        try:
            job = Job.of(cell, headers.get(source))
            headers[source] = job.header
            if not streaming_task(job):
                budget = _budget_for_tiles(job, min(workers_here, len(cells) * settings.trials), available)
            if id(cell) in validated:
                folds = _folds(job, is_whole=not (budget or streaming_task(job)))
            plan.inputs.update(job.files(cell))
        except InputError as error:
            refusal = _refusal(error)
            refusals.append(error)
        if job and id(cell) in validated:
            require_prediction(job)
        identity = identify(cell, None if refusal else job)
        plan.inputs.update(imported_files(cell.config, identity.observations))
        firsts.setdefault(identity.configuration, Trial(cell, 0, identity, refusal=refusal, budget=budget, folds=folds))
        counts[identity.configuration] = max(settings.trials, counts.get(identity.configuration, 0))
    if len(refusals) == len(cells):
        raise refusals[0]
    _choose_pictures(list(firsts.values()), experiment)
    # Trial by trial, so that an interrupted sweep has covered every configuration it could.
    for index in range(max(counts.values())):
        for configuration, first in firsts.items():
            if index < counts[configuration]:
                wanted = first.cell.config["save_arrays"]
                saves = len(firsts) == 1 and index == 0 and not first.budget if wanted is None else bool(wanted)
                pictured = first.is_pictured and index == 0
                plan.trials.append(replace(first, index=index, saves_arrays=saves, is_pictured=pictured))
    if settings_of(cells[0]).scheduler and not any(trial.budget for trial in plan.trials):
        notes.append("scheduler is ignored, since it runs only the tiles of a restore that exceeds memory.")
    scores = [*SCORES, *own_scores(cells[0].plug_ins)]
    _require_known(plan.scores or [], scores)
    if experiment:
        _require_declared(experiment, cells, scores)
    return plan


def with_cell(trial: Trial, cell: Cell) -> Trial:
    """The same trial of another candidate."""
    try:
        job = Job.of(cell)
    except InputError as error:
        return replace(trial, cell=cell, identity=identify(cell, None), refusal=_refusal(error))
    folds = trial.folds or (_folds(job, is_whole=True) if job.settings.select == "validation" else 0)
    return replace(trial, cell=cell, identity=identify(cell, job), refusal=None, folds=folds)


def _refusal(error: InputError) -> tuple[str, str]:
    return "skipped" if isinstance(error, NotApplicableError) else "failed", str(error)


def _cells_to_validate(cells: list[Cell]) -> set[int]:
    """Their ids. A method with one setting has nothing to choose."""
    if settings_of(cells[0]).select != "validation":
        return set()
    contests = grouped(cells, method_and_case).values()
    contested = [own for own in contests if any(cell.ranges or cell.config != own[0].config for cell in own)]
    return {id(cell) for own in contested for cell in own}


def _folds(job: Job, is_whole: bool) -> int:
    if not is_whole:
        raise InputError("select=validation needs the data in memory; tune on a part, with data.crop")
    return 0 if isinstance(job.solver, Imported) else fold_count(job)


def _require_declared(experiment: Experiment, cells: list[Cell], scores: list[str]) -> None:
    """The declared tables and figures name only what can exist, though this command may run a part of it."""
    known = [*dict.fromkeys(key for cell in cells for key in flat_settings(cell)), *scores, "entries"]
    written = " ".join([experiment.common, experiment.quick, experiment.paper, *experiment.cases.values()])
    written = " ".join([written, *experiment.methods.values(), "method="])
    for part in (*experiment.tables, *(experiment.figures or ())):
        for key in (key for key in part.keys if key not in known and f" {key}=" not in f" {written}"):
            raise InputError(f"experiment: {part.name}: {unknown_key(key, known)}")
    _require_known([score for table in experiment.tables for score in table.scores], scores)


def _require_known(wanted: list[str], known: list[str]) -> None:
    for name in (name for name in wanted if name not in known):
        close = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"scores: {name} is not a score; {hint}")


def _has(trial: Trial, key: str, value: object) -> bool:
    """A file may go by its name alone."""
    own = flat_settings(trial.cell).get(key)
    return own == value or (key in PATH_KEYS and own is not None and Path(own).match(glob.escape(str(value))))


def _is_overruled(key: str, typed: list[str]) -> bool:
    """Whether the command line may have replaced the experiment's values of this key."""
    group = "solver" if key == "method" else key.partition(".")[0]
    return key in typed or group in typed or (key, "sampling.p" in typed) == ("sampling.rate", True)


def _budget_for_tiles(job: Job, workers: int, available: int) -> float | None:
    """Each worker's, or None if the job fits whole. Of another machine, only the user can say what it has."""
    stated = job.settings.memory or math.inf
    budget = min(stated, available) if workers else stated
    return budget / (workers or 1) if needs_tiles(job, budget, workers or 1) else None


def _one_case_of_each_file(trials: list[Trial]) -> list[Trial]:
    """Of a large sweep over the user's files, every method on each file's last damage, for as many files as fit."""
    files = [trial for trial in trials if trial.cell.config["data"].get("path")]
    last = {trial.identity.source: trial.identity.observations for trial in files}
    chosen: list[Trial] = []
    for observations in last.values():
        case = [trial for trial in files if trial.identity.observations == observations]
        if len(chosen) + len(case) > _MOST_PICTURED:
            break
        chosen += case
    return chosen


def _choose_pictures(trials: list[Trial], experiment: Experiment | None) -> None:
    chosen = trials
    for key, value in experiment.pictured.items() if experiment else ():
        matching = [trial for trial in chosen if _has(trial, key, value)]
        if not matching and not _is_overruled(key, trials[0].cell.typed):
            values = dict.fromkeys(str(own) for trial in chosen if (own := flat_settings(trial.cell).get(key)))
            found = f"its values are {', '.join(list(values)[:12])}" if values else "none has that key"
            raise InputError(f"experiment.pictured: no configuration has {key}={value}; {found}")
        chosen = matching or chosen
    chosen = [trial for trial in chosen if not trial.refusal]
    # Any candidate may turn out to be the one that is shown, so a method's count as one.
    is_tuned = settings_of(trials[0].cell).select
    alike = grouped(chosen, lambda trial: method_and_case(trial.cell) if is_tuned else trial.key)
    groups = {own[0].key: own for own in alike.values()}
    leaders = [own[0] for own in groups.values()]
    for leader in leaders if len(leaders) <= _MOST_PICTURED else _one_case_of_each_file(leaders):
        for trial in groups[leader.key]:
            trial.is_pictured, trial.slices = True, experiment.slices if experiment else None
