import cvxpy
import numpy as np
import pytest
from scipy.io import loadmat

from trpca_cli.api import recover


def planted(shape, rank, rng):
    factors = [rng.standard_normal((length, rank)) for length in shape]
    return np.einsum(*(part for axis, factor in enumerate(factors) for part in (factor, [axis, 9])), range(len(shape)))


def test_halrtc_reaches_the_minimiser_of_its_objective():
    rng, shape = np.random.default_rng(0), (4, 5, 3)
    truth, seen = planted(shape, 2, rng), rng.random(shape) < 0.6
    entries, places = cvxpy.Variable(truth.size), np.arange(truth.size).reshape(shape)
    norms = [cvxpy.normNuc(entries[np.moveaxis(places, axis, 0).reshape(shape[axis], -1)]) for axis in range(3)]
    cvxpy.Problem(cvxpy.Minimize(sum(norms)), [entries[places[seen]] == truth[seen]]).solve(cvxpy.CLARABEL)
    result = recover(truth, "halrtc", seen, rho=1.02, tol=1e-7, max_iter=2000, precision="double", threads=1)
    np.testing.assert_allclose(result.low_rank.ravel(), entries.value, atol=5e-3)


@pytest.mark.parametrize("solver", ["halrtc", "lrtc"])
@pytest.mark.parametrize("shape", [(14, 12, 13, 11), (8, 9, 8, 7, 8)])
def test_four_and_five_axes_are_recovered(solver, shape):
    rng = np.random.default_rng(0)
    truth = planted(shape, 1, rng)
    result = recover(truth, solver, rng.random(shape) < 0.6, threads=1)
    assert np.linalg.norm(result.low_rank - truth) < 0.01 * np.linalg.norm(truth)


@pytest.mark.parametrize(("share", "mape", "rmse"), [(0.3, 0.1939, 47.60), (0.7, 0.2264, 41.83)])
def test_lrtc_gives_the_published_errors_on_missing_days(shared, share, mape, rmse):
    counts = loadmat(shared / "data/traffic/hangzhou.mat")["tensor"].astype(float)
    seen = (np.random.RandomState(1000).rand(*counts.shape[:2], 1) > share) & (counts > 0)
    hidden = ~seen & (counts > 0)
    errors = (recover(counts, "lrtc", seen, mu=1e-5, max_iter=100, threads=1).low_rank - counts)[hidden]
    assert np.mean(np.abs(errors) / counts[hidden]) == pytest.approx(mape, rel=0.01)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(rmse, rel=0.01)
