"""ScaledGD, TRLRF, LCR, HLRTF and LRTFR against their definitions, planted tensors and a printed result."""

import numpy as np
import pytest
import tensorly

from trpca_cli import recover
from trpca_cli.algebra import DCT, t_pinv, t_product, t_svd, t_transpose
from trpca_cli.errors import InputError


@pytest.mark.parametrize("transform", ["dft", "dct"])
@pytest.mark.parametrize(("rate", "size"), [(0.4, 0), (1, 10), (1, 1000), (0.8, 10)])
def test_scaledgd_recovers_a_low_tubal_rank(plant, transform, rate, size):
    truth = plant.tensor((50, 46, 8), 3, DCT(8) if transform == "dct" else None)
    observed, mask = plant.outliers(truth, size=size), plant.scattered(truth.shape, rate)
    result = recover(observed, "scaledgd", mask, transform=transform, outliers=size > 0, threads=1)
    assert result.parameters["rank"] == 3 and plant.rse(result.low_rank, truth) < 1e-4
    assert np.abs(result.sparse - mask * (observed - truth)).max() < 1e-2


def test_scaledgd_takes_the_published_step(plant):
    truth = plant.tensor((20, 18, 5))
    mask = plant.scattered(truth.shape, 0.7)
    left, middle, right = t_svd(mask * truth / mask.mean(), rank=2)
    left = t_product(left, middle)  # The step does not depend on how the factors share S.
    errors = mask * (truth - t_product(left, t_transpose(right))) / mask.mean()
    left, right = (
        left + 0.5 * t_product(errors, t_transpose(t_pinv(right))),
        right + 0.5 * t_product(t_transpose(errors), t_transpose(t_pinv(left))),
    )
    result = recover(truth, "scaledgd", mask, rank=2, max_iter=2, precision="double")
    assert plant.rse(result.low_rank, t_product(left, t_transpose(right))) < 1e-9


@pytest.mark.parametrize(
    ("shape", "ranks", "rank"), [((20, 18, 16), [3, 3, 3], "auto"), ((9, 8, 9, 8), [2, 3, 2, 3], [2, 3, 2, 3])]
)
def test_trlrf_recovers_a_ring(plant, shape, ranks, rank):
    sides = zip(ranks, shape, np.roll(ranks, -1), strict=True)
    cores = [plant.rng.standard_normal(side) for side in sides]
    truth = tensorly.tr_to_tensor(cores)
    result = recover(truth, "trlrf", plant.scattered(shape, 0.6), rank=rank, threads=1)
    assert plant.rse(result.low_rank, truth) < 1e-4
    assert [core.shape for core in result.factors.values()] == [core.shape for core in cores]


def test_trlrfs_norms_remove_spare_ranks(plant):
    truth = tensorly.tr_to_tensor([plant.rng.standard_normal((2, 16, 2)) for _ in range(3)])
    factors = recover(truth, "trlrf", plant.scattered(truth.shape, 0.7), rank=5, lam=20, threads=1).factors
    values = np.linalg.svd(tensorly.unfold(factors["core_1"], 1), compute_uv=False)
    assert values[4] < 1e-2 * values[3]


@pytest.mark.parametrize(("along_tubes", "tau"), [(False, [0, 2]), (True, [1, 2])])
def test_lcr_ends_at_the_minimum_of_its_mirrored_objective(plant, along_tubes, tau):
    data, mask = plant.rng.random((6, 7, 3)), plant.scattered((6, 7, 3), 0.6)
    lam, axes = 30, (0, 1, 2) if along_tubes else (0, 1)

    def objective(tensor):
        mirrored = filtered = np.pad(tensor, ((0, 6), (0, 7), (0, 0)), "symmetric")
        for axis, reach in enumerate(tau):
            lags = [lag for lag in range(-reach, reach + 1) if lag]
            filtered = sum(filtered - np.roll(filtered, lag, axis) for lag in lags) if lags else filtered
        misfit = 4 * np.sum(mask * (tensor - data) ** 2)
        return np.abs(np.fft.fftn(mirrored, axes=axes)).sum() + lam / 2 * (0.3 * np.sum(filtered**2) + 20 * misfit)

    keys = {"lam": lam, "gamma": 0.3, "eta": 20, "tau": tau, "along_tubes": along_tubes}
    found = recover(data, "lcr", mask, tol=1e-9, max_iter=5000, precision="double", threads=1, **keys).low_rank
    directions = [found, data * mask - found * mask, *plant.rng.standard_normal((20, *data.shape))]
    assert all(objective(found + step * each) > objective(found) for each in directions for step in (1e-4, -1e-4))


def test_lcr_gives_the_printed_error_on_highd(shared):
    with np.load(shared / "data/series/highd.npz") as arrays:
        truth, observed = arrays["truth"], arrays["observed"]
    errors = (recover(observed, "lcr", threads=1).low_rank - truth)[np.isnan(observed)]
    assert np.sqrt(np.nanmean(errors**2)) == pytest.approx(1.77, rel=0.02)


@pytest.mark.parametrize("name", ["hlrtf", "lrtfr"])
def test_without_pytorch_a_sweep_skips_and_a_run_fails(run, smooth, monkeypatch, name):
    monkeypatch.setattr("trpca_cli.extras.find_spec", lambda module: None)
    sweep, single = (run(f"-m data=file data.path=smooth.npy solver={names}") for names in (f"{name},tnn", name))
    assert sweep.code == 0 and sorted(sweep.rows["status"]) == ["converged", "skipped"]
    assert single.code == 2 and len(single.err.splitlines()) == 1
    assert all("[torch]" in text for text in (sweep.out + sweep.err, single.err))


@pytest.mark.parametrize("device", ["cuda:99", "abacus", "meta"])
def test_a_device_that_cannot_be_used_is_named(installed, plant, device):
    with pytest.raises(InputError, match=f"solver.device={device}"):
        recover(plant.tensor((8, 8, 2)), installed("hlrtf"), device=device)


def test_held_out_entries_stop_a_network_before_it_learns_the_noise(installed, plant):
    truth = 3 * np.einsum("i,j,k->ijk", *(np.sin(np.arange(n) / 4) for n in (24, 24, 6)))
    noisy, mask = truth + 0.3 * plant.rng.standard_normal(truth.shape), plant.scattered(truth.shape, 0.5)
    early, late = (
        recover(noisy, installed("hlrtf"), mask, stop=stop, weight_decay=0, gamma=0, max_iter=900)
        for stop in ("holdout", "residual")
    )
    assert early.iterations < late.iterations == 900
    assert plant.rse(early.low_rank, truth) < 0.8 * plant.rse(late.low_rank, truth)


@pytest.mark.parametrize("solver", ["trlrf", "hlrtf", "lrtfr"])
def test_a_large_offset_costs_nothing(solver, smooth):
    if solver != "trlrf":
        pytest.importorskip("torch")
    seen = np.random.default_rng(0).random(smooth.shape) < 0.5
    result = recover(smooth + 1e4, solver, seen, max_iter=200, threads=1)
    assert np.abs(result.low_rank - 1e4 - smooth)[~seen].mean() < 0.15 * smooth.std()
    assert np.allclose(result.factors.full(), result.low_rank, rtol=1e-5)
