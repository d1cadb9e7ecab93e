"""A paper's main table: data and damage down, methods across, and below them averages, ranks and tests."""

import math
import statistics
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import PurePath

from trpca_cli.reporting.results import VERSION, Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.significance import holm, paired_test, ranks
from trpca_cli.reporting.table import Column, Entry, Row, Table, places
from trpca_cli.reporting.wording import describes_method, in_words, key_title, value_text
from trpca_cli.scoring.table import number_text

#: Where these have no column because they never change, a note gives them.
_CONDITIONS = ("data.path", "sampling.rate", "noise.fraction")
#: One row's configurations, by the name of their method.
Line = dict[str, Configuration]


@dataclass(frozen=True)
class Comparison:
    """Results laid out as cases × methods."""

    #: The keys that tell the lines apart.
    keys: list[str]
    methods: list[str]
    lines: list[Line]

    @classmethod
    def of(cls, results: Results) -> "Comparison":
        keys = [key for key in results.keys if not describes_method(key)]
        names = _method_names(results.configurations, keys)
        lines = grouped(results.configurations, lambda each: each.text(keys)).values()
        # Those of one data set stay together, though a later command added some.
        by_data = grouped(lines, lambda line: line[0].text(("case", "data", "data.path"))).values()
        ordered = [{names[each]: each for each in line} for own in by_data for line in own]
        methods = sorted(names, key=lambda each: (results.methods.index(each.method), each.texts.get(VERSION, "")))
        return cls(keys, list(dict.fromkeys(names[each] for each in methods)), ordered)


def _method_names(configurations: list[Configuration], row_keys: list[str]) -> dict[Configuration, str]:
    """A method's name, with whatever tells it from itself within a row."""
    names: dict[Configuration, str] = {}
    for method, own in grouped(configurations, lambda each: each.method).items():
        rows = grouped(own, lambda each: each.text([*row_keys, VERSION])).values()
        keys = list(dict.fromkeys([*(key for row in rows for key in distinguishing_keys(row)), VERSION]))
        names |= {each: ", ".join(filter(None, [method, in_words(each, keys)])) for each in own}
    return names


def first_of(line: Line) -> Configuration:
    return next(iter(line.values()))


def main_scores(results: Results) -> list[str]:
    """Those that were asked for, or else the usual ones that rank methods and do not repeat another."""
    if results.wanted_scores:
        return [score for score in results.wanted_scores if score in results.scores]
    usual = [score for score in results.shown_scores if results.declared[score].direction]
    repeats = {"rse": "psnr", "psnr": "mpsnr"}
    return [score for score in usual if repeats.get(score) not in usual]


def main_table(results: Results) -> Table:
    return _MainTable(results).table()


