"""`suspects.csv` and `errors.csv`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trpca_cli.spreadsheet import spreadsheet_text
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.variables import axis_labels, usual_deviations
from trpca_cli.tasks.workbench import Workbench

#: About the rows that a spreadsheet opens. `flags.npy` has them all.
_MOST_SUSPECTS = 1_000_000
_COLUMNS = ("value", "expected", "flag", "action")


@dataclass(frozen=True)
class VariableError:
    variable: str
    gaps: int
    held_out: int
    rmse: float
    #: Of straight lines along an ordered axis, or of the median; and of the median alone.
    obvious_rmse: float
    median_rmse: float


def list_errors(rows: list[VariableError]) -> Callable[[Path], None]:
    def write(folder: Path) -> None:
        import pandas as pd

        safe = [replace(row, variable=spreadsheet_text(row.variable)) for row in rows]
        pd.DataFrame(safe, columns=[*VariableError.__annotations__]).to_csv(folder / "errors.csv", index=False)

    return write


def list_suspects(bench: Workbench, outcome: Outcome) -> Callable[[Path], None]:
    """While `outcome.recovered` is still the solver's own."""
    import pandas as pd

    flags, doubts, header = outcome.flags, outcome.fit.result.doubts, bench.job.header
    assert flags is not None
    places = np.nonzero((flags == Flag.REPLACED) | (flags == Flag.SUSPECT))
    values, kept = outcome.observed[places], flags[places] == Flag.SUSPECT
    expected = outcome.recovered[places]
    order = np.zeros(0, int)
    if len(values):
        if doubts is not None:
            expected = np.where(kept, values - bench.layout.to_input(doubts)[places], expected)
        units = np.broadcast_to(usual_deviations(outcome.observed, header.roles), flags.shape)[places]
        order = np.argsort(-np.abs(values - expected) / units, kind="stable")[:_MOST_SUSPECTS]
    if len(order) < len(values):
        outcome.notes.append(f"suspects.csv has the worst {len(order):,} of {len(values):,} entries.")
    table = pd.DataFrame()
    for axis in range(2 if header.is_matrix else flags.ndim):
        name = bench.dataset.axes[axis].name if axis < len(bench.dataset.axes) else f"axis_{axis}"
        labels = axis_labels(bench, axis)
        labels = np.array([spreadsheet_text(str(label)) for label in labels]) if labels.dtype.kind in "OUS" else labels
        table[spreadsheet_text(name) + "_" * (name in _COLUMNS)] = labels[places[axis][order]]
    details = values[order], expected[order], flags[places][order], np.where(kept[order], "kept", "replaced")
    table = table.assign(**dict(zip(_COLUMNS, details, strict=True)))
    return lambda folder: table.to_csv(folder / "suspects.csv", index=False)
