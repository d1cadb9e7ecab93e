"""Write every table and figure of a folder, from its trials alone."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import matplotlib
from PIL import Image

from trpca_cli.reporting import curves, pictures, profiles, sweeps
from trpca_cli.reporting.brief import brief
from trpca_cli.reporting.drawing import Film, Plot
from trpca_cli.reporting.fonts import font_settings
from trpca_cli.reporting.latex import to_document, to_tabular
from trpca_cli.reporting.main_table import main_table
from trpca_cli.reporting.markup import TERMINAL_ROWS, to_markdown, to_terminal
from trpca_cli.reporting.page import SavedFigure, to_html
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.selection import Selection
from trpca_cli.reporting.sheets import results_sheet, slices_sheet, stacked_sheet, table_sheet
from trpca_cli.reporting.style import RC
from trpca_cli.reporting.summary import remarks, summarise
from trpca_cli.store.folder import Folder

_PICTURES = (pictures.slices, pictures.false_colour, profiles.profiles)
_OVERVIEWS = (sweeps.sweeps, sweeps.collection, sweeps.heat_map)
_CURVES = (curves.quality_against_time, curves.convergence, curves.per_slice)


def write_report(folder: Folder, plots: Sequence[Plot], stacked: Sequence[str], selection: Selection) -> str:
    """With the tasks' own plots and sheets. Returns the summary as text. The folder must be open for writing."""
    with folder.locked():
        everything = Results(folder)
        if not everything.records:
            return "No trial has finished."
        results = selection.of(everything)
        # Tables first: they matter most if the disk fills or the user loses patience.
        sheets = {"results.csv": results_sheet(everything), "slices.csv": slices_sheet(everything)}
        sheets |= {name: stacked_sheet(everything, name) for name in stacked}
        summary, main = summarise(results), main_table(results) if len(everything.configurations) > 1 else None
        texts = {"summary.md": to_markdown(summary), "summary.tex": to_document(summary)}
        if main:
            sheets["main_table.csv"] = table_sheet(main)
            texts |= {"main_table.md": to_markdown(main), "main_table.tex": to_tabular(main)}
        written = {name: sheet for name, sheet in sheets.items() if sheet is not None}
        for name, sheet in written.items():
            with folder.replacing(folder.path / name) as draft:
                sheet.to_csv(draft, index=False, errors="backslashreplace")
        for name, text in texts.items():
            _write_text(folder, folder.path / name, text)
        figures = _write_figures(results, [*_OVERVIEWS, *_PICTURES, *plots, *_CURVES])
        # With one row or one method, it would only repeat the summary.
        main = main if main and main.footer and len(main.groups) > 2 else None
        page = to_html(results, main, summary, figures, sorted([*written, *texts]))
        _write_text(folder, folder.path / "report.html", page)
        if told := brief(results):
            return told.to_terminal()
        if main and len(main.rows) <= TERMINAL_ROWS < len(summary.rows):
            return to_terminal(replace(main, notes=main.notes + remarks(results)))
        return to_terminal(summary)


def _write_text(folder: Folder, path: Path, text: str) -> None:
    with folder.replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def _write_figures(results: Results, plots: Sequence[Plot]) -> list[SavedFigure]:
    folder, home = results.folder, results.folder.path / "figures"
    figures, names = [], []
    # One restore's figures are for no journal. Embedding TrueType takes a third of a PDF's time.
    is_draft = len(results.records) == 1 and results.records[0].settings.get("mode") == "restore"
    # Letters that the font lacks are drawn as boxes, and empty panels as empty; neither needs a warning.
    with (
        matplotlib.rc_context(RC | ({"pdf.fonttype": 3} if is_draft else font_settings())),
        warnings.catch_warnings(action="ignore"),
    ):
        for drawing in (drawing for plot in plots for drawing in plot(results)):
            if isinstance(drawing, Film):
                names.append(f"{drawing.name}.gif")
                with folder.replacing(home / names[-1]) as draft:
                    _save_film(drawing, draft)
                continue
            names += [f"{drawing.name}.png", f"{drawing.name}.pdf"]
            if engine := drawing.figure.get_layout_engine():  # Once, where each save would draw twice for it.
                engine.execute(drawing.figure)
                drawing.figure.set_layout_engine(None)
            with folder.replacing(home / names[-2]) as draft:
                drawing.figure.savefig(draft, dpi=140, pil_kwargs={"compress_level": 2})
                figures.append(SavedFigure(drawing.name, drawing.caption, draft.read_bytes()))
            with folder.replacing(home / names[-1]) as draft:
                drawing.figure.savefig(draft, dpi=200)
    # Only figures that an earlier report drew are removed, never a user's own.
    listing = home / ".drawn"
    earlier = set(listing.read_text().split()) if listing.exists() else set()
    for path in home.glob("*"):
        if path.name in earlier.difference(names):
            path.unlink()
    _write_text(folder, listing, "\n".join(names))
    return figures


def _save_film(film: Film, path: Path) -> None:
    frames = [Image.fromarray(frame) for frame in film.frames]
    is_grey = (film.frames == film.frames[..., :1]).all()
    # The default, median cut, takes 30 ms for each frame.
    frames = [frame.convert("L") if is_grey else frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=120, loop=0, optimize=False)
