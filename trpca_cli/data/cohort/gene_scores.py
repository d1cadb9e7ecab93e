"""A table of genes and their relevance."""

from pathlib import Path

import numpy as np

from trpca_cli.data.cohort.names import check_dates, check_identifiers
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.tables.cells import find_decimal_mark, is_number, is_text, name_in, parse_numbers
from trpca_cli.formats.tables.records import read_records
from trpca_cli.formats.tables.sheets import open_sheet


def read_gene_scores(table: Path) -> tuple[list[str], np.ndarray]:
    """Genes from the first column of text; scores from the only numeric column, or the one with "score" in its name."""
    request = Request(Path(table).expanduser(), key="data.gene_scores", can_pick=False)
    with request.reading():
        sheet = open_sheet(request)
        rows = read_records(sheet)
    header = [name_in(cell) for cell in rows[0][1]]
    records = rows if any(map(is_number, header)) else rows[1:]
    columns = range(len(header))
    balance = [sum(is_number(cells[column]) - is_text(cells[column]) for _, cells in records) for column in columns]
    first = next((column for column in columns if balance[column] < 0), 0)
    records = [(number, cells) for number, cells in records if cells[first].strip()]
    numeric = [column for column in columns if column != first and balance[column] > 0 and header[column]]
    for word in ("score", "relevance"):
        numeric = [column for column in numeric if word in header[column].lower()] or numeric
    if len(numeric) != 1:
        raise request.error(f"it needs a column of genes, and one numeric column named score. Found: {listing(header)}")
    column = numeric[0]
    genes = [name_in(cells[first]) for _, cells in records]
    check_dates(request, genes)
    check_identifiers(request, genes, "gene")
    mark = find_decimal_mark(sheet, ((number, [cells[column]]) for number, cells in records))
    scores = np.concatenate([parse_numbers(sheet, number, column, [cells[column]], mark) for number, cells in records])
    if np.isinf(scores).any():
        raise request.error(f"the score of {genes[int(np.isinf(scores).argmax())]} is infinite")
    return genes, scores
