"""Planted solutions, reductions to simpler models, and an independent convex solver."""

import cvxpy
import numpy as np
import pytest

from trpca_cli import recover
from trpca_cli.algebra import DCT, DFT, nuclear_norm

TIGHT = {"precision": "double", "tol": 1e-9, "threads": 1}
depths = pytest.mark.parametrize("depth", [7, 8])
transforms = pytest.mark.parametrize(("name", "transform"), [("dft", DFT), ("dct", DCT)])


@depths
@transforms
def test_trpca_is_exact(plant, depth, name, transform):
    truth = plant.tensor((50, 45, depth), 2, transform(depth))
    observed = plant.outliers(truth)
    result = recover(observed, "trpca", transform=name, **TIGHT)
    assert plant.rse(result.low_rank, truth) < 1e-6
    assert plant.rse(result.sparse, observed - truth) < 1e-6


def test_trpca_is_exact_with_gaps_and_few_rows(plant):
    truth = plant.tensor((50, 45, 12), 2, DCT(12, 4))
    result = recover(plant.outliers(truth), "trpca", plant.scattered(truth.shape, 0.8), p=4, **TIGHT)
    assert plant.rse(result.low_rank, truth) < 1e-6


@depths
@transforms
def test_tnn_is_exact(plant, depth, name, transform):
    truth = plant.tensor((50, 45, depth), 2, transform(depth))
    result = recover(truth, "tnn", plant.scattered(truth.shape, 0.5), transform=name, **TIGHT)
    assert plant.rse(result.low_rank, truth) < 1e-6


@depths
@transforms
def test_itcurc_finds_the_rank_and_is_exact(plant, depth, name, transform):
    truth = plant.tensor((100, 90, depth), 3, transform(depth))
    result = recover(truth, "itcurc", plant.cross(truth.shape, 0.4, 0.6), transform=name, **TIGHT)
    assert result.parameters["rank"] == 3
    assert plant.rse(result.low_rank, truth) < 1e-6


@pytest.mark.parametrize("solver", ["tnn", "tctv"])
def test_the_default_schedule_does_not_freeze_on_few_observations(plant, solver):
    truth = 2 + np.sin(np.indices((50, 50, 6)).sum(axis=0) / 6)
    mask = plant.scattered(truth.shape, 0.06)
    slow, default, fast = (
        plant.rse(recover(truth, solver, mask, rho=rho, threads=1).low_rank, truth) for rho in (1.04, "auto", 1.4)
    )
    assert default < slow + 0.05 * (fast - slow)


@pytest.mark.parametrize(("rank", "size"), [(2, 10), (2, 200), (4, 10)])
def test_rcurc_finds_the_rank_among_outliers(plant, rank, size):
    truth = plant.tensor((600, 600, 1), rank)
    result = recover(plant.outliers(truth, 0.2, size), "rcurc", plant.cross(truth.shape, 0.4, 0.5), threads=1)
    assert result.parameters["rank"] == rank
    assert plant.rse(result.low_rank, truth) < 1e-4


@pytest.mark.parametrize(
    ("solver", "settings", "simpler", "simpler_settings"),
    [
        ("epstnn", {"weight": 0}, "pstnn", {"rank": 3}),
        ("epstnn", {"weight": 1}, "trpca", {}),
        ("mvetlc", {"weight": 0, "lam_tv": 0}, "pstnn", {"rank": 3}),
        ("mvetlc", {"weight": 1, "lam_tv": 0}, "trpca", {}),
    ],
)
def test_reductions(plant, solver, settings, simpler, simpler_settings):
    observed = plant.rng.standard_normal((20, 18, 5)) + plant.tensor((20, 18, 5))

    def solved(name, **options):
        return recover(observed, name, transform="dft", precision="double", tol=3e-4, **options).low_rank

    expected = solved(simpler, **simpler_settings)
    assert plant.rse(solved(solver, rank=3, **settings), expected) < 1e-8
    assert plant.rse(solved(solver, rank=3), expected) > 1e-3


@pytest.mark.parametrize("lam_tv", [0.03, 0.3])
@pytest.mark.parametrize("rows", [[slice(0, 5)], [slice(0, 1), slice(1, 3), slice(3, 5)]])
def test_mvetlc_with_unit_weights_reaches_the_convex_optimum(plant, monkeypatch, lam_tv, rows):
    monkeypatch.setattr("trpca_cli.solvers.admm.mvetlc.blocks", lambda *_: rows)
    shape, lam = (5, 4, 3), 0.3
    observed = plant.outliers(plant.tensor(shape, 1) + 2, 0.15)
    slices = [cvxpy.Variable(shape[:2]) for _ in range(3)]
    circulant = cvxpy.bmat([[slices[(row - column) % 3] for column in range(3)] for row in range(3)])
    down, across = (np.roll(np.eye(side), 1, axis=1) - np.eye(side) for side in shape[:2])
    objective = cvxpy.normNuc(circulant) / 3
    for index, matrix in enumerate(slices):
        differences = (down @ matrix, matrix @ across.T, slices[index - 1] - matrix)
        objective += lam_tv * sum(cvxpy.sum(cvxpy.abs(part)) for part in differences)
        objective += lam * cvxpy.sum(cvxpy.abs(observed[..., index] - matrix))
    optimum = cvxpy.Problem(cvxpy.Minimize(objective)).solve(cvxpy.CLARABEL)

    def reached(**options):
        ours = recover(observed, "mvetlc", weight=1, rank=1, lam=lam, lam_tv=lam_tv, **options).low_rank.astype(float)
        variation = sum(np.abs(np.roll(ours, 1, axis) - ours).sum() for axis in range(3))
        return nuclear_norm(ours) + lam_tv * variation + lam * np.abs(observed - ours).sum()

    assert reached() == pytest.approx(optimum, rel=5e-3)
    assert reached(rho=1, mu=1, max_iter=8000, **TIGHT) == pytest.approx(optimum, rel=1e-6)
