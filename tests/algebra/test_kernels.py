"""The fast kernels against plain SVDs in double precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from trpca_cli.algebra.differences import Smoother
from trpca_cli.algebra.lapack import eigh, svd
from trpca_cli.algebra.parallel import blocks, gram, matmul, parallel_map, use_threads
from trpca_cli.algebra.shrinkage import SingularValueMap, SingularValueShrinker
from trpca_cli.algebra.truncation import Truncator, largest_singular_value, leading_triplets, singular_values

dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])


@pytest.fixture(autouse=True)
def one_thread():
    with use_threads(1):
        yield


def with_values(values, shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    imaginary = 1j if np.dtype(dtype).kind == "c" else 0
    left, right = (
        np.linalg.qr(rng.standard_normal((side, len(values))) + imaginary * rng.standard_normal((side, len(values))))[0]
        for side in shape
    )
    return (left * values @ right.conj().T).astype(dtype)


def plain_shrink(matrix, amounts):
    left, values, right = np.linalg.svd(matrix.astype(np.result_type(matrix, np.float64)), full_matrices=False)
    return left * np.maximum(values - amounts, 0) @ right


def shrunk(shrinker, matrix, threshold):
    spectrum = matrix[None].copy()
    shrinker(spectrum, threshold)
    return spectrum[0]


@dtypes
@pytest.mark.parametrize("shape", [(12, 20), (30, 90), (90, 30)])
@pytest.mark.parametrize("threshold", [2, 1e-1, 1e-3, 1e-5, 1e-9])
def test_the_shrinker_on_ill_conditioned_slices(dtype, shape, threshold):
    matrix = with_values(np.logspace(0, -12, min(shape)), shape, dtype)
    error = np.linalg.norm(shrunk(SingularValueShrinker(), matrix, threshold) - plain_shrink(matrix, threshold))
    assert error < 0.01 * threshold + 30 * np.finfo(dtype).eps


@dtypes
def test_tracked_subspaces_follow_a_falling_threshold_and_settle(dtype):
    matrix = with_values(0.8 ** np.arange(120), (120, 200), dtype)
    shrinker = SingularValueShrinker()
    for threshold in 0.7 ** np.arange(1, 14):
        assert np.linalg.norm(shrunk(shrinker, matrix, threshold) - plain_shrink(matrix, threshold)) < 0.1 * threshold
    for _ in range(8):
        result = shrunk(shrinker, matrix, 0.01)
    assert np.linalg.norm(result - plain_shrink(matrix, 0.01)) < 500 * np.finfo(dtype).eps + 1e-10


@pytest.mark.parametrize("rank", [1, 3])
def test_the_shrinker_on_a_slice_of_fewer_directions_than_it_tracks(rank):
    matrix = with_values(np.ones(rank), (100, 120), np.float32)
    shrinker = SingularValueShrinker()
    for _ in range(3):
        assert np.linalg.norm(shrunk(shrinker, matrix, 0.25) - 0.75 * matrix) < 1e-4


@pytest.mark.parametrize("shape", [(10, 12), (30, 60)])
@pytest.mark.parametrize(("weight", "leading"), [(0.0, [0, 0]), (0.5, [0.5, 0.5]), (None, [2 / 8, 2 / 4])])
def test_weights_on_the_leading_values(shape, weight, leading):
    matrix = with_values(np.array([8, 4, 2, 1]), shape, np.float64)
    amounts = 1.5 * np.array(leading + [1] * (min(shape) - 2))
    assert_allclose(
        shrunk(SingularValueShrinker(np.array([2]), weight), matrix, 1.5), plain_shrink(matrix, amounts), atol=1e-10
    )


@dtypes
@pytest.mark.parametrize("side", [8, 50])
def test_nan_is_reported_as_divergence(side, dtype):
    with pytest.raises(FloatingPointError):
        shrunk(SingularValueShrinker(), np.full((side, side), np.nan, dtype), 1.0)


@dtypes
@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (40, 60)])
def test_the_degrees_of_freedom_are_those_of_the_last_result(shape, dtype):
    matrix, shrinker = with_values(np.array([8, 4, 2, 1]), shape, dtype), SingularValueShrinker()
    for threshold, rank in (1.5, 3), (20, 0):
        assert_allclose(shrunk(shrinker, matrix, threshold), plain_shrink(matrix, threshold), atol=1e-4)
        assert shrinker.degrees_of_freedom(shape) == rank * (sum(shape) - rank)


@dtypes
@pytest.mark.parametrize("shape", [(20, 30), (60, 90), (90, 60)])
@pytest.mark.parametrize("decay", [0.7, 0.05])
def test_the_truncator_gives_the_best_approximation(dtype, shape, decay):
    values = decay ** np.arange(min(shape))
    matrices = np.array([with_values(values, shape, dtype, seed) for seed in range(2)])
    best = np.array([with_values(values * (np.arange(len(values)) < 4), shape, dtype, seed) for seed in range(2)])
    truncate = Truncator(4)
    for tolerance in (1e-4, 1e-4, 1e-4, 1e-9):
        left, found, right = truncate(matrices)
        assert np.linalg.norm(left * found[:, None] @ right - best) < tolerance + 50 * np.finfo(dtype).eps
    assert_allclose(left.conj().swapaxes(1, 2) @ left, [np.eye(4)] * 2, atol=1e3 * np.finfo(dtype).eps)
    assert_allclose(right @ right.conj().swapaxes(1, 2), [np.eye(4)] * 2, atol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(40, 70), (70, 40), (1010, 1020)])
def test_leading_triplets_and_the_largest_value(shape):
    values = 0.6 ** np.arange(30)
    matrix = with_values(values, shape, np.float64)
    left, found, right = leading_triplets(matrix, 3)
    assert_allclose(found, values[:3])
    assert np.linalg.norm(matrix - left * found @ right) == pytest.approx(np.linalg.norm(values[3:]))
    assert 0.9 < largest_singular_value(np.array([matrix / 2, matrix])) < 1 + 1e-9


@dtypes
def test_singular_values_and_eigenpairs(dtype):
    values = np.linspace(3, 1, 9)
    matrix = with_values(values, (9, 14), dtype)
    assert_allclose(singular_values(matrix[None])[0], values, rtol=1e-5)
    square = matrix @ matrix.conj().T
    eigenvalues, rows = eigh(square.copy())
    assert_allclose(eigenvalues, values**2, rtol=1e-4)
    assert_allclose(rows.conj().T * eigenvalues @ rows, square, atol=1e-4)


def test_the_svd_falls_back_to_the_slower_driver(monkeypatch):
    def fail(*arguments, **options):
        raise np.linalg.LinAlgError("SVD did not converge")

    matrices = with_values(np.array([3.0, 2.0]), (2, 5), np.float64)[None]
    monkeypatch.setattr(np.linalg, "svd", fail)
    assert_allclose(svd(matrices)[1], [[3, 2]])


@given(st.integers(1, 500), st.integers(1, 50), st.integers(1, 300))
def test_blocks_cover_every_line_once(length, width, entries):
    parts = [range(length)[part] for part in blocks(length, width, entries)]
    assert all(parts)
    assert [line for part in parts for line in part] == list(range(length))


@pytest.mark.parametrize("sides", [(1800, 200, 200), (200, 1800, 200), (200, 200, 1800)])
def test_a_product_cut_into_pieces(sides):
    rng = np.random.default_rng(0)
    left, right = rng.random(sides[:2]), rng.random(sides[1:])
    with use_threads(2):
        assert_allclose(matmul(left, right), left @ right)


def test_spread_keeps_the_order_and_passes_errors_on():
    with use_threads(3):
        assert parallel_map(lambda item: item**2, range(50)) == [item**2 for item in range(50)]
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda item: 1 / (item - 30), range(50))


RULES = {
    "hard": lambda values, threshold: values * (values > threshold),
    "far under the threshold": lambda values, threshold: np.maximum(values - 1e-5 * threshold, 0),
    "never zero": lambda values, threshold: values / (1 + threshold),
    "weights": lambda values, threshold: np.maximum(values - threshold * np.linspace(0, 9, len(values)), 0),
    "without the first": lambda values, threshold: np.r_[0, values[1:]] * (values > threshold),
    "over the threshold": lambda values, threshold: values * (values > 1e-3 * threshold),
}


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(12, 20), (110, 90)])
@pytest.mark.parametrize("rule", RULES)
def test_any_map_of_the_singular_values(dtype, shape, rule):
    values, threshold = 0.6 ** np.arange(min(shape)), 30 if rule == "over the threshold" else 0.1
    matrix, shrinker = with_values(values, shape, dtype), SingularValueMap(RULES[rule])
    for _ in range(3):
        result = shrunk(shrinker, matrix, threshold)
    assert np.linalg.norm(result - with_values(RULES[rule](values, threshold), shape, dtype)) < 2e-5


def test_a_map_that_needs_all_the_values():
    def rule(values, threshold):
        return np.maximum(values - threshold * np.median(values), 0)

    values = 1 / np.arange(1, 91)
    result = shrunk(SingularValueMap(rule, tracks=False), with_values(values, (110, 90), float), 8)
    assert_allclose(result, with_values(rule(values, 8), (110, 90), float), atol=1e-10)


@pytest.mark.parametrize("order", "CF")
def test_the_gram_matrix_of_a_long_complex_slice(order):
    matrix = np.asarray(with_values(np.arange(1, 9), (8, 70_000), np.complex64), order=order)
    wide = matrix.astype(complex)
    assert_allclose(gram(matrix, wide.dtype), wide @ wide.conj().T, atol=1e-10)


@given(st.sampled_from([1, 2, 7, 331, 514]), st.sampled_from([(0,), (1,), (0, 1)]), st.sampled_from([0.3, 1, 4]))
def test_the_smoother_solves_its_equation(length, axes, weight):
    for shape in ((length, 5), (5, length)):
        values = np.random.default_rng(0).standard_normal(shape)
        solved = Smoother(values, axes, weight)(values)
        curvature = sum(2 * solved - np.roll(solved, 1, axis) - np.roll(solved, -1, axis) for axis in axes)
        assert_allclose(weight * solved + curvature, values, atol=1e-12)
