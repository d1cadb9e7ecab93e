"""A table in LaTeX: as a whole document, and as a tabular for a paper. Whatever text it holds stays text."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from trpca_cli.reporting.markup import column_widths, one_line
from trpca_cli.reporting.table import Entry, Row, Table
from trpca_cli.reporting.wording import tex_parts

_SIGNS = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "…": r"\ldots{}",
    "α": r"$\alpha$",
    "δ": r"$\delta$",
    "λ": r"$\lambda$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
#: What a page of the standard article class holds in \footnotesize, beside a caption: lines, and characters across.
_PAGE_LINES, _PAGE_LETTERS = 52, 120


class _Tex(str):
    """Text that is TeX already."""

    #: The same in pieces, between which a heading may break.
    lines: list[str]


def with_tex(table: Table, labels: Mapping[str, str]) -> Table:
    """The table with the user's TeX for the names that ask for it."""

    def typeset(text: str) -> str:
        parts = tex_parts(text, labels)
        if len(parts) == 1:
            return text
        lines = [""]
        for part, is_tex in parts:
            first, *later = [f"{{{part}}}"] if is_tex else map(latex_text, re.split(r"(?<=,) | (?=\()", part))
            lines[-1:] = [lines[-1] + first, *later]
        tex = _Tex(" ".join(lines))
        tex.lines = lines
        return tex

    def rows(blocks: list[list[Row]]) -> list[list[Row]]:
        return [[[replace(entry, text=typeset(entry.text)) for entry in row] for row in block] for block in blocks]

    if not labels:
        return table
    columns = [replace(column, title=typeset(column.title), group=typeset(column.group)) for column in table.columns]
    return replace(table, columns=columns, blocks=rows(table.blocks), footer=rows(table.footer))


def latex_text(text: str) -> str:
    if isinstance(text, _Tex):
        return text

    def spell(letter: str) -> str:
        if letter in _SIGNS or letter.isascii():
            return _SIGNS.get(letter, letter)
        parts = unicodedata.normalize("NFD", letter)
        if parts[0].isascii() and parts[1:] in _ACCENTS:
            return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
        return f"(U+{ord(letter):04X})"  # pdfLaTeX stops at letters that its fonts lack.

    return "".join(map(spell, unicodedata.normalize("NFC", one_line(text))))


def _cell(entry: Entry) -> str:
    number = entry.text if entry.value is None else entry.text.removesuffix("†").rstrip()
    text = latex_text(number if entry.value is None else number.replace("-", "−", number.startswith("-")))
    text = ("{}", r"\textbf{{{}}}", r"\underline{{{}}}")[entry.place].format(text)
    return text + r"\rlap{$^\dagger$}" * (number != entry.text)  # Without width, so that the digits stay in line.


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stacked(text: str, width: int, side: str = "c") -> str:
    """A heading on as many lines as keep it about as wide as its numbers."""
    wrapped = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    lines = text.lines if isinstance(text, _Tex) else list(map(latex_text, wrapped))
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
        if len(lines) > 1
        else "".join(lines)
    )


