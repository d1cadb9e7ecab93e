"""Expand an experiment and the command line's sweeps into cells."""

import copy
import functools
import itertools
import math
import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from trpca_cli.cli.arguments import MOST_CELLS, Arguments, Override, parse_override
from trpca_cli.cli.collections import members, relocated
from trpca_cli.cli.composing import CHOOSABLE, Composer
from trpca_cli.cli.departures import Sweep, departures
from trpca_cli.config.cell import GROUPS, INPUT_KEYS, PATH_KEYS, Cell
from trpca_cli.config.experiment import Experiment
from trpca_cli.config.named_data import locate_sample
from trpca_cli.config.tuning import Range
from trpca_cli.data.catalogue import kind_of
from trpca_cli.errors import InputError
from trpca_cli.validation import unknown_key

_MOST_TRIALS = 1_000_000
#: Pairs of keys that say the same thing, so that setting one clears the other.
_PAIRS = (("sampling.rate", "sampling.p"), ("data.path", "data.sample"))
_ALTERNATIVES = {key: other for pair in _PAIRS for key, other in (pair, pair[::-1])}


def expand(arguments: Arguments, composer: Composer) -> tuple[list[Cell], Experiment | None]:
    typed = _sweep(arguments.overrides)
    for one, other in _PAIRS:
        if typed.get(one, [None]) != [None] != typed.get(other, [None]):
            raise InputError(f"give {one} or {other}, not both: each follows from the other")
    experiment, scale = _take_experiment(typed, arguments, composer)
    if (
        typed.keys() & {"data.path", "data.sample"}
        and experiment
        and len(_parsed(experiment.common).get("data", ())) > 1
    ):
        typed.setdefault("data", ["file"])  # The user's file takes the place of all the built-in samples.
    named = list(typed)
    at_paper = [sweep for _, sweep in _branches(experiment, "paper", dict(typed))] if experiment else []
    branches = list(_branches(experiment, scale, typed)) if experiment else [({}, {})]
    if not branches:
        raise InputError("experiment: no case runs any of these methods")
    sweeps = [(labels, _merged(sweep, typed)) for labels, sweep in branches]
    _require_few(sum(math.prod(map(len, sweep.values())) for _, sweep in sweeps))
    cells = _for_each_file(
        [
            (_cell(dict(zip(sweep, values, strict=True)), labels, named, composer), "data" in sweep)
            for labels, sweep in sweeps
            for values in itertools.product(*sweep.values())
        ],
        joins_series=not (arguments.is_multirun or experiment),
    )
    for cell in cells:
        locate_sample(cell)
    trials = sum(_count(cell, "trials") * (_count(cell, "search_budget") if cell.ranges else 1) for cell in cells)
    if trials > _MOST_TRIALS:
        raise InputError(f"trials: the sweep has {trials:,} trials in all, and the limit is {_MOST_TRIALS:,}")
    if experiment and experiment.source:
        own = departures(zip((sweep for _, sweep in sweeps), at_paper, strict=True), cells[0].config)
        experiment = experiment.model_copy(update={"departures": [*own, *experiment.departures]})
    return cells, experiment


def _count(cell: Cell, key: str) -> float:
    return value if isinstance(value := cell.config.get(key), int | float) else 1


def _take_experiment(typed: Sweep, arguments: Arguments, composer: Composer) -> tuple[Experiment | None, str | None]:
    """The experiment and its scale. Its keys leave `typed`."""
    names = typed.pop("experiment", [None])
    if len(names) > 1:
        raise InputError("experiment cannot be swept: run one at a time, and merge their folders with trpca-report")
    if names == [None] and arguments.config_name == "config":
        return None, None
    config = composer.compose({"experiment": names[0]})
    if not (keys := config.get("experiment")):
        return None, None
    own = {key.partition(".")[2]: typed.pop(key)[0] for key in list(typed) if key.startswith("experiment.")}
    return Experiment.of(keys | own), typed.get("scale", [config.get("scale")])[0]


def experiment_of(arguments: Arguments, composer: Composer) -> Experiment | None:
    return _take_experiment(_sweep(arguments.overrides), arguments, composer)[0]


def _require_few(cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"the sweep has {cells:,} configurations, and the limit is {MOST_CELLS:,}")


def _for_each_file(cells: list[tuple[Cell, bool]], joins_series: bool) -> list[Cell]:
    """Each cell comes with whether its `data` was chosen: a folder under the default choice is still one video."""
    outputs = [Path(folder) for key in ("output_dir", "export") if (folder := cells[0][0].config.get(key))]
    files_of = functools.cache(lambda path, is_image: members(Path(path), is_image, outputs, joins_series))
    cases: list[tuple[Cell, Path | None]] = []
    for cell, is_chosen in cells:
        path, is_image = cell.config["data"].get("path"), cell.config["data"].get("name") == "image"
        cases += [(cell, file) for file in (files_of(path, is_chosen and is_image) if path else [None])]
        _require_few(len(cases))
    # File by file, so that each is loaded once for each trial.
    order = {file: place for place, file in enumerate(dict.fromkeys(file for _, file in cases))}
    return [_on_file(*case) for case in sorted(cases, key=lambda case: order[case[1]])]


