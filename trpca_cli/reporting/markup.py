"""Print a table for the terminal, Markdown and LaTeX. Whatever text it holds stays text."""

import re
import textwrap
import unicodedata

from trpca_cli.reporting.summary import Entry, Table

_TERMINAL_ROWS, _TERMINAL_WIDTH = 80, 100
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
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
#: An underscore inside a word is no emphasis, and escaping it would make keys hard to read in the plain file.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[-+]|(?<=^\d)[.)](?= )")


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def markdown_text(text: str) -> str:
    text = _MARKDOWN.sub(r"\\\g<0>", _one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex_text(text: str) -> str:
    def spell(letter: str) -> str:
        if letter in _LATEX or letter.isascii():
            return _LATEX.get(letter, letter)
        parts = unicodedata.normalize("NFD", letter)
        if parts[0].isascii() and parts[1:] in _ACCENTS:
            return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
        return f"(U+{ord(letter):04X})"  # pdfLaTeX stops at letters that its fonts lack.

    return "".join(map(spell, unicodedata.normalize("NFC", _one_line(text))))


def to_markdown(table: Table) -> str:
    def cell(entry: Entry) -> str:
        text = entry.text if entry.value is not None else markdown_text(entry.text)
        return f"**{text}**" if entry.is_best else text

    lines = [
        [markdown_text(column.full_title) for column in table.columns],
        ["---:" if column.is_numeric else "---" for column in table.columns],
        *([cell(entry) for entry in row] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    notes = "\n".join(f"- {markdown_text(note)}" for note in table.notes)
    return f"# {markdown_text(table.title)}\n\n{body}\n\n{notes}\n"


def to_latex(table: Table) -> str:
    """A whole document, on a page as wide as the table."""

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def cell(entry: Entry) -> str:
        return rf"\textbf{{{latex_text(entry.text)}}}" if entry.is_best else latex_text(entry.text)

    head, rules, start = [], "", 1
    for group, width in table.groups:
        head.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(group)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" if group else ""
        start += width
    centimetres = min(500, max(21, 4 + sum(0.2 * width + 0.45 for width in _widths(_plain_rows(table, False)))))
    return "\n".join(
        [
            r"\documentclass{article}",
            r"\usepackage{booktabs,longtable}",
            rf"\usepackage[paperwidth={centimetres:.0f}cm,paperheight=29.7cm,margin=2cm]{{geometry}}",
            r"\begin{document}",
            rf"\section*{{{latex_text(table.title)}}}",
            rf"\begin{{longtable}}{{{''.join('r' if column.is_numeric else 'l' for column in table.columns)}}}",
            r"\toprule",
            *([line(head), rules] if head else []),
            line([latex_text(column.title) for column in table.columns]),
            r"\midrule\endhead",
            *(line([cell(entry) for entry in row]) for row in table.rows),
            r"\bottomrule",
            r"\end{longtable}",
            *(rf"\noindent {latex_text(note)}\par" for note in table.notes),
            "\\end{document}\n",
        ]
    )


def _plain_rows(table: Table, marks_best: bool) -> list[list[str]]:
    rows = [[_one_line(f"*{e.text}" if e.is_best and marks_best else e.text) for e in row] for row in table.rows]
    return [[_one_line(column.title) for column in table.columns], *rows]


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def to_terminal(table: Table) -> str:
    rows = _plain_rows(table, True)[: _TERMINAL_ROWS + 1]
    if len(table.rows) == 1:  # One row reads better downwards, and fits any terminal.
        rows = [[column.full_title, text] for column, text in zip(table.columns, rows[1], strict=True) if text]
        right = [False, False]
    else:
        right = [column.is_numeric for column in table.columns]
    widths = _widths(rows)
    lines = [
        "  ".join(text.rjust(w) if r else text.ljust(w) for text, w, r in zip(row, widths, right, strict=True)).rstrip()
        for row in rows
    ]
    if table.groups and len(table.rows) > 1:
        spans = iter(widths)
        room = [sum(next(spans) + 2 for _ in range(width)) for _, width in table.groups]
        lines.insert(0, "".join(f"{group:^{size}}" for (group, _), size in zip(table.groups, room, strict=True)))
    if len(table.rows) > _TERMINAL_ROWS:
        lines.append(f"… and {len(table.rows) - _TERMINAL_ROWS} more rows in summary.md")
    notes = (
        textwrap.fill(
            _one_line(note), _TERMINAL_WIDTH, break_long_words=False, break_on_hyphens=False, subsequent_indent="  "
        )
        for note in table.notes
    )
    return "\n".join([*lines, "", *notes])
