"""Last changes to a figure's texts: the user's TeX, titles that fit, and the oracle's label."""

import re
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from trpca_cli.reporting.wording import tex_parts

_ORACLE = "Oracle: settings chosen by the truth"
#: The mean width of a letter, in ems.
_LETTER = 0.56
#: The room for a line above the pictures, in inches.
_LINE = 0.22


def drawable(labels: Mapping[str, str], warnings: list[str]) -> dict[str, str]:
    """Matplotlib reads the formulas between dollar signs, and no other TeX."""
    usable = {}
    for name, tex in labels.items():
        try:
            if "\\" in re.sub(r"\$.*?\$", "", tex):
                raise ValueError
            MathTextParser("path").parse(tex)
            usable[name] = tex
        except ValueError:
            warnings.append(f"Warning: figures cannot typeset {tex}, so they keep the name {name}.")
    return usable


def set_tex(figure: Figure, labels: Mapping[str, str]) -> None:
    if not labels:
        return
    for text in figure.findobj(Text):
        if (typeset := _typeset(text.get_text(), labels)) is not None:
            text.set(text=typeset, parse_math=True)
    for axes in figure.axes:  # The names along an axis are written anew at each drawing.
        names = [label.get_text() for label in axes.get_xticklabels()]
        if any(in_tex := [_typeset(name, labels) for name in names]):
            texts = [new or name.replace("$", r"\$") for new, name in zip(in_tex, names, strict=True)]
            axes.set_xticks(axes.get_xticks(), texts, parse_math=True)


def _typeset(text: str, labels: Mapping[str, str]) -> str | None:
    parts = tex_parts(text, labels)
    if not any(is_tex for _, is_tex in parts):
        return None
    return "".join(part if is_tex else part.replace("$", r"\$") for part, is_tex in parts)


def fit_titles(figure: Figure) -> None:
    """Break those that are wider than their panel, at their commas."""
    for axes in figure.axes:
        if (spec := axes.get_subplotspec()) and ", " in (title := axes.get_title()):
            inches = figure.get_figwidth() / spec.get_gridspec().ncols - 0.4
            if len(title) * _LETTER * axes.title.get_fontproperties().get_size_in_points() / 72 > inches:
                axes.title.set_text(title.replace(", ", ",\n"))


def mark_oracle(figure: Figure) -> None:
    """A figure travels without its caption, and may have no legend."""
    if any("oracle" in text.get_text() for text in figure.findobj(Text)):
        return
    if figure.get_layout_engine():
        figure.suptitle(_ORACLE, size="medium")
        return
    share = figure.get_figheight() / (figure.get_figheight() + _LINE)
    figure.set_figheight(figure.get_figheight() + _LINE)
    for axes in figure.axes:
        box = axes.get_position()
        axes.set_position((box.x0, share * box.y0, box.width, share * box.height))
    figure.suptitle(_ORACLE, y=(1 + share) / 2, va="center", size="medium")