def _on_file(cell: Cell, file: Path | None) -> Cell:
    config = copy.deepcopy(cell.config)
    config["data"] |= {"path": str(file)} if file else {}
    return replace(cell, config=config)


def _sweep(overrides: list[Override]) -> Sweep:
    return {override.key: override.values for override in overrides}


@functools.cache
def _parsed(text: str) -> Sweep:
    try:
        return _sweep([parse_override(word, may_sweep=True) for word in shlex.split(text)])
    except ValueError as error:
        raise InputError(f"experiment: {error}") from None


def _merged(*layers: Sweep) -> Sweep:
    merged: Sweep = {}
    for layer in layers:
        replaced = {_ALTERNATIVES.get(key) for key, values in layer.items() if values != [None]}
        # Another kind of data, or the shape of generated ones, asks for other data than a preset's sample.
        if "data.shape" in layer or layer.get("data", merged.get("data")) != merged.get("data"):
            replaced.add("data.sample")
        merged = {key: values for key, values in merged.items() if key not in replaced} | layer
    return merged


def _branches(experiment: Experiment, scale: str | None, typed: Sweep) -> Iterator[tuple[dict[str, str], Sweep]]:
    """Each case with each method. `solver=` on the command line keeps that solver's methods, or adds it as one."""
    methods = {name: _parsed(text) for name, text in experiment.methods.items() if experiment.runs(name)}
    if methods and (wanted := typed.pop("solver", None)):
        methods = {name: method for name, method in methods.items() if method.get("solver", [None])[0] in wanted}
        present = [method["solver"][0] for method in methods.values()]
        methods |= {name: {"solver": [name]} for name in wanted if name not in present}
    if scale != "paper":
        instead = _parsed(experiment.quick_instead)
        methods = {name: {key: instead.get(key, own[key]) for key in own} for name, own in methods.items()}
    base = _merged(_parsed(experiment.common), _parsed(experiment.paper if scale == "paper" else experiment.quick))
    for case, text in experiment.cases.items() or [("", "")]:
        own = dict(_parsed(text))
        patterns = list(map(str, own.pop("method", [])))
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in experiment.methods):
                raise InputError(f"experiment.cases.{case}: {pattern} is not among the methods")
        for name, method in methods.items() or [("", {})]:
            labels = {key: label for key, label in (("case", case), ("method", name)) if label}
            if not patterns or any(fnmatchcase(name, pattern) for pattern in patterns):
                yield labels, _merged(base, own, method)


def _cell(values: dict[str, Any], labels: dict[str, str], typed: list[str], composer: Composer) -> Cell:
    choices = {key: None if value is None else str(value) for key, value in values.items() if key in CHOOSABLE}
    if values.get("data.sample") is not None and "data" not in choices:
        kind = kind_of(str(values["data.sample"]))
        choices |= {} if composer.compose(choices).get("data", {}).get("name") == kind else {"data": kind}
    config = copy.deepcopy(composer.compose(choices))
    config.pop("experiment", None)
    if missing := [group for group in GROUPS if not isinstance(config.get(group), dict)]:
        raise InputError(f"the config has no {missing[0]}; start its defaults list with `config`")
    if config["sampling"].get("name") == "tcur" and {"sampling.rate", "sampling.delta"} <= set(typed):
        values = values | {"sampling.rate": None}  # δ fixes the rate; the rate is then for the sweep's other schemes.
    ranges = {key: value for key, value in values.items() if isinstance(value, Range)}
    for key, value in values.items():
        if key not in choices:
            _assign(config, key, ranges[key].at(0.5) if key in ranges else value)
    for key in (key for key in ranges if f"${{{key}}}" in repr(config)):
        raise InputError(f"{key} is a range, so no other key can follow it as ${{{key}}}")
    if "${" in repr(config):
        try:
            config = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(config), resolve=True))
        except OmegaConfBaseException as error:
            raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    for key in sorted(PATH_KEYS, key=INPUT_KEYS.__contains__):
        group, _, name = key.rpartition(".")
        section = config[group] if group else config
        if section.get(name) == "":
            raise InputError(f"{key} is empty")
        if section.get(name) is not None and (key, section[name]) != ("data.domain", "all"):
            # Path.expanduser raises for a file such as ~draft.npy, where this leaves the name alone.
            section[name] = str(Path(os.path.expanduser(str(section[name]))).absolute())  # noqa: PTH111
            if key in INPUT_KEYS and config.get("input_dir"):
                section[name] = str(relocated(Path(section[name]), Path(config["input_dir"]), key))
    return Cell(config, labels, composer.plug_ins(config), typed, ranges)


def _assign(config: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = key.split(".")
    if parents and parents[0] not in GROUPS:
        raise unknown_key(key, [f"{group}.{each}" for group in GROUPS for each in config[group] if each != "name"])
    section = config
    for parent in parents:
        if not isinstance(section.get(parent), dict):
            section[parent] = {}
        section = section[parent]
    section[name] = value
    has_both = {"path", "sample"} <= section.keys() or {"delta", "rate"} <= section.keys()
    if value is not None and key in _ALTERNATIVES and has_both:
        section[_ALTERNATIVES[key].partition(".")[2]] = None
