"""Split a command line into Hydra's flags and its overrides."""

import argparse
import functools
import math
import os
import re
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from trpca_cli.config.cell import PATH_KEYS
from trpca_cli.config.tuning import Range, is_tunable
from trpca_cli.errors import InputError

MOST_CELLS = 100_000
#: Flags that ask Hydra something, and run nothing.
_QUESTIONS = ("-h", "--help", "--hydra-help", "-c", "--cfg", "-i", "--info", "-sc", "--shell-completion")
#: Paths that hold for the whole command, so that a comma in them is no sweep.
_SINGLE = ("output_dir", "export", "input_dir")
_OF_THIS_MACHINE = ("output_dir", "input_dir", "jobs", "scheduler")


@dataclass(frozen=True)
class Override:
    key: str
    #: Several in a sweep.
    values: list[Any]


@dataclass(frozen=True)
class Arguments:
    words: list[str]
    is_question: bool
    overrides: list[Override]
    #: Overrides of Hydra's own settings, such as the launcher, as typed.
    for_hydra: list[str]
    config_dir: Path | None
    config_name: str
    is_multirun: bool = False
    #: The words that decide the results, without those that suit only this machine.
    portable_words: list[str] = field(default_factory=list)


def quoted(text: object) -> str:
    """As one string in Hydra's grammar."""
    return QuotedString(str(text), Quote.single).with_quotes()


def with_quoted_path(word: str, may_sweep: bool) -> str:
    """Shells strip ordinary quotes, and Hydra refuses most letters and signs that a path may hold without them."""
    key, _, value = word.partition("=")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    if key.lstrip("+") not in (*PATH_KEYS, "solver.label") or is_quoted or value in ("", "null"):
        return word
    return f"{key}={','.join(map(quoted, value.split(',') if may_sweep and key not in _SINGLE else [value]))}"


def _is_one_name(word: str) -> bool:
    """Whether its commas belong to a label, or to the path of something that exists."""
    key, _, value = word.partition("=")
    # Those of pathlib raise for a long list of names, or for one such as ~draft.npy.
    return "," in value and (key == "solver.label" or os.path.exists(os.path.expanduser(value)))  # noqa: PTH110, PTH111


_parser = functools.cache(OverridesParser.create)


def parse_override(word: str, may_sweep: bool) -> Override:
    try:
        parsed = _parser().parse_overrides([with_quoted_path(word, may_sweep)])[0]
        if not parsed.is_sweep_override():
            return Override(parsed.key_or_group, [None if parsed.is_delete() else parsed.value()])
        if parsed.is_interval_sweep():
            return Override(parsed.key_or_group, [_range(word, parsed.key_or_group, parsed.value(), may_sweep)])
        if parsed.is_discrete_sweep() and next(islice(parsed.sweep_iterator(), MOST_CELLS, None), None) is not None:
            raise InputError(f"{word} has more values than the limit of a sweep, {MOST_CELLS:,} configurations")
        values = [_parser().parse_overrides([f"key={text}"])[0].value() for text in parsed.sweep_string_iterator()]
    except HydraException as error:
        cause = str(error).splitlines()[0] if "=" in word else "write it as key=value"
        raise InputError(f"cannot read {word}: {cause}") from None
    if not may_sweep:
        raise InputError(f"{word} has several values. Add -m to sweep over them, or write a list in brackets")
    if not values:
        raise InputError(f"{word} has no values")
    return Override(parsed.key_or_group, values)


def _range(word: str, key: str, interval: Any, may_sweep: bool) -> Range:
    if not may_sweep:
        raise InputError(f"{word} is a range. Add -m, select and search_budget to search it")
    if not is_tunable(key) or key.count(".") != 1:
        raise InputError(f"{word}: only a key of solver or transform can be searched. List the values instead")
    if interval.tags - {"log"}:
        raise InputError(f"{word}: the only tag of a range is log")
    is_log = "log" in interval.tags
    if not (0 if is_log else -math.inf) < interval.start < interval.end < math.inf:
        raise InputError(f"{word}: a range must rise between finite ends{', from above 0 under log' * is_log}")
    return Range(interval.start, interval.end, is_log, isinstance(interval.start, int))


def help_topic(words: list[str]) -> Arguments | None:
    """If the command asks for help, the rest of it."""
    rest = [word for word in words if word not in ("-h", "--help")]
    return None if rest == words else parse_arguments(["-m", *rest])


def parse_arguments(words: list[str]) -> Arguments:
    if any(word.partition("=")[0] in _QUESTIONS for word in words):
        return Arguments(words, True, [], [], None, "config")
    parser = argparse.ArgumentParser(prog="trpca-run", add_help=False, usage="%(prog)s [-m] [key=value ...] [--help]")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-r", "--run", action="store_true")
    parser.add_argument("-cd", "--config-dir", type=Path)
    parser.add_argument("-cn", "--config-name", default="config")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('trpca-run')}")
    flags = parser.parse_intermixed_args(words)
    for_hydra = [word for word in flags.overrides if word.lstrip("+~").startswith(("hydra.", "hydra/"))]
    is_multirun = flags.multirun or "hydra.mode=MULTIRUN" in for_hydra
    own = [word for word in flags.overrides if word not in for_hydra]
    may_sweep = is_multirun or any(re.fullmatch(r"\+*experiment=(?!null$).+", word) for word in own)
    if may_sweep and not is_multirun:
        own = [with_quoted_path(word, may_sweep=False) if _is_one_name(word) else word for word in own]
    overrides = [parse_override(word, may_sweep) for word in own]
    for word in for_hydra:
        if word.partition("=")[0] in ("hydra.run.dir", "hydra.sweep.dir"):
            raise InputError(f"{word.partition('=')[0]} is not used; choose the folder with output_dir")
    portable = ["-m"] * is_multirun + ["--config-name", flags.config_name] * (flags.config_name != "config")
    portable += [word for word in own if word.lstrip("+").partition("=")[0] not in _OF_THIS_MACHINE]
    return Arguments(words, False, overrides, for_hydra, flags.config_dir, flags.config_name, is_multirun, portable)
