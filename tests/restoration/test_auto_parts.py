import numpy as np
import pytest
import scipy.ndimage
from hypothesis import example, given
from hypothesis import strategies as st

from trpca_cli import recover
from trpca_cli.algebra.neighbourhoods import neighbour_mean
from trpca_cli.algebra.transforms import DFT
from trpca_cli.restoration.axes import Tubes, likeness
from trpca_cli.restoration.gaussian.kriging import Kriging
from trpca_cli.restoration.gaussian.patch_prior import PatchPrior
from trpca_cli.restoration.gaussian.prior import noise_level
from trpca_cli.restoration.gaussian.spectrum_prior import SpectrumPrior
from trpca_cli.restoration.grids.race import Race
from trpca_cli.roles import Role
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@given(st.integers(1, 3), st.integers(1, 7), st.integers(1, 220), st.integers(1, 220))
@example(1, 7, 200, 120)
@example(2, 3, 220, 220)
def test_neighbour_mean_is_a_tent_without_its_centre(channels, run, height, width):
    side, depth = (3, 3) if run > 1 else (4, 1)
    runs, tent = np.random.default_rng(0).random((channels, run, height, width)), np.convolve([1] * side, [1] * side)
    kernel = np.ones((1, depth, 1, 1)) * np.outer(tent, tent)
    kernel[0, depth // 2, side - 1, side - 1] = 0
    np.testing.assert_allclose(
        neighbour_mean(runs.reshape(-1, height, width), run).reshape(runs.shape),
        scipy.ndimage.correlate(runs, kernel / kernel.sum(), mode="constant"),
        atol=1e-12,
    )


@pytest.mark.parametrize("gain", [0.01, 0.2, 0.6])
def test_noise_level_gives_the_mean_gain(rng, gain):
    variances = np.exp(rng.normal(0, 5, 500))
    assert np.mean(variances / (variances + noise_level(variances, gain))) == pytest.approx(gain, rel=1e-3)


@pytest.mark.parametrize(
    ("later", "roles", "sides"),
    [
        ((9,), "time", (60, 70)),
        ((3,), "colour", (31, 17)),
        ((1,), "item", (5, 450)),
        ((3, 18), "colour time", (20, 15)),
        ((23, 5), "item space", (11, 12)),
        ((7, 7, 3), "space space time", (9, 8)),
    ],
)
@pytest.mark.parametrize("name", ["cosines", "learned", "patches", "deep"])
def test_a_filter_that_passes_everything_is_the_identity(rng, later, roles, sides, name):
    tubes, shape = Tubes(later, tuple(map(Role, roles.split()))), (np.prod(later), *sides)
    stack, out = rng.standard_normal(shape), np.empty(shape)
    if name in ("patches", "deep"):
        prior = PatchPrior(stack, tubes, rng, deep=name == "deep")
    else:
        prior = SpectrumPrior(stack, tubes, range(len(later)) if name == "learned" else ())
    prior.learn(stack, 0.5, 1 - 1e-7)
    for _ in range(prior.turns):
        prior.filter(stack, out)
        np.testing.assert_allclose(out, stack, atol=2e-2)


def test_kriging_is_close_to_the_posterior_mean_under_the_true_covariance(rng):
    distances = np.abs(np.subtract.outer(range(12), range(12)))
    line = (1 + distances / 2) * np.exp(-distances / 2)
    covariance = np.kron(np.kron(line, line), line)
    truth = np.linalg.cholesky(covariance) @ rng.standard_normal(12**3)
    mask = rng.random(12**3) < 0.4
    oracle = covariance[:, mask] @ np.linalg.solve(covariance[np.ix_(mask, mask)], truth[mask])
    stack, tubes = (truth * mask).reshape(12, 12, 12), Tubes((12,), (Role.SPACE,))
    kriging = Kriging(stack, mask.reshape(stack.shape), tubes, False, Driver(), 100)
    start = np.linalg.norm(kriging.estimate().ravel() - truth)
    kriging.fit_learned_tubes()
    assert np.linalg.norm(kriging.estimate().ravel() - truth) < 1.5 * np.linalg.norm(oracle - truth) < 0.7 * start


def test_likeness_finds_the_shuffled_axis(rng):
    stack = scipy.ndimage.gaussian_filter(rng.standard_normal((30, 200, 40)), 2)[:, rng.permutation(200)]
    mask = rng.random(stack.shape) < 0.5
    tubes, rows, columns = (likeness(stack, mask, axis, rng) for axis in range(3))
    assert abs(rows) < 0.1
    assert min(columns, tubes) > 0.4


def test_independent_errors_are_weighed_by_their_precision(rng):
    tensor = rng.standard_normal((60, 60, 30))
    trial = Race(Problem(tensor, None, 1.0, tensor.dtype, DFT(30), rng))
    for name, deviation in {"good": 1, "fair": 2, "useless": 30}.items():
        trial.enter(name, [tensor.transpose(2, 0, 1) + rng.normal(0, deviation, (30, 60, 60))])
    ensemble, _ = trial.ensemble()
    assert ensemble.models == ["good", "fair"] and ensemble.weights[0][0] == pytest.approx([0.8, 0.2], abs=0.02)


def test_lowrank_needs_fewer_samples_than_the_nuclear_norm(rng):
    truth = rng.standard_normal((100, 5)) @ rng.standard_normal((5, 100))
    observed = np.where(rng.random(truth.shape) < 0.22, truth, np.nan)
    garrote, nuclear = (
        np.linalg.norm(recover(observed, name, threads=1).low_rank - truth) for name in ("lowrank", "tnn")
    )
    assert garrote < 1e-3 * np.linalg.norm(truth) < 0.1 * nuclear
