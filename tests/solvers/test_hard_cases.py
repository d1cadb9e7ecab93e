"""Problems on which the published iterations come to rest at a wrong answer."""

import re

import nibabel
import numpy as np
import pytest
import skimage.data

from trpca_cli import recover
from trpca_cli.solvers.driver import Status


@pytest.mark.parametrize(("seed", "rank"), [(1, "auto"), (1, 2), (14, "auto")])
def test_itcurc_does_not_stall_on_an_ill_conditioned_tensor(plant, seed, rank):
    rng, shape = np.random.default_rng(seed), (110, 96, 60)

    def wave(length):
        return 1 + 0.6 * np.sin(rng.uniform(0.05, 0.4) * np.arange(length) + rng.uniform(0, 6.28))

    truth = sum(np.einsum("i,j,k->ijk", *map(wave, shape)) for _ in range(2))
    rows, columns = (rng.permutation(length) < round(0.4 * length) for length in shape[:2])
    mask = (rows[:, None, None] & (rng.random(shape) < 0.45)) | (columns[:, None] & (rng.random(shape) < 0.45))
    result = recover(truth, "itcurc", mask, rank=rank, threads=1)
    assert result.status is Status.CONVERGED
    assert plant.rse(result.low_rank, truth) < 1e-3


@pytest.mark.parametrize("seed", [0, 1])
def test_a_spare_rank_cannot_hide_in_the_gaps_of_one_column(run, shared, seed):
    path = shared / "cases" / "solvers" / "rank_two.npy"
    row = run(f"data=file solver=itcurc sampling.delta=0.4 sampling.rate=0.45 seed={seed}", f"data.path={path}").row
    assert row["rse"] < 1e-3


@pytest.mark.parametrize(("shape", "is_ruined"), [((3000, 24, 1), True), ((300, 300, 1), False)])
def test_rcurc_tells_of_rows_that_its_median_hides(plant, shape, is_ruined):
    truth = np.outer(1 + plant.rng.random(shape[0]), 1 + plant.rng.random(shape[1]))[..., None]
    result = recover(plant.outliers(truth, 0.2), "rcurc", plant.cross(shape, 0.3, 0.55), threads=1)
    error = plant.rse(np.nan_to_num(result.low_rank), truth)
    told = [float(number) for number in re.findall(r"RSE of (\d+\.\d)", " ".join(result.notes))]
    assert (error > 0.3) == is_ruined
    assert len(told) == is_ruined
    assert all(error / 4 < least < error for least in told)


@pytest.mark.parametrize("rate", [0.1, 0.2])
def test_tmac_keeps_up_with_tnn_on_a_photograph_at_a_low_rate(plant, rate):
    truth = skimage.data.astronaut()[:288:3, 100:388:3] / 255
    mask = plant.scattered(truth.shape, rate)
    tmac, tnn = (plant.rse(recover(truth, solver, mask, threads=1).low_rank, truth) for solver in ("tmac", "tnn"))
    assert 20 * np.log10(tmac / tnn) < 1


def test_tmac_fills_the_corner_of_a_cross_from_any_random_start(plant):
    truth = np.outer(plant.rng.uniform(0.3, 1, 100), plant.rng.uniform(0.3, 1, 90))[..., None] * [1, 0.8, 0.6]
    truth += 0.03 * plant.rng.standard_normal(truth.shape)
    mask = plant.cross(truth.shape, 0.13, 0.8)
    errors = [plant.rse(recover(truth, "tmac", mask, seed=seed, threads=1).low_rank, truth) for seed in range(12)]
    assert max(errors) < 0.2


def test_tmac_stops_when_it_fits_only_the_observations_exactly(plant, shared):
    truth = nibabel.load(shared / "data/mri/heart_la_030.nii.gz").get_fdata()[78:178, 78:178, 30:46]
    for _ in range(3):
        result = recover(truth, "tmac", plant.scattered(truth.shape, 0.3), threads=1)
        assert result.status is Status.CONVERGED and result.iterations <= 10


def test_ftnn_comes_close_to_the_minimiser_on_few_samples_of_waves(plant):
    time, place, line = np.ogrid[:24, :60, :16]
    truth = sum(
        np.sin(0.5 * time + dip * place + 0.2 * line + 2 * np.sin(place / 9 + dip * line)) for dip in (0.1, -0.3, 0.2)
    )
    mask = plant.scattered(truth.shape, 0.12)
    minimiser = recover(truth, "ftnn", mask, mu=1, rho=1, tol=0, max_iter=400, threads=1).low_rank
    ours = recover(truth, "ftnn", mask, threads=1).low_rank
    # From zeros, the fit freezes at 1.6 times the minimiser's error.
    assert plant.rse(ours, truth) < 1.25 * plant.rse(minimiser, truth)
