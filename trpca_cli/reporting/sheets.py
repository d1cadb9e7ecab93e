"""The CSV files, as text. Loading pandas for them would take a tenth of a small command's time."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from trpca_cli.reporting.results import Configuration, Results, as_text
from trpca_cli.reporting.table import Table
from trpca_cli.spreadsheet import spreadsheet_text
from trpca_cli.store.records import Record

_ALWAYS = (
    *("data", "sampling", "noise", "transform", "solver", "seed", "trial", "observed_fraction"),
    *("psnr", "rse", "ssim", "psnr_input", "runtime_s", "iterations", "status"),
)
Rows = list[dict[str, Any]]


def _cell(value: Any) -> Any:
    return spreadsheet_text(as_text(value)) if isinstance(value, str | list | dict) else value


def _csv(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """None and NaN are empty."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([value if value == value else None for value in row] for row in rows)
    return text.getvalue()


def _by_name(columns: Sequence[str], rows: Rows) -> str:
    return _csv(columns, (map(row.get, columns) for row in rows))


def _result_rows(results: Results) -> tuple[list[str], Rows]:
    rows = [
        record.settings
        | record.row
        | {"trial": record.trial, "key": record.key, "data_description": record.data}
        | {"notes": " ".join(record.notes)}
        | {"data_digest": record.identity.data_digest, "code_digest": record.identity.code_digest}
        for record in results.records
    ]
    present = {key for row in rows for key in row}
    leading = [key for key in ("case", "method") if key in present] + [*_ALWAYS]
    leading += [score for score in results.declared if score in present]
    columns = list(dict.fromkeys(leading + sorted(present, key=lambda key: ("." in key, key))))
    return columns, [{key: _cell(value) for key, value in row.items()} for row in rows]


def results_sheet(results: Results) -> str:
    return _by_name(*_result_rows(results))


def selected_sheet(everything: Results, best: Results) -> str:
    """The rows of `results.csv` that were chosen, and how."""
    (columns, rows), chosen = _result_rows(everything), {record.key for record in best.records}
    return _by_name([*columns, "select"], [row | {"select": best.select} for row in rows if row["key"] in chosen])


def table_sheet(table: Table) -> str:
    """With unrounded numbers."""
    rows = [[_cell(entry.text if entry.value is None else entry.value) for entry in row] for row in table.rows]
    return _csv([spreadsheet_text(column.full_title) for column in table.columns], rows)


def _labels(results: Results, each: Configuration, record: Record) -> dict[str, Any]:
    """Columns that say which configuration and trial a row belongs to."""
    labels = {key: spreadsheet_text(each.texts.get(key, "")) for key in results.keys}
    return labels | {"key": record.key, "trial": record.trial}


def slices_sheet(results: Results) -> str:
    names = list(dict.fromkeys(["psnr", "rse", *(name for record in results.records for name in record.slices)]))
    owners = [(record, _labels(results, each, record)) for each in results.configurations for record in each.records]
    rows = (
        (number, *values, *labels.values())
        for record, labels in owners
        for number, values in enumerate(zip_longest(*(record.slices.get(name, ()) for name in names)))
    )
    return _csv(["slice", *names, *results.keys, "key", "trial"], rows)


def stacked_sheet(results: Results, name: str) -> str | None:
    """A task's table from each configuration's first trial, one below the other."""
    paths = {
        each: path
        for each in results.configurations
        if results.folder.is_whole(each.records[0])
        and (path := results.folder.files_path(each.records[0].key) / name).exists()
    }
    columns, rows = list[str](), Rows()
    for each, path in paths.items():
        labels = _labels(results, each, each.records[0]) if len(paths) > 1 else {}
        with path.open(encoding="utf-8", newline="") as file:
            reader = csv.DictReader(file)
            rows += [row | labels for row in reader]
            columns += reader.fieldnames or ()
    return _by_name(list(dict.fromkeys([*columns, *labels])), rows) if paths else None
