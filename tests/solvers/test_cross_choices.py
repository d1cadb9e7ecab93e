"""What the solvers on a cross choose on held-out observations, and what they leave as published."""

import numpy as np
import pytest
import skimage.data

from trpca_cli import recover
from trpca_cli.errors import InputError
from trpca_cli.solvers.driver import Status


@pytest.fixture
def pan():
    """A camera that drifts over a photograph: smooth along every axis, and of no low rank."""
    photograph = skimage.data.camera()[::2, ::2].astype(float)
    return np.stack([photograph[40:136, 60 + frame // 4 : 156 + frame // 4] for frame in range(24)], axis=2)


def decibels(plant, truth, worse, better):
    return 20 * np.log10(plant.rse(worse.low_rank, truth) / plant.rse(better.low_rank, truth))


def test_smooth_data_take_the_interpolated_start(plant, pan):
    mask = plant.cross(pan.shape, 0.3, 0.4)
    chosen, zero = (recover(pan, "itcurc", mask, threads=1, start=start) for start in ("auto", "zero"))
    assert (chosen.parameters["start"], zero.parameters["start"]) == ("interpolated", "zero")
    assert decibels(plant, pan, zero, chosen) > 2


def test_the_choice_costs_nothing_where_no_axis_has_an_order(plant):
    truth = plant.tensor((80, 70, 10), rank=3)
    noisy, mask = truth + 0.3 * plant.rng.standard_normal(truth.shape), plant.cross(truth.shape, 0.4, 0.5)
    chosen, zero = (recover(noisy, "itcurc", mask, threads=1, start=start) for start in ("auto", "zero"))
    assert (chosen.parameters["rank"], chosen.parameters["ridge"]) == (3, 0)
    assert decibels(plant, truth, chosen, zero) < 0.3


def test_the_published_iteration_is_the_printed_one(plant):
    """Algorithm 2.6 in plain NumPy: four unit steps from zero."""
    truth = plant.rng.random((30, 28, 5))
    rows, columns = np.arange(0, 30, 2), np.arange(0, 28, 2)
    mask = plant.scattered(truth.shape, 0.7)
    mask[1::2, 1::2] = False
    estimate = np.zeros_like(truth)
    for _ in range(4):
        stepped = np.fft.fft(estimate + mask * (truth - estimate)).transpose(2, 0, 1)
        left, values, right = np.linalg.svd(stepped[:, rows][:, :, columns])
        core = left[..., :3] * values[:, None, :3] @ right[:, :3]
        tall, wide = stepped[:, :, columns], stepped[:, rows]
        estimate = np.fft.ifft((tall @ np.linalg.pinv(core, 1e-10) @ wide).transpose(1, 2, 0)).real
    keys = {"start": "zero", "rank": 3, "stop": "residual", "step": 1, "max_iter": 4}
    result = recover(truth, "itcurc", mask, precision="double", **keys)
    np.testing.assert_allclose(result.low_rank, estimate, atol=1e-9)


@pytest.mark.parametrize("ridge", [0.5, 2])
def test_a_ridge_is_tikhonovs(plant, ridge):
    matrix = plant.rng.standard_normal((30, 26))
    mask = np.ones(matrix.shape, bool)
    mask[9:, 9:] = False
    core = matrix[:9, :9]
    weight = (ridge * np.median(np.linalg.svd(core, compute_uv=False))) ** 2
    expected = matrix[:, :9] @ np.linalg.solve(core.T @ core + weight * np.eye(9), core.T) @ matrix[:9]
    for solver in ("tcur", "itcurc"):
        result = recover(matrix, solver, mask, ridge=ridge, precision="double")
        np.testing.assert_allclose(result.low_rank, expected, atol=1e-9)


@pytest.mark.parametrize("keys", [{"start": "zero"}, {"outliers": True}])
def test_a_ridge_that_cannot_apply_is_refused(plant, keys):
    with pytest.raises(InputError, match=r"solver\.ridge=1"):
        recover(plant.tensor((20, 20, 2)), "itcurc", plant.cross((20, 20, 2), 0.5, 0.9), ridge=1, **keys)


@pytest.mark.parametrize(("rank", "status"), [(2, Status.STALLED), (3, Status.CONVERGED)])
@pytest.mark.parametrize("stop", ["residual", "holdout"])
def test_a_plateau_is_no_convergence(plant, rank, status, stop):
    truth = plant.tensor((80, 70, 10), rank=3)
    result = recover(truth, "itcurc", plant.cross(truth.shape, 0.4, 0.6), rank=rank, stop=stop, start="zero")
    assert result.status is status
    assert (plant.rse(result.low_rank, truth) < 1e-3) == (status is Status.CONVERGED)


def test_itcurc_removes_outliers_exactly(plant):
    truth = plant.tensor((90, 80, 8))
    spoilt, mask = plant.outliers(truth, 0.1), plant.cross(truth.shape, 0.4, 0.6)
    result = recover(spoilt, "itcurc", mask, outliers=True, threads=1)
    assert plant.rse(result.low_rank, truth) < 1e-3
    assert plant.rse(result.sparse, (spoilt - truth) * mask) < 1e-3


def test_removing_outliers_helps_data_of_no_low_rank(plant, pan):
    spoilt, mask = plant.outliers(pan, 0.1), plant.cross(pan.shape, 0.3, 0.5)
    plain, robust = (recover(spoilt, "itcurc", mask, outliers=outliers, threads=1) for outliers in (False, True))
    first = recover(spoilt, "itcurc", mask, outliers=True, start="zero", threads=1)
    assert min(decibels(plant, pan, other, robust) for other in (plain, first)) > 2
    assert not robust.sparse[~mask].any()


def on_every_third_line(truth):
    is_line = np.arange(len(truth)) % 3 == 0
    return np.where((is_line[:, None] | is_line)[..., None], truth, np.nan)


@pytest.mark.parametrize(("solver", "keys"), [("tcur", {}), ("itcurc", {}), ("itcurc", {"outliers": True})])
def test_data_on_a_large_offset_are_not_taken_for_rank_one(solver, keys):
    rows, columns, slices = np.ogrid[:48, :48, :6]
    truth = 290 + 0.2 * (np.sin(rows / 7 + slices) * np.cos(columns / 9) + np.sin((rows - columns) / 11))
    errors = recover(on_every_third_line(truth), solver, threads=1, **keys).low_rank - truth
    assert np.sqrt(np.mean(errors**2)) < 0.1 * truth.std()


def test_clean_data_of_low_rank_have_no_outliers():
    rng = np.random.default_rng(0)
    truth = np.einsum("ir,jr,kr->ijk", *(rng.uniform(-1, 1, (length, 2)) for length in (90, 90, 6)))
    observed = np.where(rng.random(truth.shape) < 0.7, on_every_third_line(truth), np.nan)
    assert not recover(observed, "itcurc", outliers=True, threads=1).sparse.any()
