import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.data.cohort.files import Reading, read_cohort
from trpca_cli.data.cohort.generator import generate_cohort
from trpca_cli.data.cohort.model import solver_order
from trpca_cli.data.cohort.scaling import ViewScaling
from trpca_cli.data.cohort.selection import on_shared_genes
from trpca_cli.data.cohort.writing import write_cohort
from trpca_cli.errors import InputError
from trpca_cli.scoring.clustering import cluster_samples, cluster_scores
from trpca_cli.scoring.genes import rank_genes

GENES = ["TP53", "MARCH1", "SEPT2", "DEC1", "=1+1"]
SAMPLES = ["A-1", "A-2", "3b", "B 4"]
FIRST = pd.DataFrame(np.arange(20).reshape(5, 4) + 1 / 3, GENES, SAMPLES)
SECOND = FIRST * -10


def cohort_of(folder, first=FIRST, second=SECOND, labels=None, label=None):
    first.to_csv(folder / "a.csv")
    second.to_csv(folder / "b.tsv", sep="\t")
    if labels is not None:
        (folder / "labels.csv").write_text(labels)
    return read_cohort(folder, Reading(label=label))


def test_views_are_aligned_by_identifier_and_losses_are_told(tmp_path):
    second = SECOND.iloc[:0:-1, [2, 0, 3, 1]].assign(extra=1.0)
    second.loc["SEPT2", "3b"] = np.nan
    (tmp_path / "README.txt").write_text("About this cohort")
    whole = cohort_of(tmp_path, second=second)
    assert (whole.shape, whole.rows) == ((9, 5, 1), GENES + GENES[:0:-1])
    cohort = on_shared_genes(whole, "mvetlc")
    assert (cohort.rows, cohort.samples, cohort.labels) == (GENES[1:], [*SAMPLES, "extra"], None)
    expected = np.dstack([FIRST.assign(extra=np.nan), SECOND.assign(extra=1)])[1:].astype(np.float32)
    expected[1, 2, 1] = np.nan
    np.testing.assert_array_equal(cohort.array(), expected, strict=True)
    assert cohort.notes == [
        "a lacks 1 of 5 samples, which the other views place: extra.",
        "Dropped 1 of 5 genes of a, which another view lacks: TP53.",
    ]
    target = write_cohort(cohort, np.nan_to_num(cohort.array(), nan=0.5), tmp_path / "out")
    for name, separator, table in (("a.csv", ",", FIRST), ("b.tsv", "\t", second.fillna(0.5))):
        restored = pd.read_csv(target / name, sep=separator, index_col=0, dtype=str).map(float)
        pd.testing.assert_frame_equal(restored, table.rename({"=1+1": "'=1+1"}), check_exact=True)


def test_names_that_r_respelled_still_match(tmp_path):
    second = SECOND.set_axis(["A.1", "a.2", "X3b", "B.4"], axis=1)
    assert cohort_of(tmp_path, second=second).samples == SAMPLES


def test_names_that_differ_only_in_spelling_stay_apart(tmp_path):
    names = ["a-1", "a.1", "A-1", "b"]
    cohort = cohort_of(tmp_path, FIRST.set_axis(names, axis=1), SECOND.set_axis(names, axis=1).iloc[:, ::-1])
    np.testing.assert_allclose(cohort.array()[:, :, 1], SECOND, rtol=1e-6)


def test_numbers_can_be_identifiers(tmp_path):
    table = FIRST.set_axis([7157, 672, 9, 44, 43891]).set_axis([12, 5, 30, 4], axis=1).rename_axis("symbol")
    cohort = cohort_of(tmp_path, table, table)
    assert (cohort.rows, cohort.samples) == (["7157", "672", "9", "44", "43891"], ["12", "5", "30", "4"])


