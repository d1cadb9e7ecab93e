import ctypes

import numpy as np
import pytest
from scipy.linalg import cython_lapack

from trpca_cli.algebra import batched, lapack


def test_a_table_with_wider_integers_is_not_called(monkeypatch):
    kinds = (ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    new_capsule = ctypes.PYFUNCTYPE(*kinds)(("PyCapsule_New", ctypes.pythonapi))
    form = b"void (char *, char *, I *, d *, I *, d *, d *, I *, I *, I *, I *)"
    for integer, is_callable in ((b"int", True), (b"int64_t", False), (b"long int", False)):
        signature = form.replace(b"I", integer)
        monkeypatch.setitem(cython_lapack.__pyx_capi__, "dsyevd", new_capsule(1, signature, None))
        assert lapack._takes_c_integers("dsyevd") == is_callable


@pytest.mark.parametrize("is_callable", sorted({False, lapack._IS_CALLABLE}))
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("has_metric", [False, True])
def test_both_ways_solve_the_eigenproblem_in_the_arrays_precision(monkeypatch, is_callable, dtype, has_metric):
    monkeypatch.setattr(lapack, "_IS_CALLABLE", is_callable)
    real, imaginary = np.random.default_rng(0).normal(size=(2, 2, 5, 9))
    factors = (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)
    matrix, metric = factors @ lapack.adjoint(factors)
    values, rows = lapack.eigh(matrix.copy(), metric.copy() if has_metric else None)
    vectors = lapack.adjoint(rows)
    assert rows.dtype == dtype and (np.diff(values) < 0).all()
    np.testing.assert_allclose(matrix @ vectors, (metric @ vectors if has_metric else vectors) * values, atol=1e-3)


@pytest.mark.parametrize("is_callable", sorted({False, lapack._IS_CALLABLE}))
def test_both_ways_factorise_an_inverse(monkeypatch, is_callable):
    monkeypatch.setattr(batched, "_IS_CALLABLE", is_callable)
    wide = np.random.default_rng(0).normal(size=(3, 5, 9))
    factors = batched.inverse_factors(wide @ wide.mT)
    np.testing.assert_allclose(factors.mT @ factors, np.linalg.inv(wide @ wide.mT), atol=1e-12)
