import bz2
import csv
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.spreadsheet import plain_text, spreadsheet_text

TEXT = b"a,b\n1.5,2\n,4\n"


@pytest.mark.parametrize(
    "text, gap, fill",
    [
        ('"name", "a" ,b\r\n"x, ""y""", 1.50 ,+2\n"two\nlines",  {} ,3e0\r\nz,2.25,4', "NA", "3.10"),
        ('"a","b"\n"1.25","2"\n{},"4"\n', '""', '"3.10"'),
        ('a,b\n"1,25",2\n{},4\n', "", '"3,10"'),
        ("  a     b\n  1.5   2  \n  {}\t4\n  2.5   7\n", "nan", "3.1"),
        ("a,b\n12,2\n{},4\n", "", "3"),
        ("a,b\n12.0,2\n{},4\n", "", "3.0"),
        ("a,b\n1.250e+01,2\n{},4\n", "", "3.100e+00"),
        ("a,b\n0.12345678901234567,2\n{},4\n5,6\n", "", "3.10012"),
        ("a,b\n1.2e-09,2\n{},4\n52,6\n", "", "3.1"),
        ("a,b\nFALSE,2\n{},4\nTRUE,3\n", "NA", "TRUE"),
        ("a,b\nfalse,2\n{},4\n", "", "true"),
        ("a,b,comment\n-,degC,-\n1.5,2,\n{},4,\n", "-", "3.1"),
    ],
)
def test_only_the_gap_changes_and_has_the_digits_of_its_column(table, written, text, gap, fill):
    source = table(text.format(gap))
    assert written(source, np.nan_to_num(source.read(), nan=3.10012)) == text.format(fill)


def test_gaps_that_stay_keep_their_own_mark(table, written):
    source = table("a,b,dead\n-9999.0,2,-9999\nNA,4,-9999\n1,-9999,-9999\n2,7,-9999\n", fill=-9999)
    values = np.array([[np.nan, 2], [np.nan, 4], [1, 5], [2, np.nan]])
    assert written(source, values) == "a,b,dead\n-9999.0,2,-9999\nNA,4,-9999\n1,5,-9999\n2,-9999,-9999\n"
    assert "stay empty: dead" in source.notes[0]


def test_text_is_left_alone_wherever_it_starts(table):
    source = table(["a,note,b", *["1.5,,2"] * 80, "2.5,sensor cleaned,3", "3.5,ok,1"])
    assert source.coords["column"] == ["a", "b"]


def test_formulas_stay_text_and_nothing_else_is_guarded(table, written):
    source = table('gene,a,b,remark\n=1+1,1,-2,"@SUM(A1,2)"\ng2,3,,-80 C\ng3,3,-1e+2,+/-\n')
    rows = list(csv.reader(written(source, np.nan_to_num(source.read(), nan=-4)).splitlines()))
    assert rows[1:] == [["'=1+1", "1", "-2", "'@SUM(A1,2)"], ["g2", "3", "-4", "-80 C"], ["g3", "3", "-1e+2", "+/-"]]
    assert "apostrophe" in source.check_writable(())[0]


@given(st.text("=+-@'\t\r a1.", max_size=5))
def test_spreadsheet_text_starts_no_formula_and_can_be_undone(text):
    cell = spreadsheet_text(text)
    assert plain_text(cell) == text
    if cell.lstrip().startswith(("=", "+", "-", "@")):
        assert np.isfinite(float(cell))


@pytest.mark.parametrize("extension", [".csv.gz", ".TXT.BZ2", ".tsv.xz", ".csv.zip", ".zip"])
def test_compressed_tables_come_back_compressed(tmp_path, extension):
    path = tmp_path / f"a{extension}"
    compression = {"method": "zip", "archive_name": "a.csv"} if "zip" in extension else "infer"
    pd.DataFrame({"a": [1.5, np.nan], "b": [2, 4]}).to_csv(path, index=False, compression=compression)
    source = open_source(path)
    target = source.write(np.nan_to_num(source.read(), nan=2.5), (), tmp_path)
    assert target.name == f"restored{extension.lower()}"
    assert pd.read_csv(target).to_dict("list") == {"a": [1.5, 2.5], "b": [2, 4]}
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="truncated"):
        open_source(path)


