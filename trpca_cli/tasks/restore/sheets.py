"""Put a restore's report into a trial's outcome, with `suspects.csv` and `errors.csv`."""

from pathlib import Path

import numpy as np

from trpca_cli.data.dataset import Axis, Header, all_axes
from trpca_cli.restoration.report import Report
from trpca_cli.restoration.suspects import Suspects
from trpca_cli.spreadsheet import spreadsheet_text
from trpca_cli.tasks.outcome import Outcome

_ROWS_AT_ONCE = 100_000


def add_report(outcome: Outcome, report: Report, has_variables: bool) -> None:
    def write(folder: Path) -> None:
        errors = report.errors_frame()
        errors.assign(variable=errors["variable"].map(spreadsheet_text)).to_csv(folder / "errors.csv", index=False)

    outcome.notes[:0] = report.notes
    outcome.score(**report.scores)
    if has_variables and report.errors:
        outcome.writers.append(write)


def add_suspects(outcome: Outcome, suspects: Suspects, axes: list[Axis], header: Header, total: int) -> None:
    """`axes` are the file's own, and may be fewer than the header's."""
    worst, labels = suspects.worst(), {}
    for axis in all_axes(axes, header.shape)[: 2 if header.is_matrix else None]:
        if header.shape[1:] == (1, 1) and axis.name == "axis_1":
            continue
        is_text = axis.labels.dtype.kind in "OUS"
        safe = np.array([spreadsheet_text(str(label)) for label in axis.labels], object) if is_text else axis.labels
        labels[spreadsheet_text(axis.name)] = safe

    def write(folder: Path) -> None:
        for start in range(0, len(worst.entries) or 1, _ROWS_AT_ONCE):
            rows = worst.among(slice(start, start + _ROWS_AT_ONCE)).frame(labels, header.shape)
            rows.to_csv(folder / "suspects.csv", index=False, header=not start, mode="a")

    outcome.notes += worst.notes(total)
    outcome.writers.append(write)
