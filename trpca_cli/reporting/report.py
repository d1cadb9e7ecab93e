"""Write every table and figure of a folder, from its trials alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from trpca_cli.config.declared import MAIN_TABLE
from trpca_cli.reporting.brief import brief
from trpca_cli.reporting.declared import declared_tables
from trpca_cli.reporting.drawing import Plot
from trpca_cli.reporting.latex import to_document, to_tabular, with_tex
from trpca_cli.reporting.main_table import main_table
from trpca_cli.reporting.markup import TERMINAL_ROWS, to_markdown, to_terminal
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.selection import Selection
from trpca_cli.reporting.sheets import results_sheet, selected_sheet, slices_sheet, stacked_sheet, table_sheet
from trpca_cli.reporting.summary import remarks, summarise
from trpca_cli.reporting.table import Table
from trpca_cli.reporting.tuning import best_of
from trpca_cli.reporting.wording import tex_labels
from trpca_cli.store.folder import Folder

if TYPE_CHECKING:
    from trpca_cli.reporting.page import SavedFigure


def write_report(
    folder: Folder, plots: Iterable[Plot], stacked: Sequence[str], selection: Selection, show: Callable[[str], None]
) -> list[str]:
    """With the tasks' own plots and sheets. The folder must be open for writing.

    `show` gets the summary as text before anything is drawn. Returns warnings about what could not be made.
    """
    with folder.locked():
        everything = Results(folder)
        if not everything.records:
            show("No trial has finished.")
            return []
        candidates, warnings = selection.of(everything), list[str]()
        results = best_of(candidates, must_decide=bool(selection.select))
        summary, tables = summarise(results), dict(declared_tables(candidates, warnings))
        main = tables.pop(MAIN_TABLE, None) or (main_table(results) if len(everything.configurations) > 1 else None)
        # Tables first: they matter most if the disk fills or the user loses patience.
        texts = {"results.csv": results_sheet(everything), "slices.csv": slices_sheet(everything)}
        texts |= {name: sheet for name in stacked if (sheet := stacked_sheet(everything, name))}
        texts |= {"selected.csv": selected_sheet(everything, results)} if results.select else {}
        texts |= {
            "summary.md": to_markdown(summary),
            "summary.tex": to_document(with_tex(summary, tex_labels(results))),
        }
        for stem, table in ({"main_table": main} | {f"tables/{name}": own for name, own in tables.items()}).items():
            texts |= _table_files(stem, table, results) if table else {}
        for name, text in texts.items():
            folder.write_text(folder.path / name, text)
        folder.keep_only(folder.path / "tables", [name[7:] for name in texts if name.startswith("tables/")])
        folder.keep_only(folder.path, ["selected.csv"] if results.select else [])
        # With one row or one method, it would only repeat the summary.
        main = main if main and main.footer and len(main.groups) > 2 else None
        show(_for_terminal(results, main, summary))
        figures = _write_figures(results, candidates, plots, warnings)
        summary.notes += warnings
        from trpca_cli.reporting.page import to_html

        folder.write_text(folder.path / "report.html", to_html(results, main, summary, figures, sorted(texts)))
        return warnings


def _for_terminal(results: Results, main: Table | None, summary: Table) -> str:
    if told := brief(results):
        return told.to_terminal()
    if main and len(main.rows) <= TERMINAL_ROWS < len(summary.rows):
        return to_terminal(replace(main, notes=main.notes + remarks(results)))
    return to_terminal(summary)


def _table_files(stem: str, table: Table, results: Results) -> dict[str, str]:
    tabular = to_tabular(with_tex(table, tex_labels(results)))
    return {f"{stem}.csv": table_sheet(table), f"{stem}.md": to_markdown(table), f"{stem}.tex": tabular}


def _write_figures(
    results: Results, candidates: Results, plots: Iterable[Plot], warnings: list[str]
) -> list["SavedFigure"]:
    from trpca_cli.reporting.figures import write_figures  # Late, so that the table need not wait for Matplotlib.

    return write_figures(results, candidates, plots, warnings)
