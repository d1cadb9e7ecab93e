"""RCTV and FCTN against their own definitions, and on planted data."""

import numpy as np
import pytest

from trpca_cli import recover
from trpca_cli.errors import InputError


def error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


@pytest.fixture
def cube():
    """Four materials in patches, with mixed noise."""
    rng = np.random.default_rng(0)
    materials = rng.integers(4, size=(5, 5)).repeat(8, axis=0).repeat(8, axis=1)
    truth = rng.random((4, 60))[materials]
    noisy = truth + rng.normal(0, 0.05, truth.shape)
    return truth, np.where(rng.random(truth.shape) < 0.1, rng.integers(2, size=truth.shape), noisy)


def test_rctv_finds_the_materials_and_beats_the_best_projection_of_the_dense_noise_alone(cube):
    truth, noisy = cube
    result = recover(noisy, "rctv", threads=1)
    assert 4 <= result.parameters["rank"] <= 6
    assert np.sqrt(np.mean((result.low_rank - truth) ** 2)) < 0.05 * np.sqrt(4 / 60)


def test_rctv_ends_lower_in_its_objective_than_the_truth(cube):
    def objective(tensor):
        matrix = tensor.reshape(-1, 60).astype(float)
        images = (matrix @ np.linalg.svd(matrix, full_matrices=False)[2][:4].T).reshape(40, 40, 4)
        misses = np.abs(cube[1] - tensor)
        huber = np.where(misses < 0.01, 50 * misses**2, misses - 0.005)
        return 0.8 * sum(np.abs(images - np.roll(images, 1, axis)).sum() for axis in (0, 1)) + huber.sum()

    assert objective(recover(cube[1], "rctv", rank=4, beta=50, rho=1.1, threads=1).low_rank) < objective(cube[0])


def test_fctn_completes_a_network_whose_unfoldings_all_have_full_rank():
    rng = np.random.default_rng(0)
    truth = np.einsum("iabc,ajde,bdkf,cefl->ijkl", *(np.moveaxis(rng.random((8, 2, 2, 2)), 0, k) for k in range(4)))
    observed = np.where(rng.random(truth.shape) < 0.6, truth, np.nan)
    assert error(recover(observed, "fctn", threads=1).low_rank, truth) < 0.01


@pytest.mark.parametrize(("rank", "message"), [([2, 2], "each of the 3 pairs"), ([900, 900, 2], "at most")])
def test_fctn_refuses_ranks_that_do_not_fit(rank, message):
    with pytest.raises(InputError, match=message):
        recover(np.random.default_rng(0).random((5, 5, 5)), "fctn", rank=rank)


def test_pstnn_does_not_keep_the_zeros_of_its_gaps():
    i, j, k = np.ogrid[:40, :40, :8]
    rng = np.random.default_rng(0)
    truth = 3 + np.sin(i * j / 90 + k / 3) + rng.normal(0, 0.1, (40, 40, 8))
    observed = np.where(rng.random(truth.shape) < 0.3, truth, np.nan)
    assert error(recover(observed, "pstnn", threads=1).low_rank, truth) < error(truth.mean(), truth)
