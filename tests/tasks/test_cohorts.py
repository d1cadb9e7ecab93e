import numpy as np
import pandas as pd
import pytest

from trpca_cli.data.cohort.generator import generate_cohort

COHORT = generate_cohort((120, 45, 2), 3, np.random.default_rng(0))
VALUES = COHORT.array()


def save(folder, values=VALUES, genes=COHORT.rows, labels=COHORT.labels, shuffle=None):
    folder.mkdir()
    for view in range(2):
        table = pd.DataFrame(values[..., view], genes, COHORT.samples)
        if shuffle is not None:
            table = table.iloc[shuffle.permutation(120), shuffle.permutation(45)]
        table.to_csv(folder / f"view{view}.csv")
    if labels:
        pd.DataFrame({"sample": COHORT.samples, "type": labels}).to_csv(folder / "labels.csv", index=False)
    return f"data=omics solver=mvetlc data.path={folder.name}"


def test_planted_classes_and_markers_are_found(run, tmp_path):
    pd.DataFrame({"gene": COHORT.outlying_genes[:2], "score": [10, 30]}).to_csv("scores.csv", index=False)
    done = run(f"{save(tmp_path / 'cohort')} data.gene_scores=scores.csv data.top_genes=6", figures=True)
    assert done.row["ari"] == done.row["acc"] == 1
    assert set(pd.read_csv(done.folder / "genes.csv")["gene"][:6]) == set(COHORT.outlying_genes)
    assert (done.row["hrs"], done.row["ars"]) == (30, 20)
    assert np.allclose(done.array("recovered") + done.array("sparse"), VALUES, rtol=2e-3, atol=1e-3)
    assert (done.folder / "figures" / "clusters.png").exists()


def test_noise_stored_class_by_class_is_not_clustered(run, tmp_path):
    noise = np.random.default_rng(1).normal(size=VALUES.shape)
    assert abs(run(f"{save(tmp_path / 'noise', noise)} solver.lam_tv=0.1 trials=3").rows["ari"].mean()) < 0.1


def test_the_order_of_rows_and_columns_changes_nothing(run, tmp_path):
    values = VALUES + np.random.default_rng(1).normal(size=VALUES.shape) * VALUES.std(axis=(0, 1))
    stored, shuffled = (
        run(save(tmp_path / name, values, shuffle=shuffle))
        for name, shuffle in (("stored", None), ("shuffled", np.random.default_rng(2)))
    )
    for name, key in (("clusters.csv", "sample"), ("genes.csv", "gene")):
        first, second = (pd.read_csv(done.folder / name).set_index(key).sort_index() for done in (stored, shuffled))
        pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_without_labels_the_number_of_clusters_is_chosen_or_given(run, tmp_path):
    line = save(tmp_path / "cohort", labels=None)
    assert run(line).row["data.clusters"] == 3
    assert set(pd.read_csv(run(f"{line} data.clusters=2").folder / "clusters.csv")["cluster"]) == {1, 2}


def test_the_default_solver_ranks_genes(run):
    assert run("data=omics data.shape=[200,40,2]").row["markers_found"] > 0.8


def test_a_restore_fills_empty_cells_and_keeps_the_rest(run, tmp_path):
    gaps = np.random.default_rng(1).random(VALUES.shape) < 0.05
    done = run(save(tmp_path / "cohort", np.where(gaps, np.nan, VALUES)).replace("solver=mvetlc", "mode=restore"))
    restored, given = (
        pd.read_csv(folder / "view0.csv", index_col=0) for folder in (done.folder / "restored", tmp_path / "cohort")
    )
    assert restored.notna().all().all()
    assert restored.mask(given.isna()).equals(given)


def test_names_stay_text(run, tmp_path):
    names = ["=1+1", "<b>x</b>", "a_b&c%$"]
    labels = [names[int(label[-1]) - 1] for label in COHORT.labels]
    done = run(save(tmp_path / "cohort", genes=names + COHORT.rows[3:], labels=labels), figures=True)
    for table, column in (("genes.csv", "gene"), ("clusters.csv", "label")):
        assert {"'=1+1", *names[1:]} <= set(pd.read_csv(done.folder / table)[column])


def test_a_real_cohort_keeps_its_clusters(run, shared):
    row = run("data=omics solver=mvetlc data.label=C1A.C1B", f"data.path={shared}/data/omics/tcga_acc").row
    assert (row["ari"], row["kmeans_ari"]) == pytest.approx((0.105, 0.145), abs=0.005)
