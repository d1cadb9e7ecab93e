import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.regions import whole
from trpca_cli.formats.tables.table import Table

MATRIX = np.array([[1.5, -2, 1234.5], [4, np.nan, 6], [7, 8, 0.25]])
CLEAN = "gene,a,b,c\ng1,1.5,-2,1234.5\ng2,4,,6\ng3,7,8,0.25\n"
NAMED = {
    "clean": CLEAN,
    "write.csv": '"","a","b","c"\n"g1",1.5,-2,1234.5\n"g2",4,NA,6\n"g3",7,8,0.25\n',
    "write.csv2": '"";"a";"b";"c"\n"g1";1,5;-2;1234,5\n"g2";4;NA;6\n"g3";7;8;2,5e-1\n',
    "write.table": '"a" "b" "c"\n"g1" 1.5 -2 1234.5\n"g2" 4 NA 6\n"g3" 7 8 0.25\n',
    "tabs without a corner": "a\tb\tc\ng1\t1,5\t-2\t1234,5\ng2\t4\tNaN\t6\ng3\t7\t8\t0,25\n",
    "row numbers": ",gene,a,b,c\n1,g1,1.5,-2,1234.5\n2,g2,4,,6\n3,g3,7,8,0.25\n",
    "annotations": "gene,Entrez_Gene_Id,about,a,b,c\ng1,9,x y,1.5,-2,1234.5\ng2,3,z,4,,6\ng3,5,w,7,8,0.25\n",
    "remarks": "gene,a,b,c,remark\ng1,1.5,-2,1234.5,fine\ng2,4,,6,\ng3,7,8,0.25,run 2\n",
    "names last": "a,b,c,gene\n1.5,-2,1234.5,g1\n4,,6,g2\n7,8,0.25,g3\n",
    "German Excel": "sep=;\r\ngene;a;b;c\r\ng1;1,5;-2;1.234,5\r\ng2;4;#NV;6\r\ng3;7;8;0,25\r\n",
    "French": "gene;a;b;c\ng1;1,5;−2;1\u202f234,5\ng2;4;;6\ng3;7;8;0,25",
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "title": "Expression, by sample,,,\nExported 2024,,,\n,,,\n" + CLEAN + ",,,\nSource: our lab,,,\n",
    "comments": "# made by a tool, version 2\n#\n" + CLEAN + "# end\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "old Mac": CLEAN.replace("\n", "\r"),
    "units": CLEAN.replace("c\n", "c\n,mg,mg,g\n"),
    "units and dashes": CLEAN.replace("c\n", "c\n-,-,degC,m/s\n"),
    "text in the middle": "gene,a,flag,b,c\ng1,1.5,ok,-2,1234.5\ng2,4,,,6\ng3,7,see notes,8,0.25\n",
    "a logger's first line": "TOA5,station,CR1000,os,program,table\n" + CLEAN,
    "header again": CLEAN.replace("g3", "gene,a,b,c\ng3"),
    "totals": CLEAN + "Total,12.5,6,1240.75\n",
}
BARE = {
    "savetxt": "# a matrix\n1.5e0 -2  1234.5\n4 nan 6\n7 8 .25\n",
    "commas": "1.5,-2,1234.5\n4,,6\n7,8,0.25\n",
    "semicolons": "1,5;-2;1234,5\n4;;6\n7;8;0,25\n",
    "title": "My matrix\n\n1.5,-2,1234.5\n4,,6\n7,8,0.25\n",
    "header": "a,b,c\n1.5,-2,1234.5\n4,,6\n7,8,0.25\n",
    "row names": "g1,1.5,-2,1234.5\ng2,4,,6\ng3,7,8,0.25\n",
    "pandas": ",0,1,2\n0,1.5,-2,1234.5\n1,4,,6\n2,7,8,0.25\n",
    "pandas without index": "0,1,2\n1.5,-2,1234.5\n4,,6\n7,8,0.25\n",
    "R matrix": '"","V1","V2","V3"\n"1",1.5,-2,1234.5\n"2",4,NA,6\n"3",7,8,0.25\n',
    "years": "country,2001,2002,2003\nA,1.5,-2,1234.5\nB,4,,6\nC,7,8,0.25\n",
    "bars in names": CLEAN.replace("g", "DIRAS|12").replace("DIRAS|12ene", "gene"),
    "empty column": "a,comment,b,c\n1.5,,-2,1234.5\n4,,,6\n7,,8,0.25\n",
    "some years": "country,1990,1995,2000\nA,1.5,-2,1234.5\nB,4,,6\nC,7,8,0.25\n",
    "numbered sensors": "date,101,33,205\n2024-01-01,1.5,-2,1234.5\n2024-01-02,4,,6\n2024-01-03,7,8,0.25\n",
    "hash names": "id,a,b,c\n#1,1.5,-2,1234.5\n#2,4,,6\n#3,7,8,0.25\n",
}


