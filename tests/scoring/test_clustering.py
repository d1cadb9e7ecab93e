from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from trpca_cli.errors import InputError
from trpca_cli.scoring.clustering import cluster_samples, cluster_scores


def cluster(tensor, clusters):
    return cluster_samples(tensor, clusters, np.random.default_rng(0))


@pytest.mark.parametrize("genes", [3, 50])
def test_planted_classes_are_found_and_a_plane_keeps_its_distances(genes):
    rng = np.random.default_rng(1)
    classes = np.repeat([0, 1, 2], [12, 10, 8])
    plane = np.array([[0, 0], [9, 0], [0, 9]])[classes] + rng.normal(size=(30, 2))
    tensor = np.einsum("gvk,sk->gsv", rng.normal(size=(genes, 2, 2)), plane) + 100
    assignments, embedding = cluster(tensor, 3)
    np.testing.assert_array_equal(assignments, classes)
    np.testing.assert_allclose(pdist(embedding), pdist(tensor.transpose(1, 0, 2).reshape(30, -1)))


def test_noise_stored_by_class_scores_zero_in_any_order_and_unit():
    rng = np.random.default_rng(2)
    noise = rng.normal(size=(40, 120, 2))
    assignments = cluster(noise, 3)[0]
    assert abs(cluster_scores(np.repeat(list("abc"), 40), assignments)["ari"]) < 0.05
    order = rng.permutation(120)
    np.testing.assert_array_equal(cluster(noise[::-1, order] * 1e-9, 3)[0], assignments[order])


def test_a_gap_counts_as_the_mean_of_its_gene():
    tensor = np.random.default_rng(3).normal(size=(6, 9, 2))
    tensor[0] = 0
    tensor[1, 0] = tensor[1, 1:].mean(axis=0)
    expected = cluster(tensor, 2)
    tensor[0] = tensor[1, 0] = np.nan
    for found, wanted in zip(cluster(tensor, 2), expected, strict=True):
        np.testing.assert_allclose(found, wanted)


def test_a_constant_tensor_and_too_many_clusters():
    assignments, embedding = cluster(np.ones((4, 5, 2)), 2)
    assert (assignments.tolist(), embedding.tolist()) == ([0] * 5, [[0, 0]] * 5)
    with pytest.raises(InputError, match=r"data\.clusters=6"):
        cluster(np.ones((4, 5, 2)), 6)


def test_scores_by_hand():
    scores = cluster_scores(["a", "a", "a", "b", None], [1, 1, 0, 0, 1])
    entropy = -0.75 * np.log(0.75) - 0.25 * np.log(0.25)
    nmi = (entropy - np.log(2) / 2) / ((entropy + np.log(2)) / 2)
    assert scores == pytest.approx({"acc": 0.75, "nmi": nmi, "f_measure": 0.4, "ari": 0})
    assert cluster_scores([None, None], [0, 1]) == {}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 2)), min_size=4, max_size=12))
def test_acc_and_f_measure_follow_their_definitions(samples):
    scores = cluster_scores(*zip(*samples, strict=True))
    best = max(sum(names[cluster] == label for label, cluster in samples) for names in permutations("abc"))
    same = np.array([(one[0] == other[0], one[1] == other[1]) for one, other in combinations(samples, 2)])
    assert scores["acc"] == pytest.approx(best / len(samples))
    assert scores["f_measure"] == pytest.approx(2 * same.all(axis=1).sum() / same.sum())
