"""Tensors of order 4 and 5, solved whole."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli import recover
from trpca_cli.algebra import DCT, DFT, Separable, Transform
from trpca_cli.algebra.transforms import dct_along
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.solvers.registry import solver_names

TIGHT = {"precision": "double", "tol": 1e-9, "threads": 1}
BUILD = {"dft": lambda lengths: DFT(*lengths), "dct": dct_along}
shapes = pytest.mark.parametrize("shape", [(30, 28, 3, 4), (30, 28, 3, 2, 3)], ids=str)
transforms = pytest.mark.parametrize("transform", BUILD)


def of_cp_rank_two(shape, rng):
    factors = [rng.uniform(0.5, 1.5, (2, length)) * rng.choice([-1, 1], (2, length)) for length in shape]
    return sum(np.prod(np.meshgrid(*vectors, indexing="ij"), axis=0) for vectors in zip(*factors, strict=True))


@shapes
@transforms
@pytest.mark.parametrize("solver", ["trpca", "tnn", "lowrank"])
def test_a_planted_tubal_rank_is_recovered(plant, shape, transform, solver):
    truth = plant.tensor(shape, 1, BUILD[transform](shape[2:]))
    observed = plant.outliers(truth) if solver == "trpca" else np.where(plant.scattered(shape, 0.6), truth, np.nan)
    assert plant.rse(recover(observed, solver, transform=transform, **TIGHT).low_rank, truth) < 1e-6


def test_joining_the_tube_axes_is_another_model(plant):
    truth = plant.tensor((30, 28, 4, 4), 3)
    observed = np.where(plant.scattered(truth.shape, 0.55), truth, np.nan)
    joined = recover(observed.reshape(30, 28, 16), "tnn", threads=1).low_rank.reshape(truth.shape)
    assert plant.rse(recover(observed, "tnn", threads=1).low_rank, truth) < 0.02 < 0.2 < plant.rse(joined, truth)


@transforms
@pytest.mark.parametrize("shape", [(20, 18, 2, 3), (20, 18, 2, 3, 2)], ids=str)
def test_tctv_recovers_a_planted_tensor(plant, shape, transform):
    truth = plant.tensor(shape, 1, BUILD[transform](shape[2:]))
    axes = [0, 1, 3] if transform == "dft" else [0, 1]  # Only the DFT keeps the rank of differences along the tubes.
    result = recover(truth, "tctv", plant.scattered(shape, 0.8), transform=transform, axes=axes, **TIGHT)
    assert plant.rse(result.low_rank, truth) < 1e-6


@pytest.mark.parametrize("shape", [(14, 13, 12, 11), (9, 8, 9, 8, 8)], ids=str)
@pytest.mark.parametrize(("solver", "options"), [("snn", {}), ("tmac", {"rank": 2})])
def test_a_planted_tucker_rank_is_recovered(plant, shape, solver, options):
    truth = of_cp_rank_two(shape, plant.rng)
    observed = plant.outliers(truth, 0.02) if solver == "snn" else np.where(plant.scattered(shape, 0.5), truth, np.nan)
    result = recover(observed, solver, **options, **TIGHT)
    assert len(result.parameters["alpha" if solver == "snn" else "rank"]) == len(shape)
    assert plant.rse(result.low_rank, truth) < 1e-6


def test_p_cuts_the_last_axis_and_auto_finds_it(plant):
    truth = plant.tensor((40, 36, 3, 8), 2, dct_along((3, 8), 3))
    result = recover(plant.outliers(truth), "trpca", p="auto", threads=1)
    assert result.p == result.parameters["p"] == 3
    assert plant.rse(result.low_rank, truth) < 2e-3
    with pytest.raises(InputError, match="the transform has 8 rows"):
        recover(truth, "trpca", p=9)


@pytest.mark.parametrize("joined", [False, True])
def test_a_matrix_acts_on_the_last_axis_or_on_all_joined(plant, joined):
    rows = np.linalg.qr(plant.rng.standard_normal((15 if joined else 5, 3)))[0].T
    if joined:
        truth = plant.tensor((30, 28, 15), 1, Transform(rows)).reshape(30, 28, 3, 5)
    else:
        truth = plant.tensor((30, 28, 3, 5), 1, Separable(DCT(3), Transform(rows)))
    assert plant.rse(recover(plant.outliers(truth), "trpca", transform=rows, **TIGHT).low_rank, truth) < 1e-6
    with pytest.raises(InputError, match="p × 5 or p × 15 matrix"):
        recover(truth, "trpca", transform=np.eye(3))


def test_a_learned_transform_finds_the_rows_of_the_last_axis(plant):
    truth = of_cp_rank_two((30, 28, 3, 8), plant.rng)
    observed = plant.outliers(truth, 0.03)
    assert plant.rse(recover(observed, "trpca", transform="learned", p=2, threads=1).low_rank, truth) < 5e-3
    assert plant.rse(recover(observed, "trpca", transform="dct", p=2, threads=1).low_rank, truth) > 0.3


@settings(max_examples=8)
@given(st.sampled_from(["tnn", "tctv", "mvetlc", "irtpca", "snn"]), st.permutations([2, 3, 4]))
def test_the_order_of_the_tube_axes_does_not_matter(solver, order):
    rng = np.random.default_rng(0)
    observed = np.where(rng.random((7, 6, 2, 3, 5)) < 0.8, rng.random((7, 6, 2, 3, 5)), np.nan)
    options = {"precision": "double", "mu": 0.1, "max_iter": 12, "threads": 1} | (
        {"rank": 1} if solver == "mvetlc" else {}
    )
    expected = recover(observed, solver, **options).low_rank.transpose(0, 1, *order)
    assert np.allclose(recover(observed.transpose(0, 1, *order), solver, **options).low_rank, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "roles", "axes"),
    [
        ((6, 5, 3, 4), "space space colour time", [0, 1, 3]),
        ((6, 5, 4, 7), "space space space item", [0, 1, 2]),
        ((6, 5, 7), "item time variable", [1]),
        ((6, 5, 7), "item item variable", []),
        ((6, 5, 3, 7), "", [0, 1, 3]),
        ((6, 5, 4), "", [0, 1]),
    ],
)
def test_tctv_takes_differences_along_ordered_axes(plant, shape, roles, axes):
    result = recover(plant.rng.random(shape), "tctv", roles=roles.split() or None, max_iter=2, threads=1)
    assert result.parameters["axes"] == axes


@pytest.mark.parametrize(
    ("solver", "options", "gap", "is_blind"),
    [
        ("tnn", {}, np.s_[:, :, 1, 2], True),
        ("tnn", {"transform": "dct", "p": 3}, np.s_[:, :, :, 2], False),
        ("tnn", {"transform": "dct", "p": 3}, np.s_[:, :, 1], True),
        ("tnn", {}, np.s_[4, :, 1], False),
        ("tnn", {}, np.s_[4], True),
        ("tctv", {}, np.s_[:, :, :, 2], False),
        ("tctv", {}, np.s_[:, :, 1], True),
        ("tctv", {"axes": [0]}, np.s_[:, 3, 1, 2], True),
        ("tmac", {"rank": 1}, np.s_[:, :, 1, 2], False),
        ("tmac", {"rank": 1}, np.s_[:, :, :, 2], True),
        ("snn", {"alpha": [1, 1, 1, 1]}, np.s_[:, :, 1, 2], False),
        ("snn", {}, np.s_[:, :, 1, 2], True),
    ],
)
def test_blind_spots_follow_the_true_axes(plant, solver, options, gap, is_blind):
    tensor = plant.rng.random((9, 8, 3, 4 if solver == "snn" else 6))
    tensor[gap] = np.nan
    result = recover(tensor, solver, max_iter=3, threads=1, **options)
    assert np.array_equal(np.isnan(result.low_rank), np.isnan(tensor) & is_blind)


@pytest.mark.parametrize("solver", solver_names(lambda solver: solver.most_axes == 3))
def test_the_others_refuse_by_name(solver):
    with pytest.raises(NotApplicableError, match=rf"solver={solver} takes at most 3 axes.*tnn.*data.volume"):
        recover(np.ones((4, 4, 2, 2)), solver)
