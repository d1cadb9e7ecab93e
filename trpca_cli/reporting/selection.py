"""Which of a folder's results a report shows. Nothing here changes the folder."""

import fnmatch
import math
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from trpca_cli.config.cell import GROUPS, PATH_KEYS
from trpca_cli.errors import InputError
from trpca_cli.notes import counted
from trpca_cli.reporting.results import VERSION, Configuration, Results, as_text, grouped
from trpca_cli.validation import unknown_key


@dataclass(frozen=True)
class Selection:
    #: Each is KEY=VALUE or KEY=VALUE,VALUE.
    only: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    latest: bool = False
    #: These replace the experiment's.
    scores: list[str] = field(default_factory=list)
    against: str | None = None
    #: `validation`, `oracle` or `none`, in the place of the latest `select` that a command set.
    select: str | None = None

    def of(self, everything: Results) -> Results:
        if self == Selection():
            return everything
        kept = self.kept(everything)
        for score in (score for score in self.scores if score not in everything.scores & everything.declared.keys()):
            present = ", ".join(name for name in everything.declared if name in everything.scores)
            raise InputError(f"--scores: these results have no {score}; they have {present}")
        methods = list(dict.fromkeys(each.method for each in kept))
        if self.against and self.against not in methods:
            raise InputError(f"--against: {self.against} is not among the methods shown: {', '.join(methods)}")
        results = everything.showing(kept)
        results.wanted_scores, results.against = self.scores or results.wanted_scores, self.against or results.against
        results.select = None if self.select == "none" else self.select or results.select
        if left_out := len(everything.configurations) - len(kept):
            results.caveats.append(
                f"{self._filters()} leaves out {counted(left_out, 'configuration')}; results.csv has every one."
            )
        return results

    def kept(self, everything: Results) -> list[Configuration]:
        kept = _latest(everything) if self.latest else everything.configurations
        for key, filters in grouped(self.only, lambda text: text.partition("=")[0]).items():
            wanted = {each for text in filters for each in _matching(everything, "--only", text)}
            kept = [each for each in kept if each in wanted or _lacks(each, key)]
        unwanted = {each for text in self.without for each in _matching(everything, "--without", text)}
        kept = [each for each in kept if each not in unwanted]
        if not kept:
            raise InputError(f"no result is left by {self._filters()}")
        return kept

    def _filters(self) -> str:
        words = [f"--only {text}" for text in self.only] + [f"--without {text}" for text in self.without]
        return " ".join(words + ["--latest"] * self.latest)


def _lacks(each: Configuration, key: str) -> bool:
    """As in a sweep, a key of a group does not apply to the choices that have no such key."""
    return key.partition(".")[0] in GROUPS and key not in each.settings


def _latest(results: Results) -> list[Configuration]:
    """Without earlier code, and without what a later command ran again under the same name with other settings."""
    kept = []
    for own in grouped(results.configurations, lambda each: each.method).values():
        newest = max(int(each.texts.get(VERSION, 0)) for each in own)
        current = [each for each in own if int(each.texts.get(VERSION, 0)) == newest]
        asked = grouped(
            current, lambda each: (each.identity.observations, "method" in each.texts or each.identity.request)
        )
        for rivals in asked.values():
            last = max(map(results.last_asked, rivals))
            kept += [each for each in rivals if results.last_asked(each) == last]
    return kept


def _matching(results: Results, option: str, text: str) -> list[Configuration]:
    key, equals, values = text.partition("=")
    if not equals:
        raise InputError(f"{option} {text}: write KEY=VALUE, such as sampling.rate=0.1,0.2")
    known = list(dict.fromkeys(["method", *(key for each in results.configurations for key in each.texts)]))
    if key not in known:
        raise InputError(f"{option}: {unknown_key(key, known)}")
    if whole := [each for each in results.configurations if _has(each, key, values)]:  # A name may hold commas.
        return whole
    matches = []
    for value in map(str.strip, values.split(",")):
        if not (own := [each for each in results.configurations if _has(each, key, value)]):
            present = dict.fromkeys(filter(None, (_spellings(each, key)[0] for each in results.configurations)))
            raise InputError(f"{option}: no result has {key}={value}; its values are {', '.join(list(present)[:20])}")
        matches += own
    return matches


def _spellings(each: Configuration, key: str) -> list[str]:
    if key == "method":
        return [each.method]
    setting = as_text(each.settings.get(key))
    names = [PurePath(setting).name, PurePath(setting).stem] if key in PATH_KEYS else []
    return [each.texts.get(key, ""), setting, *names]


def _has(each: Configuration, key: str, value: str) -> bool:
    if type(setting := each.settings.get(key)) in (int, float):
        with suppress(ValueError):
            return math.isclose(each.settings[key], float(value[:-1]) / 100 if value[-1:] == "%" else float(value))
    ends_so = key in PATH_KEYS and setting and PurePath(value).parts and PurePath(setting).match(value)
    own = [text.casefold() for text in _spellings(each, key) if text]
    return bool(ends_so or value.casefold() in own or fnmatch.filter(own, value.casefold()))
