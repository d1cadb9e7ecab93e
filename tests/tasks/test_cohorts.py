import numpy as np
import pandas as pd
import pytest

from trpca_cli.data.cohort.generator import generate_cohort

COHORT = generate_cohort((120, 45, 2), 3, np.random.default_rng(0))


def save(folder, values=COHORT.values, genes=COHORT.genes, labels=COHORT.labels, shuffle=None):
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
    pd.DataFrame({"gene": COHORT.markers[:2], "score": [10, 30]}).to_csv("scores.csv", index=False)
    done = run(f"{save(tmp_path / 'cohort')} data.gene_scores=scores.csv data.top_genes=6", figures=True)
    assert done.row["ari"] == done.row["acc"] == 1
    assert set(pd.read_csv(done.folder / "genes.csv")["gene"][:6]) == set(COHORT.markers)
    assert (done.row["hrs"], done.row["ars"]) == (30, 20)
    assert np.allclose(done.array("recovered") + done.array("sparse"), COHORT.values, rtol=2e-3, atol=1e-3)
    assert (done.folder / "figures" / "clusters.png").exists()


def test_noise_stored_class_by_class_is_not_clustered(run, tmp_path):
    noise = np.random.default_rng(1).normal(size=COHORT.values.shape)
    assert abs(run(f"{save(tmp_path / 'noise', noise)} solver.lam_tv=0.1 trials=3").rows["ari"].mean()) < 0.1


def test_the_order_of_rows_and_columns_changes_nothing(run, tmp_path):
    values = COHORT.values + np.random.default_rng(1).normal(size=COHORT.values.shape) * COHORT.values.std(axis=(0, 1))
    stored, shuffled = (
        run(save(tmp_path / name, values, shuffle=shuffle))
        for name, shuffle in (("stored", None), ("shuffled", np.random.default_rng(2)))
    )
    for name, key in (("clusters.csv", "sample"), ("genes.csv", "gene")):
        first, second = (pd.read_csv(done.folder / name).set_index(key).sort_index() for done in (stored, shuffled))
        pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_without_labels_it_needs_the_number_of_clusters(run, tmp_path):
    line = save(tmp_path / "cohort", labels=None)
    assert "data.clusters" in run(line).err
    assert set(pd.read_csv(run(f"{line} data.clusters=3").folder / "clusters.csv")["cluster"]) == {1, 2, 3}


def test_the_default_solver_ranks_genes(run):
    assert run("data=omics data.shape=[200,40,2]").row["markers_found"] > 0.8


def test_a_restore_fills_empty_cells_and_keeps_the_rest(run, tmp_path):
    gaps = np.random.default_rng(1).random(COHORT.values.shape) < 0.05
    done = run(
        save(tmp_path / "cohort", np.where(gaps, np.nan, COHORT.values)).replace("solver=mvetlc", "mode=restore")
    )
    restored, given = (
        pd.read_csv(folder / "view0.csv", index_col=0) for folder in (done.folder / "restored", tmp_path / "cohort")
    )
    assert restored.notna().all().all()
    assert restored.mask(given.isna()).equals(given)


def test_names_stay_text(run, tmp_path):
    names = ["=1+1", "<b>x</b>", "a_b&c%$"]
    labels = [names[int(label[-1]) - 1] for label in COHORT.labels]
    done = run(save(tmp_path / "cohort", genes=names + COHORT.genes[3:], labels=labels), figures=True)
    for table, column in (("genes.csv", "gene"), ("clusters.csv", "label")):
        assert {"'=1+1", *names[1:]} <= set(pd.read_csv(done.folder / table)[column])


@pytest.mark.parametrize(("cohort", "code", "said"), [("tcga_acc", 0, "k-means ARI"), ("tcga_coread", 2, "no genes")])
def test_real_cohorts(run, shared, cohort, code, said):
    done = run(
        "data=omics data.label=C1A.C1B" if code == 0 else "data=omics", f"data.path={shared}/data/omics/{cohort}"
    )
    assert done.code == code and said in done.out + done.err