@pytest.mark.parametrize(
    "second, message",
    [
        (SECOND.rename(columns={"3b": "A-1"}), "duplicate sample identifiers: A-1"),
        (SECOND.rename({"MARCH1": "1-Mar", "SEPT2": "02. Sep"}), "into dates: 02. Sep, 1-Mar"),
        (SECOND.rename({"MARCH1": "3/1/2020", "SEPT2": "Sep-02"}), "into dates: 3/1/2020, Sep-02"),
        (SECOND.rename({"MARCH1": "43891", "SEPT2": "44076"}), "into dates: 43891, 44076"),
        (SECOND.set_axis(list("abcde")), "share no genes"),
        (SECOND.add_suffix("x"), "share no samples"),
        (SECOND.set_axis(["TP53", *"abcd"]), r"share too few genes \(1\)"),
        (SECOND.replace(SECOND.iloc[0, 1], -np.inf), "gene TP53 in sample A-2 is infinite"),
        (SECOND * np.nan, "no numbers"),
    ],
)
def test_faults_are_named(tmp_path, second, message):
    with pytest.raises(InputError, match=message):
        on_shared_genes(cohort_of(tmp_path, second=second), "mvetlc")


def test_annotation_columns_are_told(tmp_path):
    cohort = cohort_of(tmp_path, FIRST.assign(remark="checked"))
    assert cohort.samples == SAMPLES
    assert cohort.notes == ["Took these columns of a.csv for annotations: remark."]


def test_no_table_in_the_folder_is_silently_passed_over(tmp_path):
    FIRST.to_csv(tmp_path / "a.csv.gz")
    (tmp_path / "gene_scores.csv").write_text("gene,score\nTP53,1\nMYC,2\n")
    assert [view.name for view in cohort_of(tmp_path).views] == ["a", "b"]
    (tmp_path / "gene_scores.csv").rename(tmp_path / "other.csv")
    with pytest.raises(InputError, match=r"other\.csv.*must be a features × samples view"):
        read_cohort(tmp_path, Reading())
    (tmp_path / "c.parquet").touch()
    with pytest.raises(InputError, match=r"c\.parquet cannot be read"):
        read_cohort(tmp_path, Reading())


def test_a_workbook_view_and_its_dates(tmp_path):
    FIRST.to_excel(tmp_path / "a.xlsx")
    cohort = read_cohort(tmp_path, Reading())
    assert read_cohort(write_cohort(cohort, cohort.array() + 1, tmp_path / "out"), Reading()).rows == GENES
    FIRST.rename({"SEPT2": datetime.datetime(2020, 9, 2)}).to_excel(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="into dates: 2020-09-02"):
        read_cohort(tmp_path, Reading())