def test_one_table_of_an_archive_is_picked_and_the_rest_kept(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("README.txt", "one.csv", "two.csv", "__MACOSX/._one.csv"):
            archive.writestr(name, TEXT)
    with pytest.raises(InputError, match=r"data\.variable: one\.csv, two\.csv$"):
        open_source(tmp_path / "a.zip")
    target = open_source(tmp_path / "a.zip", "two.csv").write(np.array([[1.5, 2], [3.5, 4]]), (), tmp_path)
    with zipfile.ZipFile(target) as archive:
        assert (archive.read("one.csv"), archive.read("two.csv")) == (TEXT, b"a,b\n1.5,2\n3.5,4\n")


@pytest.mark.parametrize("suffix, opener", [("", open), (".gz", gzip.open), (".bz2", bz2.open), (".xz", lzma.open)])
def test_a_table_too_large_for_memory_is_refused_before_it_is_parsed(tmp_path, monkeypatch, suffix, opener):
    with opener(tmp_path / f"a.csv{suffix}", "wb") as file:
        file.write(b"not even,numbers\n" * 20_000)
    monkeypatch.setattr("trpca_cli.formats.tables.storage.usable_memory", lambda: 10**6)
    with pytest.raises(InputError, match="GB of memory"):
        open_source(tmp_path / f"a.csv{suffix}")


@pytest.mark.parametrize("is_long", [False, True])
def test_only_the_cells_that_the_file_gets_count_as_filled(run, tmp_path, is_long):
    days = pd.date_range("2021-03-01", periods=20, name="day")
    frame = pd.DataFrame(np.outer(np.arange(20.0), [1, 2, 3]), days, pd.Index(list("abc"), name="site"))
    frame.iloc[9, 1] = np.nan
    frame = frame.drop(days[[4, 13]])
    (frame.melt(ignore_index=False) if is_long else frame).to_csv(tmp_path / "t.csv")
    result = run("mode=restore data=file data.path=t.csv")
    assert "Gaps filled: 1." in result.out
    assert np.isfinite(result.array("recovered")).sum() == 60


@pytest.mark.parametrize("name", ["tcga_acc/expression.csv", "tcga_coread/COREAD_CMS13_muts.csv"])
def test_real_tables_read_as_in_pandas_and_write_back(shared, written, name):
    source = open_source(path := shared / "data/omics" / name)
    np.testing.assert_allclose(source.read(), pd.read_csv(path, index_col=0), rtol=1e-12)
    assert written(source, source.read().astype(np.float32)) == path.read_bytes().decode()


@pytest.mark.parametrize("mark, separator", [(".", ","), (",", ";")])
def test_a_limit_stays_as_it_is_written_and_is_not_in_the_fit(run, tmp_path, mark, separator):
    def restored(limits):
        rows = [[f"2020-01-{day:02}", f"{day / 10:.2f}", f"{day / 5:.2f}"] for day in range(1, 29)]
        rows[0][1], rows[1][1], rows[27][2], rows[12][2] = *limits, ""
        lines = [separator.join(row).replace(".", mark) for row in [["date", "lead", "zinc"], *rows]]
        (tmp_path / "lab.csv").write_text("\n".join(lines))
        done = run("mode=restore data=file data.path=lab.csv")
        assert "Gaps filled: 1." in done.out and np.count_nonzero(done.array("flags") == 4) == 3
        written = (done.folder / "restored.csv").read_text().splitlines()
        assert written[:13] + written[14:] == lines[:13] + lines[14:]
        return written[13]

    expected = separator.join(["2020-01-13", "1.30", "2.60"]).replace(".", mark)
    assert restored(["<0.3", "< 0.3", ">5"]) == restored(["<900", "≤900", ">=-900"]) == expected
