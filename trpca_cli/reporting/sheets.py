"""The CSV files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trpca_cli.reporting.results import Results, as_text
from trpca_cli.reporting.table import Table
from trpca_cli.spreadsheet import spreadsheet_text

_ALWAYS = (
    *("data", "sampling", "noise", "transform", "solver", "seed", "trial", "observed_fraction"),
    *("psnr", "rse", "ssim", "psnr_input", "runtime_s", "iterations", "status"),
)


def _cell(value: Any) -> Any:
    return spreadsheet_text(as_text(value)) if isinstance(value, str | list | dict) else value


def results_sheet(results: Results) -> pd.DataFrame:
    rows = [
        record.settings
        | record.row
        | {"trial": record.trial, "key": record.key, "data_description": record.data}
        | {"notes": " ".join(record.notes)}
        | {"data_digest": record.identity.data_digest, "code_digest": record.identity.code_digest}
        for record in results.records
    ]
    # As objects, so that a column of integers with gaps is not printed as floats.
    sheet = pd.DataFrame([{key: _cell(value) for key, value in row.items()} for row in rows], dtype=object)
    leading = (
        [key for key in ("case", "method") if key in sheet] + [*_ALWAYS] + [s for s in results.declared if s in sheet]
    )
    return sheet.reindex(
        columns=list(dict.fromkeys(leading + sorted(sheet.columns, key=lambda key: ("." in key, key))))
    )


def table_sheet(table: Table) -> pd.DataFrame:
    """With unrounded numbers."""
    rows = [[_cell(entry.text if entry.value is None else entry.value) for entry in row] for row in table.rows]
    return pd.DataFrame(rows, columns=[spreadsheet_text(column.full_title) for column in table.columns])


def _labelled(results: Results, owners: list[tuple[Any, Any]], counts: list[int]) -> dict[str, np.ndarray]:
    """Columns that say which configuration and trial each run of rows belongs to."""
    labels: dict[str, list[Any]] = {
        key: [spreadsheet_text(each.texts.get(key, "")) for each, _ in owners] for key in results.keys
    }
    labels |= {"key": [record.key for _, record in owners], "trial": [record.trial for _, record in owners]}
    return {name: np.repeat(np.array(values, object), counts) for name, values in labels.items()}


def slices_sheet(results: Results) -> pd.DataFrame:
    owners = [(each, record) for each in results.configurations for record in each.records if record.slices]
    tables = [record.slices for _, record in owners]
    counts = [max(map(len, table.values())) for table in tables]
    columns: dict[str, list[float]] = {"slice": [number for count in counts for number in range(count)]}
    for name in dict.fromkeys(["psnr", "rse", *(name for table in tables for name in table)]):
        columns[name] = [
            value for table, n in zip(tables, counts, strict=True) for value in table.get(name, [np.nan] * n)
        ]
    return pd.DataFrame(columns | _labelled(results, owners, counts))


def stacked_sheet(results: Results, name: str) -> pd.DataFrame | None:
    """A task's table from each configuration's first trial, one below the other."""
    paths: dict[Any, Path] = {
        each: path
        for each in results.configurations
        if results.folder.is_whole(each.records[0])
        and (path := results.folder.files_path(each.records[0].key) / name).exists()
    }
    if not paths:
        return None
    parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths.values()]
    sheet = pd.concat(parts, ignore_index=True)
    owners = [(each, each.records[0]) for each in paths]
    return sheet.assign(**_labelled(results, owners, list(map(len, parts)))) if len(parts) > 1 else sheet
