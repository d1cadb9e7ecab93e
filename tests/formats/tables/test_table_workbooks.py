import datetime
import zipfile

import numpy as np
import openpyxl
import pytest

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.roles import Role

MATRIX = np.array([[1.5, -2, 1234.5], [4, np.nan, 6], [7, 0.1 + 0.2, 0.25]])
ROWS = [["gene", "a", "b", "c"], ["g1", 1.5, -2, 1234.5], ["g2", "4", None, 6], ["g3", 7, str(0.1 + 0.2), 0.25]]


def workbook(path, edits=(), **sheets):
    """`edits` are replacements in the XML, for what openpyxl cannot write."""
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    parts = contents(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            for old, new in edits:
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
    return path


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_the_sheet_is_found_or_asked_for(tmp_path):
    rows = [["A title"], [], *([None, *row] for row in ROWS)]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], first=rows)
    np.testing.assert_array_equal(open_source(path).read(), MATRIX)
    workbook(path, first=rows, second=[[1, 2], [3, "=A1+B1"]])
    with pytest.raises(InputError, match=r"data\.variable: first, second"):
        open_source(path)
    with pytest.raises(InputError, match=r"=A1\+B1"):
        open_source(path, variable="second")


def test_other_sheets_keep_their_formulas_and_results(tmp_path):
    result = [("<f>data!B2</f><v></v>", "<f>data!B2</f><v>1.5</v>")]
    path = workbook(tmp_path / "a.xlsx", result, data=ROWS, summary=[["first", "=data!B2"]])
    source, filled = open_source(path), np.nan_to_num(MATRIX, nan=3.25)
    target = source.write(filled, (), tmp_path)
    assert [cell.value for cell in openpyxl.load_workbook(target)["data"][3]] == ["g2", "4", 3.25, 6]
    assert openpyxl.load_workbook(target)["summary"]["B1"].value == "=data!B2"
    assert openpyxl.load_workbook(target, data_only=True)["summary"]["B1"].value == 1.5
    assert contents(source.write(MATRIX, (), tmp_path)) == contents(path)
    region = np.s_[::2, 1:]
    book = openpyxl.load_workbook(source.write(filled[region], region, tmp_path))
    assert list(book["data"].values) == [("gene", "b", "c"), ("g1", -2, 1234.5), ("g3", str(0.1 + 0.2), 0.25)]
    assert book["summary"]["B1"].value == 1.5
    assert "formulas" in source.check_writable(region)[0]


def test_a_repaired_formula_leaves_those_filled_from_it(tmp_path):
    edits = [
        ("<f>A2*2</f><v></v>", '<f t="shared" ref="B2:B3" si="0">A2*2</f><v>2</v>'),
        ("<f>A3*2</f><v></v>", '<f t="shared" si="0"/><v>6</v>'),
    ]
    path = workbook(tmp_path / "a.xlsx", edits, data=[["a", "b"], [1, "=A2*2"], [3, "=A3*2"]])
    target = open_source(path).write(np.array([[1.0, 5], [3, 6]]), (), tmp_path)
    assert list(openpyxl.load_workbook(target)["data"].values) == [("a", "b"), (1, 5), (3, "=A3*2")]


def test_an_empty_row_is_filled_in_its_place(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[[1, 2], [], [None, 6], [7, 8]])
    values = np.arange(1.0, 9).reshape(4, 2)
    target = open_source(path).write(values, (), tmp_path)
    np.testing.assert_array_equal(list(openpyxl.load_workbook(target, read_only=True)["data"].values), values)


def test_dates_label_the_rows(tmp_path):
    rows = [["day", "a", "b"], *([datetime.date(2024, 1, day), day, 0.5] for day in (3, 1, 2))]
    source = open_source(workbook(tmp_path / "a.xlsx", data=rows))
    assert (source.roles[0], source.read()[:, 0].tolist()) == (Role.TIME, [1, 2, 3])


def test_a_workbook_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("trpca_cli.formats.tables.storage.usable_memory", lambda: 10**4)
    with pytest.raises(InputError, match="GB of memory"):
        open_source(workbook(tmp_path / "a.xlsx", data=ROWS))


def test_a_logical_column_stays_logical(tmp_path):
    source = open_source(workbook(tmp_path / "a.xlsx", data=[["a", "ok"], [1.5, True], [2.5, None], [3.1, False]]))
    target = source.write(np.nan_to_num(source.read(), nan=0.8), (), tmp_path / "out")
    assert openpyxl.load_workbook(target)["data"]["B3"].value is True
