"""`solver=joint` on cohorts whose classes and markers are planted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from trpca_cli.data.cohort.generator import generate_cohort
from trpca_cli.data.cohort.model import Cohort, View
from trpca_cli.reporting.curves import convergence, per_slice
from trpca_cli.reporting.results import Results
from trpca_cli.scoring.stability import choose_count, cluster_all, is_one_cloud
from trpca_cli.store.folder import Folder
from trpca_cli.tasks.cohort.features import Features
from trpca_cli.tasks.cohort.grouping import markers_of
from trpca_cli.tasks.cohort.previews import MarkerMap

MARKERS = 10


def planted(sizes=(20, 16, 12), effects=(2.5, 2.5), seed=0):
    """Class c raises features 10c to 10c + 9 of each view."""
    rng, classes = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    samples, views = [f"s{n}" for n in range(len(classes))], {}
    for name, length, effect in zip(("rna", "protein", "cna"), (120, 70, 90), effects, strict=False):
        values = rng.normal(size=(length, len(classes))) + effect * (np.arange(length)[:, None] // MARKERS == classes)
        views[name] = pd.DataFrame(values, [f"{name}_{n}" for n in range(length)], samples)
    return views, pd.Series(classes, samples, name="class")


def save(folder, views, labels=None):
    folder.mkdir()
    for name, table in (views | ({} if labels is None else {"labels": labels})).items():
        table.to_csv(folder / f"{name}.csv")
    return f"data=omics data.path={folder.name}"


def sheet(done, name):
    return pd.read_csv(done.folder / f"{name}.csv")


def features_of(cohort):
    return Features.of(cohort, cohort.array(), np.arange(cohort.shape[0]), 0)


def in_memory(views):
    samples = list(views["rna"])
    return features_of(Cohort([View(name, list(t.index), t.to_numpy()) for name, t in views.items()], samples))


def test_planted_classes_their_number_and_their_markers_are_found(run, tmp_path):
    views, classes = planted()
    follow_up = pd.DataFrame({"time": np.random.default_rng(0).exponential(8.0**classes), "event": 1}, classes.index)
    done = run(save(tmp_path / "cohort", views, follow_up), figures=True)
    clusters, markers = sheet(done, "clusters"), sheet(done, "markers")
    assert (done.row["solver"], done.row["data.clusters"]) == ("joint", 3) and done.row["logrank_p"] < 1e-4
    assert list(clusters["cluster"]) == list(classes + 1) and clusters["confidence"].min() > 0.9
    numbers, raised = markers["feature"].str.split("_").str[1].astype(int), markers["direction"] == "up"
    assert np.sum(raised & (numbers // MARKERS + 1 == markers["cluster"])) == 3 * 2 * MARKERS
    assert np.mean(numbers >= 3 * MARKERS) < 0.08
    first = markers.iloc[0]
    values, inside = views[first["view"]].loc[first["feature"]], classes + 1 == first["cluster"]
    assert first["effect"] == pytest.approx((values[inside].mean() - values[~inside].mean()) / values.std(ddof=0), 1e-3)
    assert "no structure" not in done.row["notes"]
    assert {"markers.png", "survival.png"} <= {path.name for path in (done.folder / "figures").iterdir()}


def test_noise_has_no_structure(run, tmp_path):
    done = run(save(tmp_path / "noise", planted((24,), (0, 0))[0]))
    assert "no structure" in done.row["notes"] and done.row["data.clusters"] == 1 and sheet(done, "markers").empty


def test_a_gradient_is_no_clusters_but_a_cut_through_it_has_its_markers(run, tmp_path):
    views, level = planted((40,), (0, 0))[0], np.random.default_rng(1).normal(size=40)
    line = save(
        tmp_path / "gradient",
        {name: table + level * (np.arange(len(table)) < 30)[:, None] for name, table in views.items()},
    )
    done, cut = run(line), run(f"{line} data.clusters=2")
    assert done.row["data.clusters"] == 1 and sheet(done, "markers").empty
    numbers = sheet(cut, "markers")["feature"].str.split("_").str[1].astype(int)
    assert len(numbers) > 60 and np.mean(numbers < 30) > 0.9
    assert "no separate clusters" in done.row["notes"] and "no separate clusters" in cut.row["notes"]


@pytest.mark.parametrize(
    "shape",
    [lambda z: z, np.exp, lambda z: (z > 1.5) * 1.0],
    ids=["normal", "skewed", "binary"],
)
def test_clusters_cut_from_noise_have_no_markers(shape):
    found = 0
    for seed in range(10):
        features = in_memory({name: shape(table) for name, table in planted((40,), (0, 0), seed)[0].items()})
        factors = features.factors(np.ones(2), 0)
        found += markers_of(features, factors, cluster_all(factors, 2, 0), np.ones(2), 0) is not None
    assert found <= 1


@pytest.mark.parametrize(("sizes", "effects"), [((88, 12), (3, 3)), ((30, 30, 30), (2.5, 0, 0)), ((12,) * 5, (3, 3))])
def test_small_classes_and_views_of_noise_mislead_neither_the_clusters_nor_their_number(sizes, effects):
    views, classes = planted(sizes, effects)
    factors = in_memory(views).factors(np.ones(len(views)), 0)
    assert choose_count(factors, 0)[0] == len(sizes)
    assert adjusted_rand_score(classes, cluster_all(factors, len(sizes), 0)) > 0.95


def test_classes_are_found_among_other_factors_and_in_more_samples_than_one_graph_holds():
    cohort = generate_cohort((150, 700, 3), 4, np.random.default_rng(0))
    factors = features_of(cohort).factors(np.ones(3), 0)
    assert adjusted_rand_score(cohort.labels, cluster_all(factors, 4, 0)) > 0.99


def test_a_gradient_is_told_from_groups():
    views, classes = planted((30, 30), (0, 0))
    gradient = np.random.default_rng(0).normal(size=60)
    for shift, expected in ((gradient, True), (2 * classes, False)):
        factors = in_memory({name: table + shift for name, table in views.items()}).factors(np.ones(2), 0)
        assert is_one_cloud(factors, 2, 0) == expected


@pytest.mark.parametrize("solver", ["joint", "pcp"])
def test_samples_that_lack_a_view_are_placed_by_their_others(run, tmp_path, solver):
    views, classes = planted()
    views["rna"].iloc[:, ::5] = np.nan
    views["protein"] = views["protein"].drop(columns=classes.index[1::5])
    done = run(f"{save(tmp_path / 'cohort', views, classes)} solver={solver}")
    assert done.row["ari"] == 1 and len(sheet(done, "clusters")) == len(classes)


def test_views_show_whom_they_follow_and_can_be_weighed(run, tmp_path):
    views, classes = planted((20, 20))
    views["protein"][:] = views["protein"].to_numpy()[:, np.arange(40).reshape(2, 20).T.ravel()]
    line = save(tmp_path / "cohort", views, classes)
    for weights, leader in (("{protein:0.2}", "rna"), ("[1,0]", "protein")):
        table = sheet(run(f"{line} solver.weights={weights}"), "views").set_index("view")
        assert table["agreement"][leader] == 1 and table["agreement"].min() < 0.1
        assert table["label_agreement"]["rna"] == 1
    assert "The views are protein, rna" in run(f"{line} solver.weights={{dna:2}}").err


def test_the_order_of_rows_and_columns_changes_nothing(run, tmp_path):
    views, classes = planted(effects=(1.3, 1.3))
    shuffled = {
        name: table.sample(frac=1, random_state=len(name)).sample(frac=1, axis=1, random_state=len(name))
        for name, table in views.items()
    }
    runs = [run(save(tmp_path / name, tables, classes)) for name, tables in (("a", views), ("b", shuffled))]
    for name, keys in (("clusters", "sample"), ("markers", ["cluster", "feature"]), ("genes", "gene")):
        first, second = (sheet(done, name).set_index(keys).sort_index() for done in runs)
        pd.testing.assert_frame_equal(first, second, check_exact=True)
        assert len(first)


def test_tensor_solvers_are_skipped_without_shared_genes(run, tmp_path):
    rows = run(f"-m {save(tmp_path / 'cohort', *planted())} solver=joint,mvetlc").rows.set_index("solver")
    assert list(rows["status"]) == ["converged", "skipped"] and "share no genes" in rows["reason"]["mvetlc"]


def test_matrix_solvers_see_features_by_samples(run):
    done = run("data=omics data.shape=[60,30,2] data.classes=3 solver=pcp solver.lam=theory")
    assert done.row["solver.lam"] == pytest.approx(120**-0.5) and done.array("recovered").shape == (60, 30, 2)


def test_counts_are_not_clustered_by_depth(run, tmp_path):
    views, classes = planted(effects=(4,))
    rng = np.random.default_rng(0)
    means = np.exp(0.25 * views["rna"] + rng.normal(3, 1, (120, 1)) + rng.normal(0, 1, len(classes)))
    line = save(tmp_path / "cohort", {"rna": means.map(rng.poisson)}, classes)
    assert run(line).row["ari"] == 1 and run(f"{line} data.counts=[]").row["ari"] < 0.7


def test_a_restore_fills_views_with_different_features_and_keeps_every_observation(run, tmp_path):
    views, _ = planted(effects=(6, 6))
    rng = np.random.default_rng(0)
    views["protein"] = (1000 * views["protein"].iloc[:, 3:]).rename({"protein_1": "protein_0"}).T
    given = {name: table.mask(rng.random(table.shape) < 0.05) for name, table in views.items()}
    done = run(f"{save(tmp_path / 'cohort', given)} mode=restore")
    assert done.row["solver"] == "auto"
    assert "errors.csv" in done.row["notes"] and done.row["notes"].count("rna_") <= 12
    for name, truth in views.items():
        restored, gaps = sheet(done, f"restored/{name}").to_numpy()[:, 1:].astype(float), given[name].isna().to_numpy()
        np.testing.assert_allclose(restored[~gaps], truth.to_numpy()[~gaps], rtol=1e-12)
        assert np.std((restored - truth.to_numpy())[gaps]) < 0.8 * truth.to_numpy().std()


def test_a_copy_of_the_first_releases_config_still_runs(run, tmp_path):
    (tmp_path / "mine/data").mkdir(parents=True)
    (tmp_path / "mine/data/lab.yaml").write_text(
        "defaults:\n  - override /solver@_global_.solver: mvetlc\n  - override /sampling@_global_.sampling: full\n"
        "  - override /noise@_global_.noise: none\nname: omics\npath: null\nlabel: null\nclusters: null\n"
        "gene_scores: null\ntop_genes: 500\nshape: [80, 20, 2]\nclasses: 2\n"
        "crop: null\nmax_shape: null\naxes: [0, 1, 2]\n"
    )
    row = run("--config-dir mine data=lab").row
    assert (row["solver"], row["data.clusters"]) == ("mvetlc", 2)


@pytest.mark.parametrize("damage", ["sampling=bernoulli noise=impulse", "sampling=tubes", "sampling=ccs"])
def test_matrix_and_tensor_solvers_get_the_same_damage(run, damage):
    line = f"data=omics data.shape=[30,20,2] data.clusters=1 solver.max_iter=2 {damage}"
    matrix, tensor = (run(f"{line} solver={solver}").array("observed") for solver in ("pcp", "trpca"))
    assert np.isnan(matrix).any()
    np.testing.assert_array_equal(matrix, tensor)


def test_a_solver_that_sees_fewer_genes_is_not_ranked_with_the_rest(run, tmp_path):
    views, _ = planted()
    views["protein"].index = views["rna"].index[:70]
    done = run(f"-m {save(tmp_path / 'cohort', views)} data.clusters=1 solver=joint,pcp,trpca solver.max_iter=2")
    seen = {each.method: each.identity.observations for each in Results(Folder(done.folder)).configurations}
    assert done.code == 0 and seen["joint"] == seen["pcp"] != seen["trpca"]


def test_the_heat_map_has_markers_of_both_clusters_and_no_curve_is_one_point(run, tmp_path):
    done = run(save(tmp_path / "cohort", *planted((12, 12), (9, 9))))
    results = Results(Folder(done.folder))
    drawn = results.preview(results.configurations[0], MarkerMap).marker_clusters
    assert min(np.count_nonzero(drawn == cluster) for cluster in (1, 2)) >= MARKERS
    assert not [*convergence(results), *per_slice(results)]


def test_a_small_cohort_is_not_told_of_ssim(run, tmp_path):
    done = run(save(tmp_path / "cohort", *planted((5, 5), (9, 9))))
    assert done.row["ari"] == 1 and "SSIM" not in done.out
