"""The algebra under the DFT against the block-circulant matrices that define it."""

import numpy as np
import pytest
import scipy.fft
from numpy.testing import assert_allclose

from trpca_cli import algebra
from trpca_cli.algebra import DCT, DFT, Transform
from trpca_cli.algebra.differences import add_difference_adjoint, difference, laplacian_eigenvalues
from trpca_cli.algebra.transforms import principal_transform

depths = pytest.mark.parametrize("depth", [1, 2, 5, 6])


def circulant(tensor):
    depth = tensor.shape[2]
    return np.block([[tensor[..., (row - column) % depth] for column in range(depth)] for row in range(depth)])


def gaussian(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def of_rank_two(depth):
    return algebra.t_product(gaussian(6, 2, depth), gaussian(2, 5, depth))


@depths
def test_product_transpose_and_identity(depth):
    left, right = gaussian(4, 3, depth), gaussian(3, 5, depth)
    assert_allclose(circulant(algebra.t_product(left, right)), circulant(left) @ circulant(right), atol=1e-12)
    assert_allclose(circulant(algebra.t_transpose(left)), circulant(left).T, atol=1e-12)
    assert_allclose(circulant(algebra.t_identity(3, DFT(depth))), np.eye(3 * depth), atol=1e-12)


@depths
def test_pseudoinverse(depth):
    tensor = of_rank_two(depth)
    assert_allclose(circulant(algebra.t_pinv(tensor)), np.linalg.pinv(circulant(tensor), rcond=1e-10), atol=1e-10)


@depths
def test_ranks_and_norms(depth):
    tensor = of_rank_two(depth)
    values = np.linalg.svd(circulant(tensor), compute_uv=False)
    assert algebra.multi_rank(tensor).tolist() == [2] * depth
    assert algebra.average_rank(tensor) == np.linalg.matrix_rank(circulant(tensor)) / depth
    assert algebra.nuclear_norm(tensor) == pytest.approx(values.sum() / depth)
    assert algebra.spectral_norm(tensor) == pytest.approx(values[0])
    assert algebra.condition_number(tensor) == pytest.approx(values[0] / values[2 * depth - 1])


@depths
def test_thresholding(depth):
    tensor = gaussian(6, 5, depth)
    left, values, right = np.linalg.svd(circulant(tensor), full_matrices=False)
    threshold = np.median(values)
    expected = left * np.maximum(values - threshold, 0) @ right
    assert_allclose(circulant(algebra.t_svt(tensor, threshold)), expected, atol=1e-12)


@pytest.mark.parametrize("depth", [5, 6])
def test_the_multi_rank_lists_conjugate_slices_in_order(depth):
    tensor = gaussian(4, 3, 1) * np.cos(2 * np.pi * np.arange(depth) / depth) + 1
    expected = [1, 3] + [0] * (depth - 3) + [3]
    assert algebra.multi_rank(tensor).tolist() == expected
    assert algebra.tubal_rank(tensor) == 3


def test_incoherence_is_one_when_flat_and_n_for_a_spike():
    spike = np.zeros((7, 4, 3))
    spike[0, 0, 0] = 1
    assert algebra.incoherence(np.ones((7, 4, 3))) == pytest.approx(1)
    assert algebra.incoherence(spike) == pytest.approx(7)


def test_energy_ratio_and_ceiling_by_hand():
    tensor = np.array([[[1.0, 3.0]]])  # The first row of the DCT keeps the mean, (2, 2).
    assert algebra.energy_ratio(tensor, DCT(2, 1)) == pytest.approx(0.8)
    assert algebra.psnr_ceiling(tensor, DCT(2, 1)) == pytest.approx(10 * np.log10(9))


@pytest.mark.parametrize("length", [1, 2, 7, 8, 225, 256, 1009])
def test_transforms_match_scipy_by_matrix_and_by_fft(length):
    stack = gaussian(length, 3, 2)
    kept = max(1, length - 3)
    cosines = scipy.fft.dct(stack, axis=0, norm="ortho")[:kept]
    assert_allclose(DFT(length).forward(stack), np.fft.rfft(stack, axis=0), atol=1e-9)
    assert_allclose(DFT(length).inverse(DFT(length).forward(stack)), stack, atol=1e-9)
    assert_allclose(DCT(length, kept).forward(stack), cosines, atol=1e-9)
    assert_allclose(
        DCT(length, kept).inverse(cosines), scipy.fft.idct(cosines, n=length, axis=0, norm="ortho"), atol=1e-9
    )


def test_the_principal_transform_spans_the_tubes():
    tensor = gaussian(6, 5, 3) @ gaussian(3, 9)
    transform = principal_transform(tensor.transpose(2, 0, 1), 3)
    assert_allclose(algebra.project(tensor, transform), tensor, atol=1e-10)


def test_a_matrix_with_dependent_rows_is_no_transform():
    with pytest.raises(ValueError, match="not independent"):
        Transform(np.ones((2, 4)))


@pytest.mark.parametrize("length", [1, 4, 5])
def test_differences(length):
    matrix = np.roll(np.eye(length), 1, axis=1) - np.eye(length)
    values, total = gaussian(3, length), np.ones((3, length))
    add_difference_adjoint(total, values, 1)
    assert_allclose(difference(values, 1), values @ matrix.T)
    assert_allclose(total, 1 + values @ matrix)
    assert_allclose(laplacian_eigenvalues(length), np.fft.fft((matrix.T @ matrix)[0]).real, atol=1e-12)
