"""Write a cohort's views back, each in its own file's format."""

import csv
import shutil
from pathlib import Path

import numpy as np

from trpca_cli.data.cohort.annotated import read_group, write_group
from trpca_cli.data.cohort.model import Cohort, Origin, View
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.table import Table
from trpca_cli.spreadsheet import spreadsheet_text


def write_cohort(cohort: Cohort, values: np.ndarray, folder: Path) -> Path:
    """Write `restored/`: the input's own files, with `values` in the cells that were read."""
    if values.shape != cohort.shape:
        raise ValueError(f"values of shape {values.shape} do not fill a cohort of shape {cohort.shape}")
    target = folder / "restored"
    if cohort.files and target.exists() and target.samefile(cohort.files[0].parent):
        raise Request(target).error("the result would overwrite it. Choose another output_dir")
    target.mkdir(parents=True, exist_ok=True)
    for path in {view.origin.path for view in cohort.views if view.origin and view.origin.group}:
        shutil.copyfile(path, target / path.name)
    for view, part in zip(cohort.views, cohort.parts, strict=True):
        if view.origin is None:
            _write_generated(view, cohort.samples, values[part], target / f"{view.name}.csv")
        else:
            # The cohort was read in single precision, so only there can an unchanged cell be recognised.
            _write_view(view.origin, values[part].astype(np.float32), target / view.origin.path.name)
    return target


def _write_view(origin: Origin, values: np.ndarray, target: Path) -> None:
    request, has = Request(origin.path, can_pick=False), origin.samples >= 0
    values, rows, columns = values[:, has], origin.features, origin.samples[has]
    if origin.is_transposed:
        values, rows, columns = values.T, columns, rows
    if origin.group is None:
        table = Table(request, named=True)
        if rows.max() >= len(table.rows) or columns.max() >= len(table.columns):
            raise request.error("its genes or samples changed during the run")
        table.save(values, rows.tolist(), columns.tolist(), target)
        return
    stored, place = read_group(request, origin.group)[0], np.ix_(rows, columns)
    is_kept = (stored[place].astype(np.float32) == values) | np.isnan(values)
    if not is_kept.all():
        stored = stored.astype(np.result_type(stored, np.float32))
        stored[place] = np.where(is_kept, stored[place], values)
        write_group(target, origin.group, stored)


def _write_generated(view: View, samples: list[str], table: np.ndarray, target: Path) -> None:
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["gene", *map(spreadsheet_text, samples)])
        writer.writerows(
            [spreadsheet_text(gene), *map(str, row)] for gene, row in zip(view.features, table, strict=True)
        )
