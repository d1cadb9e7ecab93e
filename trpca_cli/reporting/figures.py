"""Draw a folder's figures, and save each as PNG and PDF."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from warnings import catch_warnings

from PIL import Image

from trpca_cli.errors import InputError
from trpca_cli.reporting import curves, pictures, profiles, sweeps
from trpca_cli.reporting.declared import declared_figures
from trpca_cli.reporting.drawing import Drawing, Film, Plot
from trpca_cli.reporting.lettering import drawable, fit_titles, mark_oracle, set_tex
from trpca_cli.reporting.page import SavedFigure
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.style import figure_style, figure_width
from trpca_cli.reporting.wording import tex_labels
from trpca_cli.store.folder import Folder

_PICTURES = (pictures.slices, pictures.false_colour, profiles.profiles)
_OVERVIEWS = (sweeps.sweeps, sweeps.collection, sweeps.heat_map)
_CURVES = (curves.quality_against_time, curves.convergence, curves.per_slice)


def write_figures(
    results: Results, candidates: Results, plots: Iterable[Plot], warnings: list[str]
) -> list[SavedFigure]:
    """The experiment's own figures, or else the automatic ones with the tasks' `plots`."""
    folder, home = results.folder, results.folder.path / "figures"
    figures, names = [], []
    is_declared = results.experiment.get("figures") is not None
    drawings = declared_figures(candidates, warnings) if is_declared else _automatic(results, plots, warnings)
    # One restore's figures are for no journal. Embedding TrueType takes a third of a PDF's time.
    is_draft = len(results.records) == 1 and results.records[0].settings.get("mode") == "restore"
    # Letters that the font lacks are drawn as boxes, and empty panels as empty; neither needs a warning.
    with figure_style(results.experiment.get("figure_width"), is_draft), catch_warnings(action="ignore"):
        labels = drawable(tex_labels(results), warnings)
        for drawing in drawings:
            if isinstance(drawing, Film):
                names.append(f"{drawing.name}.gif")
                with folder.replacing(home / names[-1]) as draft:
                    _save_film(drawing, draft)
                continue
            fit_titles(drawing.figure)
            set_tex(drawing.figure, labels)
            if drawing.is_oracle:
                mark_oracle(drawing.figure)
            figures.append(_save(drawing, folder))
            names += [f"{drawing.name}.png", f"{drawing.name}.pdf"]
    folder.keep_only(home, names)
    return figures


def _automatic(results: Results, plots: Iterable[Plot], warnings: list[str]) -> Iterator[Drawing | Film]:
    for plot in (*_OVERVIEWS, *_PICTURES, *plots, *_CURVES):
        try:
            for each in plot(results):
                yield replace(each, is_oracle=results.is_oracle) if isinstance(each, Drawing) else each
        except InputError as error:
            warnings.append(f"Warning: {error}.")


def _save(drawing: Drawing, folder: Folder) -> SavedFigure:
    figure, home = drawing.figure, folder.path / "figures"
    if engine := figure.get_layout_engine():  # Once, where each save would draw twice for it.
        engine.execute(figure)
        figure.set_layout_engine(None)
    with folder.replacing(home / f"{drawing.name}.png") as draft:
        figure.savefig(draft, dpi=220 if figure_width() else 140, pil_kwargs={"compress_level": 2})
        png = draft.read_bytes()
    with folder.replacing(home / f"{drawing.name}.pdf") as draft:
        figure.savefig(draft, dpi=200)
    caption = drawing.caption + " Settings were chosen by the truth (oracle)." * drawing.is_oracle
    return SavedFigure(drawing.name, caption, png)


def _save_film(film: Film, path: Path) -> None:
    frames = [Image.fromarray(frame) for frame in film.frames]
    is_grey = (film.frames == film.frames[..., :1]).all()
    # The default, median cut, takes 30 ms for each frame.
    frames = [frame.convert("L") if is_grey else frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=120, loop=0, optimize=False)
