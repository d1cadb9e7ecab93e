"""The algebra of order 4 and 5 against its definitions: nested block-circulant matrices and Kronecker products."""

import functools

import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from trpca_cli import algebra
from trpca_cli.algebra import DCT, DFT, Separable, Transform
from trpca_cli.algebra.transforms import dct_along, principal_transform

tube_axes = st.lists(st.integers(1, 4), min_size=2, max_size=3).map(tuple)
few = settings(max_examples=20)


def circulant(tensor):
    """Block-circulant along the last axis, with blocks that are block-circulant along the one before."""
    if tensor.ndim == 2:
        return tensor
    count = tensor.shape[-1]
    blocks = [circulant(tensor[..., index]) for index in range(count)]
    return np.block([[blocks[(row - column) % count] for column in range(count)] for row in range(count)])


def gaussian(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


@few
@given(tube_axes)
def test_product_transpose_and_identity(lengths):
    left, right = gaussian(2, 3, *lengths), gaussian(3, 4, *lengths)
    assert_allclose(circulant(algebra.t_product(left, right)), circulant(left) @ circulant(right), atol=1e-11)
    assert_allclose(circulant(algebra.t_transpose(left)), circulant(left).T, atol=1e-12)
    assert_allclose(circulant(algebra.t_identity(2, DFT(*lengths))), np.eye(2 * np.prod(lengths)), atol=1e-12)


@few
@given(tube_axes)
def test_norms_pseudoinverse_and_thresholding(lengths):
    tensor = gaussian(3, 2, *lengths)
    left, values, right = np.linalg.svd(circulant(tensor), full_matrices=False)
    assert algebra.nuclear_norm(tensor) == pytest.approx(values.sum() / np.prod(lengths))
    assert algebra.spectral_norm(tensor) == pytest.approx(values[0])
    assert_allclose(circulant(algebra.t_pinv(tensor)), np.linalg.pinv(circulant(tensor)), atol=1e-9)
    assert_allclose(circulant(algebra.t_svt(tensor, 2.0)), left * np.maximum(values - 2, 0) @ right, atol=1e-11)


@pytest.mark.parametrize("lengths", [(4, 6), (3, 5), (6, 14), (10, 3, 4), (2, 2)])
@pytest.mark.parametrize("build", [lambda lengths: DFT(*lengths), dct_along], ids=["dft", "dct"])
def test_the_full_svd_of_a_singular_tensor_has_orthogonal_factors(lengths, build):
    transform = build(lengths)
    product = functools.partial(algebra.t_product, transform=transform)
    tensor = product(gaussian(5, 2, *lengths), gaussian(2, 4, *lengths))
    left, middle, right = algebra.t_svd(tensor, transform, "full")
    assert algebra.tubal_rank(tensor, transform) == 2
    assert_allclose(product(product(left, middle), algebra.t_transpose(right, transform)), tensor, atol=1e-9)
    assert_allclose(product(algebra.t_transpose(left, transform), left), algebra.t_identity(5, transform), atol=1e-9)


@few
@given(st.lists(st.integers(1, 12), min_size=2, max_size=3).map(tuple))
def test_the_dft_computes_one_slice_of_each_conjugate_pair(lengths):
    stack, transform = gaussian(int(np.prod(lengths)), 2, 1), DFT(*lengths)
    full = np.fft.fftn(stack.reshape(*lengths, 2, 1), axes=range(len(lengths)))
    spectrum = transform.forward(stack)
    real_slices = np.prod([2 - length % 2 for length in lengths])
    assert len(spectrum) == (len(stack) + real_slices) / 2
    assert_allclose(spectrum, full[tuple(transform.frequencies)], atol=1e-10)
    assert_allclose(np.abs(spectrum[transform.sources()]), np.abs(full).reshape(stack.shape), atol=1e-10)
    assert_allclose(transform.inverse(spectrum), stack, atol=1e-10)


@pytest.mark.parametrize(("lengths", "p"), [((3, 4), 2), ((1, 5), 5), ((128, 2), 1), ((2, 3, 128), 100), ((4, 1), 1)])
def test_a_separable_transform_is_the_kronecker_product(lengths, p):
    first = gaussian(lengths[0], lengths[0]) if lengths[0] < 5 else None
    matrices = [scipy.fft.dct(np.eye(length), axis=0, norm="ortho") for length in lengths]
    factors = [*map(DCT, lengths[:-1]), DCT(lengths[-1], p)]
    if first is not None:
        matrices[0], factors[0] = first, Transform(first)
    whole = Transform(functools.reduce(np.kron, [*matrices[:-1], matrices[-1][:p]]))
    transform, stack = Separable(*factors), gaussian(whole.length, 3, 2)
    assert (transform.p, transform.last_p, transform.gain) == (whole.p, p, pytest.approx(whole.gain))
    assert_allclose(transform.forward(stack), whole.forward(stack), atol=1e-10)
    assert_allclose(transform.inverse(whole.forward(stack)), whole.inverse(whole.forward(stack)), atol=1e-9)


def test_a_transform_is_learned_along_each_axis():
    tensor = np.einsum("ijr,k,rl->ijkl", gaussian(6, 5, 2), gaussian(4), gaussian(2, 7))
    transform = principal_transform(tensor.reshape(6, 5, 28).transpose(2, 0, 1), 2, (4, 7))
    assert algebra.energy_ratio(tensor, transform) == pytest.approx(1)
    assert algebra.multi_rank(tensor, transform).tolist() == [5, 5, 0, 0, 0, 0, 0, 0]


def test_energy_ratio_and_ceiling_by_hand():
    tensor = np.array([[1.0, 3.0], [2.0, 2.0]]).reshape(1, 1, 2, 2)  # One row along the last axis keeps its means, 2.
    assert algebra.energy_ratio(tensor, dct_along((2, 2), 1)) == pytest.approx(16 / 18)
    assert algebra.psnr_ceiling(tensor, dct_along((2, 2), 1)) == pytest.approx(10 * np.log10(18))


def test_tubes_must_fit_the_transform():
    with pytest.raises(ValueError, match="3 × 4, not 4 × 3"):
        algebra.nuclear_norm(gaussian(2, 2, 4, 3), DFT(3, 4))
