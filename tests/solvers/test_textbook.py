"""The solvers against the published loops in scripts/textbook.py, which share no code with them."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

from trpca_cli import recover

shapes = pytest.mark.parametrize("shape", [(10, 9, 3), (8, 7, 6), (6, 5, 2, 5, 2)], ids=str)
transforms = pytest.mark.parametrize("transform", ["dft", "dct"])


@pytest.fixture(scope="module")
def textbook():
    """With a slower penalty: the published one freezes t-CTV 3e-3 short of its minimiser on these tensors."""
    spec = importlib.util.spec_from_file_location("textbook", Path(__file__).parents[2] / "scripts/textbook.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.FIRST_PENALTY, module.GROWTH, module.TOLERANCE = 0.1, 1.04, 1e-5
    return module


def damaged(shape, gaps):
    """Smooth but noisy, so that nothing is recovered exactly and a wrong norm or λ gives another answer."""
    rng = np.random.default_rng(shape)
    tensor = 0.5 + 0.3 * np.sin(np.tensordot(rng.random(len(shape)), np.indices(shape), 1)) + 0.1 * rng.random(shape)
    return np.where(rng.random(shape) < (0.4 if gaps else 0.1), np.nan if gaps else rng.random(shape), tensor)


def assert_agrees(expected, observed, solver, **options):
    slow = recover(observed, solver, precision="double", tol=1e-5, rho=1.05, threads=1, **options).low_rank
    default = recover(observed, solver, threads=1, **options).low_rank
    assert np.linalg.norm(slow - expected) < 1e-3 * np.linalg.norm(expected)
    assert np.linalg.norm(default - expected) < 1e-2 * np.linalg.norm(expected)


@shapes
@transforms
@pytest.mark.parametrize("solver", ["trpca", "tnn"])
def test_trpca_and_tnn(textbook, shape, transform, solver):
    observed = damaged(shape, gaps=solver == "tnn")
    assert_agrees(textbook.lu(observed, transform == "dct"), observed, solver, transform=transform)


@shapes
@transforms
@pytest.mark.parametrize("gaps", [False, True])
def test_tctv(textbook, shape, transform, gaps):
    observed = damaged(shape, gaps)
    axes = [axis for axis, length in enumerate(shape) if length > 4]
    assert_agrees(textbook.tctv(observed, axes, transform == "dct"), observed, "tctv", transform=transform)


def test_tctv_slice_by_slice_with_differences_along_two_tube_axes(textbook, monkeypatch):
    monkeypatch.setattr("trpca_cli.solvers.admm.tctv.SMALL_SLICE", 0)
    observed = damaged((6, 5, 3, 4), gaps=True)
    assert_agrees(textbook.tctv(observed, [0, 2, 3]), observed, "tctv", axes=[0, 2, 3])
