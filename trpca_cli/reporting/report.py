"""Write every table and figure of a folder, from its trials alone."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from PIL import Image

from trpca_cli.reporting import curves, pictures
from trpca_cli.reporting.drawing import Film, Plot
from trpca_cli.reporting.markup import to_latex, to_markdown, to_terminal
from trpca_cli.reporting.page import to_html
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.sheets import results_sheet, slices_sheet, stacked_sheet
from trpca_cli.reporting.style import RC
from trpca_cli.reporting.summary import summarise
from trpca_cli.store.folder import Folder

_CURVES = (curves.quality_against_time, curves.sweeps, curves.convergence, curves.per_slice)


def write_report(folder: Folder, plots: Sequence[Plot], stacked: Sequence[str]) -> str:
    """With the tasks' own plots and sheets. Returns the summary as text. The folder must be open for writing."""
    with folder.locked():
        results = Results(folder)
        if not results.records:
            return "No trial has finished."
        # Tables first: they matter most if the disk fills or the user loses patience.
        sheets = {"results.csv": results_sheet(results), "slices.csv": slices_sheet(results)}
        sheets |= {name: stacked_sheet(results, name) for name in stacked}
        for name, sheet in sheets.items():
            if sheet is not None:
                with folder.replacing(folder.path / name) as draft:
                    sheet.to_csv(draft, index=False, errors="backslashreplace")
        table = summarise(results)
        _write_text(folder, folder.path / "summary.md", to_markdown(table))
        _write_text(folder, folder.path / "summary.tex", to_latex(table))
        figures = _write_figures(results, [pictures.slices, *plots, *_CURVES])
        _write_text(folder, folder.path / "report.html", to_html(results, table, figures))
        return to_terminal(table)


def _write_text(folder: Folder, path: Path, text: str) -> None:
    with folder.replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def _write_figures(results: Results, plots: Sequence[Plot]) -> list[tuple[str, bytes]]:
    """Returns each figure's caption and PNG file."""
    folder, home = results.folder, results.folder.path / "figures"
    figures, names = [], []
    # Letters that the font lacks are drawn as boxes, and empty panels as empty; neither needs a warning.
    with matplotlib.rc_context(RC | _fonts(results)), warnings.catch_warnings(action="ignore"):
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
                figures.append((drawing.caption, draft.read_bytes()))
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


def _fonts(results: Results) -> dict[Any, Any]:
    """Embedding TrueType, as journals ask, is a third of the time of a figure. One restore's are for no journal."""
    is_one_restore = len(results.records) == 1 and results.records[0].settings.get("mode") == "restore"
    return {"pdf.fonttype": 3} if is_one_restore else {}


def _save_film(film: Film, path: Path) -> None:
    frames = [Image.fromarray(frame) for frame in film.frames]
    is_grey = (film.frames == film.frames[..., :1]).all()
    # The default, median cut, takes 30 ms for each frame.
    frames = [frame.convert("L") if is_grey else frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=120, loop=0, optimize=False)
