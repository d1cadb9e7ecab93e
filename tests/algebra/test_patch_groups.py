import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli.algebra.batched import inverse_factors, optimal_gains, weighted_fits
from trpca_cli.algebra.patch_groups import Grouping, filter_groups, similar_groups
from trpca_cli.algebra.patch_tiles import tile_regions

quick = settings(max_examples=25, deadline=None, derandomize=True)


@quick
@given(st.data(), st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 3), st.booleans())
def test_without_noise_the_patches_add_up_to_the_array(data, lengths, channels, guided):
    patch = tuple(data.draw(st.integers(1, min(length, 3))) for length in lengths)
    array = np.random.default_rng(0).standard_normal((*lengths, channels))
    grouping = Grouping(patch, data.draw(st.integers(2, 50)), data.draw(st.integers(0, len(lengths))))
    assert np.allclose(filter_groups(array, grouping, 1e-5, array if guided else None), array, atol=1e-4)


@quick
@given(st.integers(4, 60), st.integers(4, 60), st.integers(1, 500))
def test_every_patch_is_in_exactly_one_tile(height, width, patches):
    counts = np.zeros((height - 3, width - 1), int)
    for rows, columns in tile_regions((height, width), (4, 2), patches):
        counts[rows.start : rows.stop - 3, columns.start : columns.stop - 1] += 1
    assert (counts == 1).all()


def test_groups_are_the_planted_clusters():
    rng = np.random.default_rng(0)
    labels = rng.permutation(600) % 6
    groups = similar_groups(np.outer(labels, [10, -20, 5]) + rng.standard_normal((600, 3)), 100)
    assert sorted(groups.ravel()) == list(range(600))
    assert not np.ptp(labels[groups], axis=1).any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_inverse_factors_give_the_inverses(dtype):
    halves = np.random.default_rng(0).standard_normal((5, 30, 7)).astype(dtype)
    factors = inverse_factors(halves.mT @ halves)
    assert np.allclose(factors.mT @ factors, np.linalg.inv(halves.mT @ halves), atol=1e-6)


def test_optimal_gains_match_the_best_for_the_planted_matrix():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((600, 3)) * [0.3, 0.15, 0.1] @ rng.standard_normal((3, 300))
    left, values, right = np.linalg.svd(truth + rng.standard_normal(truth.shape), full_matrices=False)
    best = np.einsum("ik,ij,kj->k", left[:, :10], truth, right[:10]) / values[:10]
    assert optimal_gains(values[:10] ** 2, 600, 300) == pytest.approx(best, abs=0.05)


def test_weighted_fits_predict_as_if_the_entry_were_left_out():
    rng = np.random.default_rng(0)
    rows, axes, ridge = rng.standard_normal((2, 12)), rng.standard_normal((3, 12)), np.array([0.1, 0.2, 0.3])
    weights = np.stack([np.ones(12), rng.random(12)])
    fits, leverages = weighted_fits(rows, weights, axes, ridge)
    for row, weight, fit, leverage in zip(rows, weights, fits, leverages, strict=True):
        others = axes[:, 1:] * weight[1:]
        left_out = np.linalg.solve(others @ axes[:, 1:].T + np.diag(ridge), others @ row[1:]) @ axes[:, 0]
        assert (row[0] - fit[0]) / (1 - leverage[0]) == pytest.approx(row[0] - left_out)
