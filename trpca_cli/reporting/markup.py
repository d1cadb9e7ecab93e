"""Print a table for the terminal and Markdown. Whatever text it holds stays text."""

import re
import textwrap

from trpca_cli.notes import Detail, counted
from trpca_cli.reporting.table import Entry, Table

TERMINAL_ROWS, _TERMINAL_WIDTH = 80, 100
#: An underscore inside a word is no emphasis, and escaping it would make keys hard to read in the plain file.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[-+]|(?<=^\d)[.)](?= )")


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def markdown_text(text: str) -> str:
    text = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_markdown(table: Table) -> str:
    def cell(entry: Entry) -> str:
        text = entry.text if entry.value is not None and "<" not in entry.text else markdown_text(entry.text)
        return ("{}", "**{}**", "<u>{}</u>")[entry.place].format(text)

    lines = [
        [markdown_text(column.full_title) for column in table.columns],
        ["---:" if column.is_numeric else "---" for column in table.columns],
        *([cell(entry) for entry in row] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    notes = "\n".join(f"- {markdown_text(note)}" for note in table.notes)
    return f"# {markdown_text(table.title)}\n\n{body}\n\n{notes}\n"


def _plain_rows(table: Table, marks_best: bool) -> list[list[str]]:
    rows = [[one_line(f"*{e.text}" if e.place == 1 and marks_best else e.text) for e in row] for row in table.rows]
    return [[one_line(column.title) for column in table.columns], *rows]


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def column_widths(table: Table) -> list[int]:
    return _widths(_plain_rows(table, False))


def to_terminal(table: Table) -> str:
    rows = _plain_rows(table, True)[: TERMINAL_ROWS + 1]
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
    if len(table.rows) > TERMINAL_ROWS:
        lines.append(f"… and {counted(len(table.rows) - TERMINAL_ROWS, 'more row')} in summary.md")
    return "\n".join([*lines, "", *(wrapped(note) for note in table.notes if not isinstance(note, Detail))])


def wrapped(note: str) -> str:
    return textwrap.fill(
        one_line(note), _TERMINAL_WIDTH, break_long_words=False, break_on_hyphens=False, subsequent_indent="  "
    )
