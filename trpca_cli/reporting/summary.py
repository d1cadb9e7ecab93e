"""The summary table: every configuration, with the spread of its scores and what the solver said."""

import csv
from collections import Counter
from dataclasses import replace
from importlib.resources import files

from trpca_cli.notes import Detail
from trpca_cli.reporting.results import Configuration, Results, as_text, grouped
from trpca_cli.reporting.table import Column, Entry, Row, Table, places
from trpca_cli.scoring.table import deviation, number_text

_MOST_NOTES = 24
#: With more configurations, what a solver said about just one of them is left to results.csv.
_FEW = 4
#: Choices left to the solver that are worth a column.
_CHOICES = (
    "solver.model",
    "solver.outliers",
    "solver.start",
    "solver.rank",
    "solver.ridge",
    "solver.lam",
    "transform.p",
)


def summarise(results: Results) -> Table:
    return _Summary(results).table()


class _Summary:
    def __init__(self, results: Results) -> None:
        self.results, self.configurations, self.experiment = results, results.configurations, results.experiment
        self.declared, self.scores = results.declared, results.shown_scores
        self.best = self._best()
        self.published = _published(self.experiment.get("published"))

    def table(self) -> Table:
        across = self.experiment.get("columns")
        columns, blocks, labels = self._pivoted(across) if across in self.results.keys else self._flat()
        return Table(self.experiment.get("title", "Results"), columns, blocks, self._notes(), labels)

    def _best(self) -> set[tuple[Configuration, str]]:
        """The winners, only among configurations that were scored on the very same observations."""
        best = set()
        for score in (score for score in self.scores if self.declared[score].direction):
            sign = self.declared[score].direction
            scored = [each for each in self.configurations if each.values(score)]
            won = places({each: (each.basis(score), sign * (each.mean(score) or 0)) for each in scored})
            best |= {(each, score) for each, place in won.items() if place == 1}
        return best

    def _entry(self, each: Configuration, score: str) -> Entry:
        mean = each.mean(score)
        return Entry(
            number_text(self.declared[score], mean, deviation(each.values(score))),
            mean,
            int((each, score) in self.best),
        )

    def _published_entry(self, dataset: str, method: str, score: str, where: dict[str, str]) -> Entry:
        for row in self.published[dataset]:
            if row["method"] == method and row.get(score) and all(row.get(k) == v for k, v in where.items()):
                spread = row.get(f"{score}_std")
                mean = float(row[score])
                return Entry(number_text(self.declared[score], mean, float(spread) if spread else None), mean)
        return Entry("")

    def _published_group(self, dataset: str) -> str:
        return f"published ({dataset})" if dataset else "published"

    def _row_keys(self) -> list[str]:
        """Rows always show where their observations differ, so that unlike ones are not compared unawares."""
        shown = [*self.results.keys] + ([] if self.experiment else ["data", "solver"])
        if not self.experiment.get("cases"):
            shown += [key for key in ("sampling", "noise") if len({c.texts[key] for c in self.configurations}) > 1]
        if not self.experiment:
            shown += _differences_in_observations(self.configurations)
        if self.experiment.get("methods"):
            shown.append("method")
        elif self.results.is_tuned:
            shown.append("solver")
        leading = [
            key for key in ("case", "method", "data", "data.path", "solver", "sampling", "noise") if key in shown
        ]
        return list(dict.fromkeys(leading + shown))

    def _flat(self) -> tuple[list[Column], list[list[Row]], int]:
        keys = self._row_keys()
        extra = [
            (dataset, score) for dataset, rows in self.published.items() for score in self.scores if score in rows[0]
        ]
        across = [self.experiment["columns"]] if self.experiment.get("columns") else []
        chosen = {each: _chosen(each) for each in self.configurations}
        columns = [Column(key, is_numeric=self.results.is_numeric(key)) for key in keys]
        columns += [Column(self.declared[score].title, "ours" if extra else "", True) for score in self.scores]
        columns += [
            Column(self.declared[score].title, self._published_group(dataset), True) for dataset, score in extra
        ]
        has_choices = any(chosen.values())
        columns += [Column("Chose")] * has_choices + [Column("Status")]
        rows = []
        for each in self.configurations:
            where = {key: each.texts.get(key, "") for key in across}
            row = [_setting(each, key) for key in keys] + [self._entry(each, score) for score in self.scores]
            row += [self._published_entry(dataset, each.texts.get("method", ""), s, where) for dataset, s in extra]
            rows.append(row + [Entry(chosen[each])] * has_choices + [Entry(_status(each))])
        return columns, [rows], len(keys)

    def _pivoted(self, across: str) -> tuple[list[Column], list[list[Row]], int]:
        """The papers' layout: a block of rows for each score, and a column for each value of one key."""
        keys = [key for key in self._row_keys() if key != across]
        values = list(dict.fromkeys(each.texts.get(across, "") for each in self.configurations))
        name = across.rpartition(".")[2]
        titles = [f"no {name}" if not value else f"{name}={value}" if "." in across else value for value in values]
        columns = [Column("Score"), *map(Column, keys)]
        columns += [Column(title, "ours" if self.published else "", True) for title in titles]
        columns += [Column(title, self._published_group(name), True) for name in self.published for title in titles]
        blocks: dict[str, list[Row]] = {}
        lines = grouped(self.configurations, lambda each: each.text(keys))
        for score in self.scores:
            for line in lines.values():
                if not any(each.values(score) or each.values("reason") for each in line):
                    continue
                at = {each.texts.get(across, ""): each for each in line}
                row = [Entry(self.declared[score].title), *(_setting(line[0], key) for key in keys)]
                row += [self._entry_or_status(at[value], score) if value in at else Entry("") for value in values]
                method = line[0].texts.get("method", "")
                row += [
                    self._published_entry(name, method, score, {across: v}) for name in self.published for v in values
                ]
                blocks.setdefault(score, []).append(row)
        return columns, list(blocks.values()), 1 + len(keys)

    def _entry_or_status(self, each: Configuration, score: str) -> Entry:
        """Without a status column, a trial that did not converge is flagged in its own entries."""
        entry, statuses = self._entry(each, score), set(each.values("status")) - {"converged"}
        if each.poor_trials and entry.text and self.declared[score].measure:
            entry = replace(entry, text=f"{entry.text} ‡")
        if not statuses:
            return entry
        return Entry(f"{entry.text} †" if entry.text else min(statuses), entry.value, entry.place)

    def _notes(self) -> list[str]:
        results = self.results
        counts = sorted({len(each.records) for each in self.configurations})
        trials = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        data = list(dict.fromkeys(record.data for record in results.records if record.data))
        notes = [f"Data: {'; '.join(data[:8])}{'; and others' if len(data) > 8 else ''}."] if data else []
        notes += [_damage(self.configurations)]
        notes += ["One trial." if counts == [1] else f"Mean ± standard deviation over {trials} trials."]
        notes += ["The best is marked only among rows with the same observations."] * bool(self.best)
        if self.experiment.get("columns") in results.keys:
            statuses = {status for each in self.configurations for status in each.values("status")}
            if unsettled := sorted(statuses - {"converged", "skipped"}):
                notes.append(f"† Not every trial converged ({', '.join(unsettled)}).")
            if any(each.poor_trials for each in self.configurations):
                notes.append("‡ At least one trial was no better than baseline interpolation.")
        if source := self.experiment.get("source"):
            scale = " and ".join(dict.fromkeys(run.scale for run in results.runs))
            notes.append(f"{source} Ours ran at scale={scale} on the data named above, and on other hardware.")
        notes += dict.fromkeys(note for run in results.runs for note in run.notes)
        notes += results.caveats
        if damaged := results.damaged_files:
            notes.append(
                f"Damaged files under trials/ and runs/ are left out: {damaged}. The same command makes a trial again."
            )
        return [note for note in notes if note] + remarks(results)