def text_file(folder, text, encoding="utf-8"):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return folder / "table.csv"


def load(path, **choices):
    source = open_source(path, **choices)
    return source.read(whole(source.shape))


def rewrite(path, values, **choices):
    source = open_source(path, **choices)
    return source.write(values, whole(source.shape), path.parent / "out")


@pytest.mark.parametrize("style", NAMED)
def test_named_tables_as_people_save_them(tmp_path, style):
    table = Table(Request(text_file(tmp_path, NAMED[style])), named=True)
    np.testing.assert_array_equal(table.values, MATRIX)
    assert (table.row_names, table.column_names) == (["g1", "g2", "g3"], ["a", "b", "c"])


@pytest.mark.parametrize("text", [*NAMED.values(), *BARE.values()], ids=[*NAMED, *BARE])
def test_every_style_reads_and_writes_back(tmp_path, text):
    path = text_file(tmp_path, text)
    np.testing.assert_array_equal(load(path), MATRIX)
    filled = np.nan_to_num(MATRIX, nan=3)
    np.testing.assert_array_equal(load(rewrite(path, filled)), filled)
    assert rewrite(path, MATRIX).read_bytes() == path.read_bytes()
    region = (slice(1, 3, 1), slice(1, 3, 1))
    cropped = Table(Request(open_source(path).write(filled[1:, 1:], region, tmp_path)), text in NAMED.values())
    if text in NAMED.values():
        np.testing.assert_array_equal(cropped.values, filled[1:, 1:])
        assert (cropped.row_names, cropped.column_names) == (["g2", "g3"], ["b", "c"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_the_gap_changes_in_a_european_file(tmp_path, encoding):
    text = "Gen;Müller;Renée;c\r\ng1;1,50;-2;1.234,5\r\ng2;4;{};6\r\ng3;7;8;0,25\r\n"
    path = text_file(tmp_path, text.format(""), encoding)
    assert Table(Request(path)).column_names == ["Müller", "Renée", "c"]
    assert rewrite(path, np.nan_to_num(MATRIX, nan=5.5)).read_bytes() == text.format("5,5").encode(encoding)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        (",1.5,2\n3,4,5\n", [[np.nan, 1.5, 2], [3, 4, 5]]),
        ("NA,NA\n1,2\n3,4\n", [[np.nan, np.nan], [1, 2], [3, 4]]),
        ("1,2\n,\n3,4\n", [[1, 2], [np.nan, np.nan], [3, 4]]),
        ("1,,2\n3,,4\n", [[1, np.nan, 2], [3, np.nan, 4]]),
        ("nan,1,2\nnan,3,4\n", [[np.nan, 1, 2], [np.nan, 3, 4]]),
        (",1.5,9\n,3,4\n", [[np.nan, 1.5, 9], [np.nan, 3, 4]]),
        ("g1,,1,2\ng2,,3,4\n", [[np.nan, 1, 2], [np.nan, 3, 4]]),
        pytest.param("a,b\n" + "NA,NA\n" * 99 + "1,2\n", [[np.nan, np.nan]] * 99 + [[1, 2]], id="late numbers"),
        ("a,index,b\n1,0.5,2\n3,,4\n", [[1, 0.5, 2], [3, np.nan, 4]]),
        ("index,a\n51,1\n,2\n38,3\n44,5\n", [[51, 1], [np.nan, 2], [38, 3], [44, 5]]),
        ("1,2,\n3,4,\n", [[1, 2], [3, 4]]),
        ("x,a,b\ng1,,\ng2,1,2\ng3,NA,NA\n", [[np.nan, np.nan], [1, 2], [np.nan, np.nan]]),
        ("x,a,b\ng 1,,\ng 2,1,2\n", [[np.nan, np.nan], [1, 2]]),
        ("TRUE,FALSE\nFALSE,TRUE\n", [[1, 0], [0, 1]]),
        ("1,234;2\n3;-Inf\n", [[1.234, 2], [3, -np.inf]]),
    ],
)
def test_no_row_or_column_of_data_is_lost(tmp_path, text, expected):
    np.testing.assert_array_equal(load(text_file(tmp_path, text)), expected)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        ("\n,,\n", "empty"),
        ("a,b\nc,d\n", "no numbers"),
        ("1\n2\n3\n", "3×1"),
        ("1,2,3\n", "1×3"),
        (CLEAN[:-6], "row 4 is truncated"),
        (CLEAN[:-10], "row 4 is truncated"),
        (CLEAN.replace("-2", "low"), "'low' in row 2, column 3 is not a number"),
        (CLEAN.replace("-2", "1_0"), "'1_0' in row 2"),
        (CLEAN.replace("8", "8,5"), "row 4, column 5 has no header"),
        (CLEAN.replace("8", "1+2j"), "not a number"),
        ("#DIV/0!,1,2\n3,4,5\n6,7,8\n", "DIV/0!' in row 1"),
        ("x,a,b,c\ng1,5%,1,2\ng2,6%,3,4\n", "'5%' in row 2"),
        pytest.param(
            "a,b,c\n" + "".join(f"1,2,{n}\n" for n in ["ND"] * 70 + [*range(30)]), "'ND' in row 2", id="late numbers"
        ),
        (",1,2\n7,4,5\n3,1,9\n", r"may be a header or data. Set data.index=\[1\]"),
        ("index,a,b\n1,5,6\n,7,8\n3,4,4\n4,1,2\n", "index has an empty cell.*data.index"),
        ("1.234;2\n3;4\n", "'1.234' in row 1 may have a decimal mark or a thousands separator"),
        ("1,234\t2\n3\t4\n", "thousands separator"),
        ("1,5;2\n3.5;4\n", "'3.5' in row 2, column 1 does not use the decimal mark"),
    ],
)
def test_errors_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(text_file(tmp_path, text))


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.floats(-1e30, 1e30)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_any_matrix_that_pandas_saves_reads_exactly(tmp_path_factory, matrix, marks):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    pd.DataFrame(matrix).to_csv(path, sep=marks[0], decimal=marks[1])
    np.testing.assert_array_equal(load(path), matrix)


@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=2)).filter(np.any),
    st.sampled_from(
        [(True, True, ""), (True, True, "NA"), (True, False, "NA"), (False, True, "NA"), (False, False, "nan")]
    ),
)
def test_gaps_anywhere_keep_their_place(tmp_path_factory, seen, style):
    matrix = np.where(seen, np.arange(seen.size).reshape(seen.shape) + 0.5, np.nan)
    path = tmp_path_factory.mktemp("table") / "a.csv"
    frame = pd.DataFrame(matrix).add_prefix("g", axis=0).add_prefix("s")
    frame.to_csv(path, header=style[0], index=style[1], na_rep=style[2])
    np.testing.assert_array_equal(Table(Request(path)).values, matrix)