def _group_headings(table: Table, letters: int) -> list[str]:
    """`letters` is the room over each column."""
    head, rules, start = [], "", 1
    for group, width in table.groups:
        head.append(rf"\multicolumn{{{width}}}{{c}}{{{_stacked(group, letters * width)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" if group else ""
        start += width
    return [_line(head), rules] if head else []


def _alignment(table: Table) -> str:
    return "".join("r" if column.is_numeric else "l" for column in table.columns)


def to_document(table: Table) -> str:
    """On a page as wide as the table."""
    centimetres = min(500, max(21, 4 + sum(0.2 * width + 0.45 for width in column_widths(table))))
    return "\n".join(
        [
            r"\documentclass{article}",
            r"\usepackage{booktabs,longtable}",
            rf"\usepackage[paperwidth={centimetres:.0f}cm,paperheight=29.7cm,margin=2cm]{{geometry}}",
            r"\begin{document}",
            rf"\section*{{{latex_text(table.title)}}}",
            rf"\begin{{longtable}}{{{_alignment(table)}}}",
            r"\toprule",
            *_group_headings(table, 40),
            _line([latex_text(column.title) for column in table.columns]),
            r"\midrule\endhead",
            *(_line([_cell(entry) for entry in row]) for row in table.rows),
            r"\bottomrule",
            r"\end{longtable}",
            *(rf"\noindent {latex_text(note)}\par" for note in table.notes),
            "\\end{document}\n",
        ]
    )


def to_tabular(table: Table) -> str:
    r"""To \input. Methods that are too many for one line go on below, and what still exceeds the page is scaled."""
    notes = list(table.notes)
    if table.footer and len(table.rows) + 3 > _PAGE_LINES:
        notes.insert(0, f"The {len(table.blocks[0])} rows would not fit a page, so only their summary is here.")
        table = replace(table, blocks=[])
    tabulars = [line for band in _bands(table) for line in (*_tabular(band), r"\cr\noalign{\medskip}")][:-1]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}. For the caption:",
            *(f"% {latex_text(note)}" for note in notes),
            r"\begingroup\footnotesize\setlength{\tabcolsep}{3.5pt}%",
            r"\setbox2=\vbox{\halign{\hfil#\hfil\cr",
            *tabulars,
            r"\cr}}%",
            r"\ifdim\wd2>\linewidth\sbox2{\resizebox{\linewidth}{!}{\usebox2}}\fi",
            r"\ifdim\ht2>0.9\textheight\sbox2{\resizebox{!}{0.9\textheight}{\usebox2}}\fi",
            "\\noindent\\usebox2\\endgroup\n",
        ]
    )


def _bands(table: Table) -> list[Table]:
    """The table, cut between its groups of columns into as many parts as its width asks for and its height allows."""
    spans = [width for group, width in table.groups if group]
    widths = [max(len(row[number].text) for row in table.rows) + 2 for number in range(len(table.columns))]
    room = max(_PAGE_LETTERS - sum(widths[: table.labels]), _PAGE_LETTERS // 2)
    wanted = -(-sum(widths[table.labels :]) // room)
    count = min(wanted, _PAGE_LINES // (len(table.rows) + 5), len(spans))
    if count < 2:
        return [table]
    step = -(-len(spans) // count) * spans[0]

    def band(start: int) -> Table:
        numbers = [*range(table.labels), *range(start, min(start + step, len(table.columns)))]
        blocks, footer = (
            [[[row[number] for number in numbers] for row in block] for block in part]
            for part in (table.blocks, table.footer)
        )
        return replace(table, columns=[table.columns[number] for number in numbers], blocks=blocks, footer=footer)

    return [band(start) for start in range(table.labels, len(table.columns), step)]


def _tabular(table: Table) -> list[str]:
    titles = [_stacked(column.title, 8, "r" if column.is_numeric else "l") for column in table.columns]
    lines = [rf"\begin{{tabular}}{{{_alignment(table)}}}", r"\toprule", *_group_headings(table, 8), _line(titles)]
    for block in table.blocks + table.footer:
        lines += [r"\midrule", *_rows(block, table.labels)]
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _rows(block: list[Row], labels: int) -> list[str]:
    """A first label that repeats is printed once, after a little space. One that stands alone spans the others."""
    lines = []
    firsts = [row[0].text for row in block]
    has_runs = labels > 1 and len(set(firsts)) < len(firsts)
    for number, row in enumerate(block):
        cells = [_cell(entry) for entry in row]
        if has_runs and number and firsts[number] == firsts[number - 1]:
            cells[0] = ""
        elif has_runs and number:
            lines.append(r"\addlinespace[2pt]")
        if labels > 1 and not any(cells[1:labels]):
            cells[:labels] = [rf"\multicolumn{{{labels}}}{{l}}{{{cells[0]}}}"]
        lines.append(_line(cells))
    return lines
