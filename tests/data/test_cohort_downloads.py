"""Cohorts as they are downloaded give the same views as clean tables."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trpca_cli.data.cohort.files import Reading, read_cohort
from trpca_cli.data.cohort.selection import cropped
from trpca_cli.data.cohort.writing import write_cohort
from trpca_cli.data.cropping import region_of
from trpca_cli.errors import InputError

PATIENTS = [f"TCGA-AB-000{n}" for n in range(4)]
TABLE = pd.DataFrame(np.arange(20).reshape(5, 4) / 4 + 0.125, ["TP53", "MYC", "EGFR", "KRAS", "BRAF"], PATIENTS)
PLAIN = TABLE.set_axis(list("wxyz"), axis=1)


def read(folder, tables=None, **keys):
    for name, table in (tables or {}).items():
        table.to_csv(folder / name, sep="\t" if ".tsv" in name else ",")
    return read_cohort(folder, Reading(**keys))


def frame(cohort, view=0):
    return pd.DataFrame(cohort.views[view].values.astype(float), cohort.views[view].features, cohort.samples)


def said(cohort, words):
    return sum(words in note for note in cohort.notes) == 1


def gct(version):
    table = TABLE.copy()
    table.insert(0, "Description", "na")
    if version == 3:
        table.insert(1, "length", 7)
    header, body = table.to_csv(sep="\t", index_label="id" if version == 3 else "Name").split("\n", 1)
    about = "age\tna\tna\t50\t60\t70\t80\nsex\tna\tna\tf\tm\tf\tm\n" * (version == 3)
    sizes = "5\t4" + "\t2\t2" * (version == 3)
    return f"#1.{version}\n{sizes}\n{header}\n{about}{body}".encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rna.v2.tsv.gz", gzip.compress(TABLE.to_csv(sep="\t").encode())),
        ("rna.v2.gct", gct(2)),
        ("rna.v2.gct.gz", gzip.compress(gct(2))),
        ("rna.v2.GCT", gct(3)),
        ("rna.v2.csv", TABLE.T.to_csv().encode()),
    ],
    ids=["gzip", "gct", "gct.gz", "gct 1.3", "samples in rows"],
)
def test_formats_are_read_and_written_back(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    cohort = read(tmp_path)
    assert cohort.views[0].name == "rna.v2"
    pd.testing.assert_frame_equal(frame(cohort), TABLE)
    pd.testing.assert_frame_equal(frame(read(write_cohort(cohort, cohort.array() + 1, tmp_path / "out"))), TABLE + 1)


def test_a_gct_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "rna.gct").write_bytes(gct(2).rsplit(b"\n", 2)[0])
    with pytest.raises(InputError, match="states 5 rows"):
        read(tmp_path)


def write_annotated(group, table, kind):
    """As the anndata documentation lays it out."""
    for axis, names in (("obs", table.columns), ("var", table.index)):
        group.create_group(axis).attrs.update({"_index": "_index", "column-order": ["kind"] * (axis == "obs")})
        group[axis]["_index"] = list(names)
    group["obs/kind/categories"], group["obs/kind/codes"] = ["a", "b"], [0, 1, -1, 0]
    if kind == "dense":
        group["X"] = table.T.to_numpy()
        return
    matrix = getattr(sparse, f"{kind}_array")(table.T.to_numpy())
    group.create_group("X").attrs.update({"encoding-type": f"{kind}_matrix", "shape": matrix.shape})
    group["X/data"], group["X/indices"], group["X/indptr"] = matrix.data, matrix.indices, matrix.indptr


@pytest.mark.parametrize("kind", ["dense", "csr", "csc"])
def test_anndata_and_mudata(tmp_path, kind):
    with h5py.File(tmp_path / "one.h5ad", "w") as one, h5py.File(tmp_path / "two.h5mu", "w") as two:
        write_annotated(one, PLAIN, kind)
        write_annotated(two.create_group("mod/a"), PLAIN, kind)
        write_annotated(two.create_group("mod/b"), -PLAIN[:3], kind)
        two.copy(one["obs"], "obs")
    cohort = read(tmp_path / "one.h5ad", label="kind")
    pd.testing.assert_frame_equal(frame(cohort), PLAIN)
    assert cohort.labels == ["a", "b", None, "a"]
    cohort = read(tmp_path / "two.h5mu")
    written = read(write_cohort(cohort, 2 * cohort.array(), tmp_path / "out"))
    assert [view.name for view in written.views] == ["a", "b"]
    pd.testing.assert_frame_equal(frame(written, 1), -2 * PLAIN[:3])


def test_barcodes_are_matched_by_sample_or_by_patient_with_the_tumour(tmp_path):
    aliquots = TABLE.add_suffix("-01A-11R-A29S-07").assign(**{f"{PATIENTS[0]}-11A-01R-A29S-07": 9.0})
    samples = TABLE.add_suffix("-01").assign(**{f"{PATIENTS[0]}-11": 9.0}).rename(columns=lambda n: n.replace("-", "."))
    labels = pd.DataFrame({"class": list("abab")}, PATIENTS)
    tables = {"a.csv": aliquots, "b.csv": samples.iloc[:, ::-1], "c.csv": TABLE, "labels.csv": labels}
    cohort = read(tmp_path, tables)
    expected = np.dstack([aliquots, aliquots, TABLE.assign(normal=np.nan)])
    np.testing.assert_array_equal(cohort.array(), expected)
    assert (
        cohort.labels == [*"abab", None] and said(cohort, "b.csv: 5 by sample") and said(cohort, "c.csv: 4 by patient")
    )
    with pytest.raises(InputError, match=r"ambiguous: TCGA-AB-0001-01A.*TCGA-AB-0001-01B"):
        read(tmp_path, {"a.csv": aliquots.assign(**{f"{PATIENTS[1]}-01B": 1.0})})


@pytest.mark.parametrize(
    ("table", "how"),
    [(TABLE, "mean"), ((TABLE**6).round(), "sum"), ((TABLE > 2) * 1.0, "max")],
    ids=lambda x: str(x)[:4],
)
def test_repeated_symbols_are_merged_but_not_in_a_restore(tmp_path, table, how):
    repeated = table.rename({"KRAS": "TP53", "BRAF": ""})
    cohort = read(tmp_path, {"a.csv": repeated})
    pd.testing.assert_frame_equal(frame(cohort), repeated[:4].groupby(level=0, sort=False).agg(how))
    assert said(cohort, f"by their {how}") and said(cohort, "1 row of a without a feature's name")
    np.testing.assert_array_equal(read(tmp_path, restoring=True).views[0].values, table[:4])


def test_percentages_and_calls_are_not_counts(tmp_path):
    tables = {"percent.csv": (20 * TABLE).round(), "calls.csv": TABLE.round(), "reads.csv": (TABLE**6).round()}
    assert [view.name for view in read(tmp_path, tables).views if view.is_counts] == ["reads"]
    assert [view.name for view in read(tmp_path, counts=("calls",)).views if view.is_counts] == ["calls"]


def test_samples_in_rows_are_known_by_the_labels_or_else_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"data\.samples_in=rows"):
        read(tmp_path, {"a.csv": PLAIN.T.rename_axis("Sample ID")})
    assert read(tmp_path, samples_in="rows").samples == list("wxyz")
    cohort = read(tmp_path, {"labels.csv": pd.DataFrame({"class": list("abab")}, list("wxyz"))})
    assert cohort.samples == list("wxyz") and said(cohort, "samples in rows")


def test_a_title_does_not_outweigh_barcodes(tmp_path):
    assert read(tmp_path, {"a.tsv": TABLE.rename_axis("sample")}).samples == PATIENTS


def test_a_table_about_the_samples_is_never_a_view(tmp_path):
    sheet = pd.DataFrame({"type": list("abab"), "age": 50, "os": [1.5, 2, 3, None], "dead": ["1:DECEASED", 0] * 2})
    tables = {"a.csv": TABLE, "patients.csv": sheet.set_axis(PATIENTS)}
    for keys in ({}, {"labels": "patients"}, {"labels": "patients.csv"}):
        cohort = read(tmp_path, tables, label="type", survival=("os", "dead"), **keys)
        assert (len(cohort.views), cohort.labels) == (1, list("abab"))
        np.testing.assert_array_equal([cohort.survival.time, cohort.survival.event], [sheet["os"], [1, 0, 1, 0]])
    assert len(read(tmp_path).views) == 1 and said(read(tmp_path), "Passed over patients.csv")
    for keys, message in (
        ({"labels": "nothing"}, "no such file"),
        ({"survival": ("os", "age")}, "1 for an event"),
        ({"survival": ("type", "dead")}, "no survival time"),
    ):
        with pytest.raises(InputError, match=message):
            read(tmp_path, **keys)


def test_a_crop_applies_to_each_view_and_is_written_back_in_place(tmp_path):
    whole = read(tmp_path, {"a.csv": TABLE, "b.csv": TABLE[:3]})
    part = cropped(whole, lambda shape: region_of(shape, "[1:3,2:,:]", None))
    assert part.rows == ["MYC", "EGFR"] and part.samples == PATIENTS[2:]
    expected = TABLE.copy()
    expected.iloc[1:3, 2:] = 0
    pd.testing.assert_frame_equal(frame(read(write_cohort(part, 0 * part.array(), tmp_path / "out"))), expected)


@pytest.mark.parametrize("word", ["[Not Available]", "[Discrepancy]", "not reported", "Unknown", "'--"])
def test_a_portals_word_for_unknown_is_no_class_time_or_event(tmp_path, word):
    columns = {"subtype": [word, "a", "b", "a"], "time": [1, word, 3, 4], "event": ["Dead", "Alive", word, "Dead"]}
    cohort = read(tmp_path, {"rna.csv": PLAIN, "labels.csv": pd.DataFrame(columns, list(PLAIN))})
    assert cohort.labels == [None, "a", "b", "a"]
    np.testing.assert_array_equal(cohort.survival.time, [1, np.nan, 3, 4])
    np.testing.assert_array_equal(cohort.survival.event, [1, 0, np.nan, 1])
