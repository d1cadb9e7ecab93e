"""A folder's trials, grouped into configurations, and the keys that tell those apart."""

import copy
import functools
import json
import statistics
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from trpca_cli.config.cell import PATH_KEYS
from trpca_cli.config.tuning import Range
from trpca_cli.roles import Role, Roles
from trpca_cli.scoring.recovery import NO_BETTER
from trpca_cli.scoring.table import SCORES, Score
from trpca_cli.store.folder import Folder
from trpca_cli.store.previews import Preview
from trpca_cli.store.records import Identity, Record

Item = TypeVar("Item")
Kind = TypeVar("Kind", bound=Preview)

#: When several keys change together, the earliest of these names the difference.
_LEADING_KEYS = ("case", "method", "data", "data.path", "solver", "sampling", "noise", "transform")
#: Not a setting: it counts from 1 where a folder holds a method's results from more than one state of its code.
VERSION = "version"
_UNDAMAGED = {"sampling": "full", "noise": "none", "data.truth": ""}
DIGESTS = ("data_digest", "code_digest")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def as_text(value: Any) -> str:
    """A setting as a user would type it."""
    if isinstance(value, str) or value is None:
        return value or ""
    return f"{value:.10g}" if isinstance(value, float) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass(eq=False)
class Configuration:
    #: By trial.
    records: list[Record]
    #: The keys whose values were chosen for each trial, and so are no settings of it.
    tuned: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(init=False)
    #: Each setting as text.
    texts: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.settings = {key: value for key, value in self.records[0].settings.items() if key not in self.tuned}
        self.texts = {key: as_text(value) for key, value in self.settings.items()}
        self.texts |= self.identity.model_dump(include={*DIGESTS})
        if label := self.texts.get("solver.label"):
            self.texts["solver"] = label

    @property
    def identity(self) -> Identity:
        return self.records[0].identity

    @property
    def method(self) -> str:
        return self.texts.get("method") or self.texts["solver"]

    @property
    def data_set(self) -> Hashable:
        """The same for all damage to the same data, and for all seeds."""
        return tuple(as_text(value) for key, value in self.settings.items() if key.partition(".")[0] == "data")

    def basis(self, score: str) -> Hashable:
        """Equal for configurations whose means of this score were taken over the very same observations."""
        return self.identity.observations, *(r.trial for r in self.records if r.row.get(score) is not None)

    def values(self, score: str) -> list[Any]:
        return [value for record in self.records if (value := record.row.get(score)) is not None]

    def mean(self, score: str) -> float | None:
        values = self.values(score)
        return statistics.fmean(values) if values else None

    @property
    def poor_trials(self) -> int:
        """How many gave a result no better than the obvious fill."""
        return sum(NO_BETTER in record.notes for record in self.records)

    def text(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.texts.get(key, "") for key in keys)

    def name(self, keys: Iterable[str]) -> str:
        """For a legend or a title."""
        parts = [
            text if key in _LEADING_KEYS else f"{key.rpartition('.')[2]}={text}"
            for key in keys
            if (text := self.texts.get(key))
        ]
        return ", ".join(parts)


