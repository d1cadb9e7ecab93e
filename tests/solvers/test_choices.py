"""λ, p, the transform and the segments, chosen from the observations."""

import numpy as np
import pytest
import skimage.data

from trpca_cli import recover
from trpca_cli.algebra import DCT, Transform, project
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.search import search_count

SHAPE = (64, 60, 12)
solvers = pytest.mark.parametrize("solver", ["trpca", "tnn", "itcurc"])


def damaged_for(solver, truth, plant):
    if solver == "trpca":
        return plant.outliers(truth)
    return np.where(plant.scattered(SHAPE, 0.5) if solver == "tnn" else plant.cross(SHAPE, 0.45, 0.7), truth, np.nan)


@solvers
def test_p_auto_finds_the_rows_of_the_dct_that_the_data_use(plant, solver):
    truth = plant.tensor(SHAPE, 2, DCT(12, 5))
    result = recover(damaged_for(solver, truth, plant), solver, transform="dct", p="auto", threads=1)
    assert result.parameters["p"] == 5
    assert plant.rse(result.low_rank, truth) < 2e-3


@solvers
def test_a_learned_transform_finds_rows_that_the_dct_lacks(plant, solver):
    rows = np.linalg.qr(plant.rng.standard_normal((12, 3)))[0].T * [[1], [2], [4]]
    truth = plant.tensor(SHAPE, 2, Transform(rows))
    observed = damaged_for(solver, truth, plant)
    learned = recover(observed, solver, transform="learned", p="auto", threads=1)
    assert learned.parameters["p"] in (3, 4)  # The rows come from a pilot, which is not exact.
    assert plant.rse(project(truth, learned.transform), truth) < 0.03
    assert plant.rse(learned.low_rank, truth) < 0.05
    assert plant.rse(recover(observed, solver, transform="dct", p=3, threads=1).low_rank, truth) > 0.5


def test_tnn_with_too_few_rows_converges_near_the_projection(plant):
    inside = plant.tensor(SHAPE, 2, DCT(12, 5))
    truth = inside + 0.2 * inside.std() * plant.rng.standard_normal(SHAPE)
    result = recover(truth, "tnn", plant.scattered(SHAPE, 0.4), transform="dct", p=5, threads=1)
    assert result.status is Status.CONVERGED
    assert plant.rse(result.low_rank, inside) < 0.2


@pytest.mark.parametrize("share", [0.01, 0.1, 0.3])
def test_lam_auto_is_within_two_decibels_of_the_best_fixed_weight(plant, share):
    truth = skimage.data.astronaut()[:256:2, 100:356:2] / 255
    observed = np.where(plant.scattered(truth.shape, share), plant.rng.random(truth.shape), truth)
    chosen, *fixed = (
        plant.rse(recover(observed, "trpca", lam=lam, threads=1).low_rank, truth)
        for lam in ("auto", *(2 ** np.arange(0, 3, 0.5) / np.sqrt(128)))
    )
    assert 20 * np.log10(chosen / min(fixed)) < 2


def test_lam_auto_keeps_an_exact_recovery(plant):
    truth = plant.tensor(SHAPE, 2, DCT(12))
    assert plant.rse(recover(plant.outliers(truth, 0.1), "trpca", lam="auto", threads=1).low_rank, truth) < 2e-3


def test_segments_give_the_rows_to_the_frames_that_move(plant):
    truth = np.concatenate([plant.tensor((50, 50, 10), 2, DCT(10, p)) for p in (1, 6)], axis=2)
    observed = plant.outliers(truth, 0.03, 5)
    result = recover(observed, "trpca", p=7, segments=2, threads=1)
    assert result.parameters["segment_p"] == [1, 6]
    assert plant.rse(result.low_rank, truth) < 2e-3
    assert plant.rse(recover(observed, "trpca", p=7, threads=1).low_rank, truth) > 0.3


@pytest.mark.parametrize("planted", [1, 2, 5, 7, 13, 18, 40])
@pytest.mark.parametrize("floor", [0, 0.05])
def test_the_search_finds_a_planted_count(planted, floor):
    def error_of(count):
        return np.sqrt(1 - count / planted + floor**2) if count < planted else floor * count / planted

    found = search_count(error_of, 40, Driver(), exact=1e-3)
    assert found == planted if not floor else error_of(found) < 1.16 * floor