class _MainTable:
    def __init__(self, results: Results) -> None:
        self.results, self.scores = results, main_scores(results)
        comparison = Comparison.of(results)
        self.methods, self.lines = comparison.methods, comparison.lines
        self.keys = comparison.keys or ["data.path" if results.configurations[0].texts.get("data.path") else "data"]
        self.data_keys = [key for key in self.keys if key.partition(".")[0] in ("data", "data_digest")]
        paths = {each.texts.get("data.path", "") for each in results.configurations}
        self.stems_differ = len({PurePath(path).stem for path in paths}) == len(paths)
        self.notes: list[str] = []

    def table(self) -> Table:
        columns = [Column(key_title(key)) for key in self.keys]
        columns += [Column(self.results.declared[s].title, name, True) for name in self.methods for s in self.scores]
        rows = [
            self._row(self._labels(line), {score: self._entries(line, score) for score in self.scores})
            for line in self.lines
        ]
        footer = [self._averages(), self._mean_ranks() + self._tests()] if len(self.lines) > 1 else []
        notes = [*self._reading_notes(), *dict.fromkeys(self.notes), *self.results.caveats]
        title = self.results.experiment.get("title", "Results")
        return Table(title, columns, [rows], notes, len(self.keys), list(filter(None, footer)))

    def _labels(self, line: Line) -> list[Entry]:
        each = first_of(line)
        texts = {key: value_text(each, key) for key in self.keys}
        if self.stems_differ and "data.path" in texts:
            texts["data.path"] = PurePath(texts["data.path"]).stem
        return [Entry(text) for text in texts.values()]

    def _heading(self, text: str) -> list[Entry]:
        return [Entry(text)] + [Entry("")] * (len(self.keys) - 1)

    def _row(self, labels: list[Entry], by_score: dict[str, dict[str, Entry]]) -> Row:
        return labels + [by_score.get(s, {}).get(name, Entry("")) for name in self.methods for s in self.scores]

    def _marked(self, means: dict[str, tuple[Hashable, float]], score: str) -> dict[str, Entry]:
        """Each mean comes with what it was measured on. Those that print alike share a place."""
        declared = self.results.declared[score]
        texts = {name: number_text(declared, mean) for name, (_, mean) in means.items()}
        printed = {text: declared.direction * means[name][1] for name, text in texts.items()}
        won = places({name: (shared, printed[texts[name]]) for name, (shared, _) in means.items()})
        return {name: Entry(texts[name], mean, won.get(name, 0)) for name, (_, mean) in means.items()}

    def _entries(self, line: Line, score: str) -> dict[str, Entry]:
        means = {
            name: (each.basis(score), mean) for name, each in line.items() if (mean := each.mean(score)) is not None
        }
        entries = self._marked(dict(means), score)
        for name, each in line.items():
            if statuses := set(each.values("status")) - {"converged"}:
                entry = entries.get(name)
                entries[name] = replace(entry, text=f"{entry.text}†") if entry else Entry(min(statuses))
        return entries

    def _scored(self, lines: list[Line], score: str) -> list[Line]:
        """The lines in which every method that ever has this score has it in all its trials: none is spared one."""
        scored = [{name: each for name, each in line.items() if each.values(score)} for line in lines]
        methods = {name for line in scored for name in line}
        whole = [line for line in scored if all(len(each.values(score)) == len(each.records) for each in line.values())]
        return [line for line in whole if line and line.keys() == methods]

    def _average(self, lines: list[Line], score: str) -> dict[str, Entry]:
        scored = self._scored(lines, score)
        if len(scored) < len(lines) and any(each.values(score) for line in lines for each in line.values()):
            self.notes.append("Averages and ranks leave out the rows in which some method has no score for a trial.")
        means = {
            name: (
                tuple(line[name].basis(score) for line in scored),
                statistics.fmean(line[name].mean(score) or 0 for line in scored),
            )
            for name in (scored[0] if scored else ())
        }
        return self._marked(dict(means), score)

    def _averages(self) -> list[Row]:
        """Over the data sets for each kind of damage, and then over everything."""
        damage = [key for key in self.keys if key not in self.data_keys]
        kinds = list(grouped(self.lines, lambda line: first_of(line).text(damage)).values())
        parts = []
        for lines in kinds if 1 < len(kinds) < len(self.lines) else ():
            texts = [value_text(first_of(lines[0]), key) if key in damage else "" for key in self.keys]
            texts[self.keys.index(self.data_keys[0])] = "Average"
            parts.append(([Entry(text) for text in texts], lines))
        parts.append((self._heading("Average of all" if parts else "Average"), self.lines))
        means = [(labels, {score: self._average(lines, score) for score in self.scores}) for labels, lines in parts]
        return [self._row(labels, by_score) for labels, by_score in means if any(by_score.values())]

    def _ranking_scores(self) -> dict[str, int]:
        return {score: sign for score in self.scores if (sign := self.results.declared[score].direction)}

    def _mean_ranks(self) -> list[Row]:
        by_score = {}
        for score, sign in self._ranking_scores().items():
            scored = self._scored(self.lines, score)
            fair = [line for line in scored if len({each.basis(score) for each in line.values()}) == 1]
            if len(fair) < len(scored):
                self.notes.append("Ranks and tests leave out the rows in which the observations or trials differ.")
            if fair and len(fair[0]) > 1:
                table = [ranks([sign * (line[name].mean(score) or 0) for name in fair[0]]) for line in fair]
                means = dict(zip(fair[0], map(statistics.fmean, zip(*table, strict=True)), strict=True))
                won = places({name: (None, -round(mean, 2)) for name, mean in means.items()})
                by_score[score] = {name: Entry(f"{mean:.2f}", mean, won.get(name, 0)) for name, mean in means.items()}
        return [self._row(self._heading("Mean rank"), by_score)] if by_score else []

    def _chosen(self) -> str:
        """The method that the others are tested against. Papers put their own last."""
        columns = {name: each.method for line in self.lines for name, each in line.items()}
        return next((name for name in self.methods[::-1] if columns[name] == self.results.against), self.methods[-1])

    def _tests(self) -> list[Row]:
        chosen, by_score, counts = self._chosen(), {}, set()
        for score in self._ranking_scores():
            cases = {name: self._pairs(name, chosen, score) for name in self.methods if name != chosen}
            cases = {name: own for name, own in cases.items() if len(own) > 1}
            counts |= set(map(len, cases.values()))
            adjusted = holm([paired_test(own) for own in cases.values()])
            by_score[score] = {name: Entry(_p_text(p), p) for name, p in zip(cases, adjusted, strict=True)}
        if not counts:
            return []
        self.notes.append(
            f"p is that of a two-sided Wilcoxon signed-rank test against {chosen}, with Holm's correction over the "
            f"methods for each score. Each of {_span(counts)} data sets is one pair, averaged over its rows and trials."
        )
        return [self._row(self._heading(f"p against {chosen}"), by_score)]

    def _pairs(self, name: str, chosen: str, score: str) -> list[list[tuple[float, float]]]:
        """For each data set, the two methods' scores wherever they had the same observations."""
        cases: dict[Hashable, list[tuple[float, float]]] = {}
        for line in (line for line in self.lines if name in line and chosen in line):
            own, other = line[name].mean(score), line[chosen].mean(score)
            if own is not None and other is not None and line[name].basis(score) == line[chosen].basis(score):
                cases.setdefault(line[chosen].data_set, []).append((own, other))
        return list(cases.values())

    def _reading_notes(self) -> list[str]:
        configurations = self.results.configurations
        trials = _span({len(each.records) for each in configurations})
        notes = ["One trial." if trials == "1" else f"Means over {trials} trials."]
        same = [key for key in _CONDITIONS if len({each.texts.get(key) for each in configurations}) == 1]
        if words := in_words(configurations[0], [key for key in same if key not in self.keys]):
            notes.append(f"In every row: {words}.")
        notes.append("The best is bold and the second underlined, only among methods with the same observations.")
        if any(len({each.identity.observations for each in line.values()}) > 1 for line in self.lines):
            notes.append("The observations differ between some methods of one row.")
        scored = [each for each in configurations if any(map(each.values, self.scores))]
        if statuses := sorted({status for each in scored for status in each.values("status")} - {"converged"}):
            notes.append(f"† Not every trial converged ({', '.join(statuses)}).")
        if poor := Counter(each.method for each in scored if each.poor_trials):
            counts = ", ".join(f"{method} {count}" for method, count in poor.items())
            notes.append(f"Entries with a trial that was no better than baseline interpolation: {counts}.")
        return notes


def _span(counts: set[int]) -> str:
    return " to ".join(map(str, dict.fromkeys([min(counts), max(counts)])))


def _p_text(p: float) -> str:
    """Rounded up, so that it never passes a level that the true value misses."""
    return f"{math.ceil(round(1000 * p, 9)) / 1000:.3f}" if p >= 0.001 else "<0.001"