class Results:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.runs = folder, folder.commands()
        started = {run.name: run.started for run in self.runs}
        keys = folder.trial_keys()
        records = [record for key in keys if (record := folder.record(key))]
        self._unreadable = len(keys) - len(records) + len(folder.command_paths()) - len(self.runs)
        records.sort(key=lambda record: started.get(record.run, 0))
        # A failure is history once the same request has been tried again with other code or data.
        latest = {(record.identity.request, record.trial): record for record in records}
        records = [r for r in records if r.is_finished or latest[r.identity.request, r.trial] is r]
        planned = dict.fromkeys(name for run in self.runs for name in run.configurations)
        place = {name: number for number, name in enumerate(planned)}
        records.sort(key=lambda record: (place.get(record.identity.configuration, len(place)), record.trial))
        by_configuration = grouped(records, lambda record: record.identity.configuration)
        self.configurations = [Configuration(group) for group in by_configuration.values()]
        #: With those that are not shown, so that each keeps its place and its colour.
        self.methods = list(dict.fromkeys(each.method for each in self.configurations))
        self.configurations = [each for each in self.configurations if not _was_read_again(each, latest)]
        self._last_asked = {name: run.started for run in self.runs for name in run.configurations}
        #: What a reader of any table must know.
        self.caveats = self._commands_caveats()
        #: How each method's best candidate is chosen, if at all, and whether these are such choices.
        self.select, self.is_tuned = self.runs[-1].select if self.runs else None, False
        self._index()

    def _index(self) -> None:
        self.records = [record for each in self.configurations for record in each.records]
        self._shorten_paths()
        self._number_versions()
        self.keys = distinguishing_keys(self.configurations)
        self.scores = {key for record in self.records for key, value in record.row.items() if value is not None}

    def showing(self, configurations: list[Configuration], renamed: Mapping[str, str] | None = None) -> "Results":
        """The same folder and options with other configurations, and with other names for some methods."""
        view, names = copy.copy(self), renamed or {}
        for derived in ("usual_scores", "shown_scores", "quality", "with_previews"):
            vars(view).pop(derived, None)
        view.configurations = [Configuration(each.records, each.tuned) for each in configurations]
        view.caveats = view._commands_caveats()
        view._index()
        for each in view.configurations:
            each.texts["method" if "method" in each.texts else "solver"] = names.get(each.method, each.method)
        view.methods = [names.get(method, method) for method in self.methods]
        view.against = self.against and names.get(self.against, self.against)
        return view

    @property
    def is_oracle(self) -> bool:
        return self.is_tuned and self.select == "oracle"

    @functools.cached_property
    def ranges(self) -> dict[str, dict[str, Range]]:
        """For each method, the latest ranges that were searched."""
        searched = {method: own for run in self.runs for method, own in run.ranges.items()}
        return {method: {key: Range(*ends) for key, ends in own.items()} for method, own in searched.items()}

    def _commands_caveats(self) -> list[str]:
        """Of the last command to ask for each configuration, which may have added the trials that another lacked."""
        last = {name: run for run in self.runs for name in run.configurations}
        runs = {run.name: run for each in self.configurations if (run := last.get(each.identity.configuration))}
        return list(dict.fromkeys(caveat for run in runs.values() for caveat in run.caveats))

    def _shorten_paths(self) -> None:
        for key in PATH_KEYS:
            paths = {each.texts[key] for each in self.configurations if each.texts.get(key)}
            if paths and len({PurePath(path).name for path in paths}) == len(paths):
                for each in self.configurations:
                    each.texts[key] = PurePath(each.texts.get(key, "")).name

    def last_asked(self, each: Configuration) -> float:
        """When a command last called for it, though it may have found the trials done."""
        return self._last_asked.get(each.identity.configuration, 0)

    def _number_versions(self) -> None:
        for own in grouped(self.configurations, lambda each: each.method).values():
            # An imported result's digest is that of its own files, so it says nothing of the other cases.
            lineages = grouped(own, lambda each: each.settings["solver"] == "imported" and each.identity.observations)
            ages: dict[Configuration, int] = {}
            for lineage in lineages.values():
                newest_first = sorted(lineage, key=self.last_asked, reverse=True)
                digests = list(dict.fromkeys(each.identity.code_digest for each in newest_first))
                ages |= {each: digests.index(each.identity.code_digest) for each in lineage}
            if oldest := max(ages.values()):
                for each, age in ages.items():
                    each.texts[VERSION] = str(1 + oldest - age)

    @functools.cached_property
    def experiment(self) -> dict[str, Any]:
        """The preset's keys, if every command here ran the same one; otherwise empty."""
        presets = [run.experiment or {} for run in self.runs]
        return presets[-1] if len({preset.get("name") for preset in presets}) == 1 else {}

    @functools.cached_property
    def declared(self) -> dict[str, Score]:
        """The table of scores, with the users' own."""
        own = {name: score for run in self.runs for name, score in run.own_scores.items()}
        return SCORES | {name: Score(score.title, score.style, score.direction) for name, score in own.items()}

    @functools.cached_property
    def wanted_scores(self) -> list[str]:
        """What the latest command asked to show, by `scores=` or by its experiment; empty if it left that open."""
        wanted = (self.runs[-1].scores if self.runs else None) or self.experiment.get("scores") or ()
        return [score for score in wanted if score in self.declared]

    @functools.cached_property
    def usual_scores(self) -> list[str]:
        """Those that are present, and that the roles of some of the data call for."""
        named = {tuple(record.row.get("data.roles") or ()) for record in self.records}
        kinds: list[Roles] = [tuple(Role(name) if name in list(Role) else None for name in each) for each in named]
        return [
            name for name, score in self.declared.items() if name in self.scores and any(map(score.is_usual_for, kinds))
        ]

    @functools.cached_property
    def shown_scores(self) -> list[str]:
        """Those that were asked for, or else the usual ones that say something here."""
        if self.wanted_scores:
            return [score for score in [*self.wanted_scores, "unrecovered_fraction"] if score in self.scores]
        dull = set() if "psnr_ceiling" in self.scores else {"energy_ratio"}
        dull |= {name for name, score in SCORES.items() if score.gives_way_to in self.scores}
        undamaged = all(each.text(_UNDAMAGED) == tuple(_UNDAMAGED.values()) for each in self.configurations)
        if undamaged and self.scores & {"background_psnr", "data.clusters"}:
            dull |= {"psnr", "rse", "ssim", "snr", "psnr_input"}  # They would reward a solver for doing nothing.
        return [score for score in self.usual_scores if score not in dull]

    @functools.cached_property
    def against(self) -> str | None:
        """The method against which the others are tested, if one was chosen."""
        return self.experiment.get("against")

    @functools.cached_property
    def quality(self) -> str | None:
        """The score by which curves judge a result."""
        wanted = [*self.wanted_scores, "ari", "psnr", "holdout_rmse", "holdout_rse"]
        return next((score for score in wanted if score in self.scores and self.declared[score].direction), None)

    @functools.cached_property
    def with_previews(self) -> list[Configuration]:
        firsts = {each: each.records[0] for each in self.configurations}
        return [
            each for each, first in firsts.items() if first.is_finished and self.folder.has_sound_preview(first.key)
        ]

    def _archive(self, each: Configuration) -> Any:
        return np.load(self.folder.preview_path(each.records[0].key), allow_pickle=False)

    def pictured(self, kind: type[Preview], having: str | None = None) -> list[Configuration]:
        """The configurations that have a preview of this kind, with the optional member `having`."""

        def has_it(each: Configuration) -> bool:
            with self._archive(each) as members:
                return kind.is_among(members) and (having is None or having in members.files)

        return list(filter(has_it, self.with_previews))

    def preview(self, each: Configuration, kind: type[Kind]) -> Kind:
        with self._archive(each) as members:
            return kind.read(members)

    @property
    def damaged_files(self) -> int:
        """How many records and previews cannot be read, and so are left out."""
        stored = sum(
            self.folder.preview_path(each.records[0].key).exists()
            for each in self.configurations
            if each.records[0].is_finished
        )
        return self._unreadable + stored - len(self.with_previews)

    def is_numeric(self, key: str) -> bool:
        values = {value for each in self.configurations if type(value := each.settings.get(key)) in (int, float)}
        return len(values) > 1


def _was_read_again(each: Configuration, latest: dict[tuple[str, int], Record]) -> bool:
    """A rival's results that a later command found again, as when a missing file was added, are no version of it."""

    def is_repeated(record: Record) -> bool:
        later = latest[record.identity.request, record.trial]
        old, new = ((one.identity.observations, one.row.get("rse")) for one in (record, later))
        return later is not record and old == new

    return each.settings["solver"] == "imported" and all(map(is_repeated, each.records))


def distinguishing_keys(configurations: list[Configuration], first: Iterable[str] = ()) -> list[str]:
    """Enough keys to tell the configurations apart, without those that only follow from earlier ones."""
    present = dict.fromkeys(key for each in configurations for key in each.texts if key not in DIGESTS)
    keys: list[str] = []
    groups = [configurations]
    for key in dict.fromkeys([*first, *_LEADING_KEYS, *present, *DIGESTS]):
        split = [part for group in groups for part in grouped(group, lambda each: each.texts.get(key, "")).values()]  # noqa: B023
        if len(split) > len(groups):
            keys.append(key)
            groups = split
    return keys