def remarks(results: Results) -> list[str]:
    """Why trials failed, and what the solvers said; each sentence once, with whom it concerns."""
    keys, many = results.keys, len(results.configurations) > 1
    reasons: dict[str, list[Configuration]] = {}
    notes: dict[str, list[Configuration]] = {}
    details: set[str] = set()
    for each in results.configurations:
        for row in {record.row.get("reason"): record.row for record in each.records}.values():
            if row.get("reason"):
                reasons.setdefault(f"{row['status'].capitalize()}: {row['reason']}", []).append(each)
        details.update(each.records[0].details)
        for note in each.records[0].notes:
            notes.setdefault(note, []).append(each)
    remarks = []
    # Details come last, so that they crowd out no warning.
    for text, concerned in sorted((reasons | notes).items(), key=lambda pair: pair[0] in details):
        kind = Detail if text in details else str
        if not many or len(concerned) == len(results.configurations):
            remarks.append(kind(text))
        elif text in reasons or len(results.configurations) <= _FEW:
            others = f" and {len(concerned) - 1} more" if len(concerned) > 1 else ""
            remarks.append(kind(f"{concerned[0].name(keys)}{others}: {text}"))
    if len(remarks) > _MOST_NOTES:
        remarks[_MOST_NOTES:] = [type(remarks[_MOST_NOTES])("results.csv gives the other reasons.")]
    return remarks