@pytest.mark.parametrize(
    "labels",
    [
        "sample,class\nB 4,Lum A\nA-1,Lum A\n3b,NA\nA-2,b\nother,c\n",
        '"","sample","class"\n"1","A-1","Lum A"\n"2","A-2","b"\n"3","B 4","Lum A"\n',
        '"class"\n"A-1","Lum A"\n"A-2","b"\n"B 4","Lum A"\n',
        ",class\nA-1,Lum A\nA-2,b\nB 4,Lum A\n",
        "Our classes;\n\nclass;id\nLum\u00a0A;A.1\nb;A.2\n;X3b\nlum a ;B.4\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, labels):
    assert cohort_of(tmp_path, labels=labels).labels == ["Lum A", "b", None, "Lum A"]


@pytest.mark.parametrize(
    "labels, label, message",
    [
        ("id,x,y\nA-1,1,2\n", None, "data.label: x, y"),
        ("id,x,y\nA-1,1,2\n", "z", "data.label=z.*x, y"),
        ("id,x\nA-1,1\nA-1,2\n", None, "duplicate sample identifiers: A-1"),
        ("id,x\nC,1\n", None, "none of the cohort's samples"),
        ("A-1,x\nA-2,y\n", None, "Add a header"),
        (None, "x", "no labels.csv"),
    ],
)
def test_label_faults_are_named(tmp_path, labels, label, message):
    with pytest.raises(InputError, match=message):
        cohort_of(tmp_path, labels=labels, label=label)


def test_the_input_folder_is_never_overwritten(tmp_path):
    (tmp_path / "restored").mkdir()
    cohort = cohort_of(tmp_path / "restored")
    with pytest.raises(InputError, match="overwrite"):
        write_cohort(cohort, cohort.array(), tmp_path)


def test_real_cohorts(shared):
    folder = shared / "data/omics/tcga_acc"
    cohort = read_cohort(folder, Reading(label="C1A.C1B"))
    expression = pd.read_csv(folder / "expression.csv", index_col=0).loc[cohort.rows, cohort.samples]
    assert cohort.array().shape == (197, 77, 2)
    np.testing.assert_allclose(cohort.array()[:, :, 1], expression, rtol=1e-7)
    assert set(cohort.labels) == {"C1A", "C1B", None}
    assert [ViewScaling.fit(view.values).knee > 0 for view in cohort.views] == [False, True]


@given(st.permutations(range(5)), st.permutations(range(4)), st.integers(0, 99))
def test_the_solver_sees_the_same_tensor_whatever_the_storage(tmp_path_factory, rows, columns, seed):
    tensors = []
    for first in (FIRST, FIRST.iloc[rows, columns]):
        cohort = cohort_of(tmp_path_factory.mktemp("cohort"), first)
        tensors.append(cohort.array()[np.ix_(*solver_order(cohort, seed))])
    np.testing.assert_array_equal(*tensors)


def test_the_solver_order_hides_classes_and_follows_the_seed():
    cohort = generate_cohort((10, 400, 1), 2, np.random.default_rng(0))
    labels = np.array(cohort.labels)[solver_order(cohort, 0)[1]]
    assert cohort.labels == sorted(cohort.labels)
    assert 0.4 < np.mean(labels[1:] == labels[:-1]) < 0.6
    assert not np.array_equal(solver_order(cohort, 0)[1], solver_order(cohort, 1)[1])


def test_planted_classes_and_markers_can_be_found_and_written(tmp_path):
    cohort = generate_cohort((200, 60, 4), 3, np.random.default_rng(0))
    spreads = cohort.array().std(axis=(0, 1))
    assert spreads.max() > 1000 * spreads.min()
    scaled = np.dstack([ViewScaling.fit(view.values).apply(view.values) for view in cohort.views])
    assert cluster_scores(cohort.labels, cluster_samples(scaled, 3, np.random.default_rng(0))[0])["ari"] > 0.9
    ranked = rank_genes(np.where(np.abs(scaled) > 4, scaled, 0), cohort.rows)
    assert set(ranked.gene[: len(cohort.outlying_genes)]) == set(cohort.outlying_genes)
    written = read_cohort(write_cohort(cohort, cohort.array(), tmp_path), Reading())
    np.testing.assert_equal(*({view.name: view.values for view in each.views} for each in (written, cohort)))


def mixed_views():
    rng = np.random.default_rng(0)
    skewed = np.exp(2 * rng.normal(size=(30, 21))) * (rng.random((30, 21)) > 0.1)
    views = np.dstack([skewed, rng.normal(5, 1, (30, 21)), rng.random((30, 21)) < 0.05, np.full((30, 21), 3.0)])
    views[rng.random(views.shape) < 0.2] = np.nan
    views[0] = np.nan
    return views


@given(st.floats(1e-12, 1e12), st.integers(0, 3), st.booleans())
def test_scaling_is_free_of_units_and_can_be_undone(factor, number, is_counts):
    view = mixed_views()[..., number]
    scaling = ViewScaling.fit(view * factor, is_counts and number == 0)
    scaled = scaling.apply(view * factor)
    np.testing.assert_allclose(scaled, ViewScaling.fit(view, is_counts and number == 0).apply(view), atol=1e-9)
    np.testing.assert_allclose(scaling.undo(scaled) / factor, view, atol=1e-9)


def test_scaling_logs_only_skewed_amounts_centres_genes_and_equalises_views():
    views = np.moveaxis(mixed_views(), 2, 0)
    scalings = list(map(ViewScaling.fit, views))
    assert [scaling.knee > 0 for scaling in scalings] == [True, False, False, False]
    scaled = np.dstack(list(map(ViewScaling.apply, scalings, views)))[1:]
    np.testing.assert_allclose(np.nanmedian(scaled, axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(np.nanmean(scaled**2, axis=(0, 1)), [1, 1, 1, 0])
    assert np.isfinite(scalings[0].apply(np.full(views[0].shape, -1e3))).all()
