"""The papers' identities under every kind of transform, p < n3 included."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from trpca_cli import algebra
from trpca_cli.algebra import DCT, DFT, Transform

ORTHOGONAL = ["dft", "dct", "cut dct", "scaled orthogonal"]
every_transform = pytest.mark.parametrize("kind", [*ORTHOGONAL, "oblique"])
seeds = given(seed=st.integers(0, 2**32))


class Case:
    def __init__(self, kind, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.n1, self.n2, self.depth = rng.integers(1, 8, 3).tolist()
        p = int(rng.integers(1, self.depth + 1))
        rows = np.linalg.qr(rng.standard_normal((self.depth, p)))[0].T
        self.transform = {
            "dft": DFT(self.depth),
            "dct": DCT(self.depth),
            "cut dct": DCT(self.depth, p),
            "scaled orthogonal": Transform(3 * rows),
            "oblique": Transform((np.eye(p) + np.triu(rng.random((p, p)))) @ rows),
        }[kind]

    def tensor(self, rows=None, columns=None):
        return self.rng.standard_normal((rows or self.n1, columns or self.n2, self.depth))

    def product(self, first, *others):
        return algebra.t_product(first, self.product(*others), self.transform) if others else first

    def transpose(self, tensor):
        return algebra.t_transpose(tensor, self.transform)

    def project(self, tensor):
        return algebra.project(tensor, self.transform)


def same(first, second):
    assert_allclose(first, second, atol=1e-8 * (1 + np.abs(second).max()))


@every_transform
@seeds
def test_product_laws(kind, seed):
    case = Case(kind, seed)
    a, b, c = case.tensor(), case.tensor(case.n2, 3), case.tensor(3, 2)
    same(case.product(case.product(a, b), c), case.product(a, case.product(b, c)))
    same(case.transpose(case.product(a, b)), case.product(case.transpose(b), case.transpose(a)))
    same(case.product(a, algebra.t_identity(case.n2, case.transform)), case.project(a))
    same(case.project(case.project(a)), case.project(a))


@every_transform
@pytest.mark.parametrize("size", ["full", "compact"])
@seeds
def test_the_svd_has_orthogonal_factors_and_rebuilds_the_projection(kind, size, seed):
    case = Case(kind, seed)
    tensor = case.tensor()
    left, middle, right = algebra.t_svd(tensor, case.transform, size)
    same(case.product(left, middle, case.transpose(right)), case.project(tensor))
    assert middle.shape[:2] == ((case.n1, case.n2) if size == "full" else (min(case.n1, case.n2),) * 2)
    assert not middle[~np.eye(*middle.shape[:2], dtype=bool)].any()
    for factor in (left, right):
        same(case.product(case.transpose(factor), factor), algebra.t_identity(factor.shape[1], case.transform))


@every_transform
@seeds
def test_the_moore_penrose_conditions(kind, seed):
    case = Case(kind, seed)
    tensor = case.product(case.tensor(6, 2), case.tensor(2, 5))
    inverse = algebra.t_pinv(tensor, case.transform)
    same(case.product(tensor, inverse, tensor), tensor)
    same(case.product(inverse, tensor, inverse), inverse)
    for projector in (case.product(tensor, inverse), case.product(inverse, tensor)):
        same(case.transpose(projector), projector)


@every_transform
@seeds
def test_t_cur_is_exact_when_the_core_has_the_rank(kind, seed):
    case = Case(kind, seed)
    tensor = case.product(case.tensor(8, 2), case.tensor(2, 7))
    assert algebra.tubal_rank(tensor, case.transform) == 2
    same(algebra.t_cur(tensor, np.array([0, 3, 4, 6]), np.array([1, 2, 5]), case.transform), tensor)


@pytest.mark.parametrize("kind", ORTHOGONAL)
@seeds
def test_the_truncated_svd_beats_other_tensors_of_its_rank(kind, seed):
    case = Case(kind, seed)
    tensor = case.tensor(6, 5)
    left, middle, right = algebra.t_svd(tensor, case.transform, 2)
    best = case.product(left, middle, case.transpose(right))
    assert algebra.tubal_rank(best, case.transform) == 2
    for nudge in np.array([1e-3, -1e-3])[:, None, None, None] * case.tensor(6, 2):
        rival = case.product(left + nudge, middle, case.transpose(right))
        assert np.linalg.norm(tensor - best) < np.linalg.norm(tensor - rival)


@pytest.mark.parametrize("kind", ORTHOGONAL)
@seeds
def test_thresholding_meets_the_proximal_maps_optimality_conditions(kind, seed):
    case = Case(kind, seed)
    tensor = case.tensor()
    threshold = case.rng.uniform(0.1, 0.9) * algebra.spectral_norm(tensor, case.transform)
    result = algebra.t_svt(tensor, threshold, case.transform)
    subgradient = (tensor - result) / threshold
    assert algebra.spectral_norm(subgradient, case.transform) == pytest.approx(1)
    assert np.vdot(subgradient, result) == pytest.approx(algebra.nuclear_norm(result, case.transform))


@every_transform
@seeds
def test_the_energy_ratio_is_the_projections_share(kind, seed):
    case = Case(kind, seed)
    tensor = case.tensor()
    share = np.sum(case.project(tensor) ** 2) / np.sum(tensor**2)
    assert algebra.energy_ratio(tensor, case.transform) == pytest.approx(share)