def _differences_in_observations(configurations: list[Configuration]) -> list[str]:
    values: dict[str, set[str]] = {}
    for each in configurations:
        for key in each.settings:
            if key in ("mode", "seed") or key.startswith(("data.", "sampling.", "noise.")):
                values.setdefault(key, set()).add(each.texts[key])
    files = grouped(
        (each for each in configurations if each.texts["data_digest"]), lambda c: c.text(("data", "data.path"))
    )
    has_changed = any(len({each.texts["data_digest"] for each in group}) > 1 for group in files.values())
    values.pop("data.sample", None)  # Its file has the same name.
    return [key for key, texts in values.items() if len(texts) > 1] + ["data_digest"] * has_changed


def _published(name: str | None) -> dict[str, list[dict[str, str]]]:
    """A packaged table's rows, by data set."""
    tables = {table.name: table for table in files("trpca_cli.reporting").joinpath("published").iterdir()}
    if f"{name}.csv" not in tables:
        return {}
    rows = csv.DictReader(tables[f"{name}.csv"].read_text(encoding="utf-8").splitlines())
    return grouped(rows, lambda row: row.get("dataset", ""))


def _setting(each: Configuration, key: str) -> Entry:
    value = each.settings.get(key)
    return Entry(each.texts.get(key, ""), value if type(value) in (int, float) else None)


def _chosen(each: Configuration) -> str:
    parts = []
    for key in dict.fromkeys([*each.tuned, *_CHOICES]):
        values = [record.settings.get(key) for record in each.records] if key in each.tuned else each.values(key)
        if each.settings.get(key, "auto") == "auto" and values:
            texts = dict.fromkeys(_chosen_text(value, is_exact=key in each.tuned) for value in values)
            parts.append(f"{key.rpartition('.')[2]}={'/'.join(list(texts)[:3])}{'/…' * (len(texts) > 3)}")
    return " ".join(parts)


def _chosen_text(value: object, is_exact: bool) -> str:
    return f"{value:.3g}" if isinstance(value, float) and not is_exact else as_text(value) or "null"


def _status(each: Configuration) -> str:
    counts = Counter(each.values("status"))
    text = next(iter(counts)) if len(counts) == 1 else ", ".join(f"{n} {status}" for status, n in counts.items())
    some = f"{each.poor_trials} " * (each.poor_trials < len(each.records))
    return text + f", but {some}no better than baseline interpolation" * bool(each.poor_trials)


def _damage(configurations: list[Configuration]) -> str:
    damaged = [each for each in configurations if each.text(("sampling", "noise")) != ("full", "none")]
    if not damaged:
        return ""
    keys = [key for key in damaged[0].texts if key.partition(".")[0] in ("sampling", "noise")]
    keys = [key for key in keys if damaged[0].texts[key] not in ("", "full", "none")]
    same = [key for key in keys if len({each.texts.get(key) for each in damaged}) == 1]
    how = f" ({' '.join(f'{key}={damaged[0].texts[key]}' for key in same)})" if same else ""
    return f"The damage was simulated{how}. To repair a file that is already damaged, add mode=restore."
