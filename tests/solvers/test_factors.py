"""Factors multiply out to the estimate, by `full` and by independent formulas."""

import pickle

import numpy as np
import pytest
import tensorly
from numpy.testing import assert_allclose

from trpca_cli import recover
from trpca_cli.algebra import DCT, Transform, t_pinv, t_product, t_transpose
from trpca_cli.checks import plant as planted_for
from trpca_cli.solvers.registry import solver_class, solver_names

WITHOUT = ["auto", "gp", "patches", "groups", "median", "online", "snn", "halrtc", "lrtc", "ftnn", "tctv", "lcr"]


def fitted(name, lengths=(14, 12, 6), units=370.0, **keys):
    """A few iterations on noisy data, so that no two ways to an estimate agree by being right."""
    solver = solver_class(name)
    observed = planted_for(solver, (*lengths, 1)[: max(3, len(lengths))]).observed.reshape(lengths)
    observed = units * (observed + 0.05 * np.random.default_rng(0).standard_normal(lengths))
    keys |= {"max_iter": 12} if "max_iter" in solver.model_fields else {}
    return recover(observed, name, threads=1, **keys)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("lengths", [(14, 12, 6), (20, 18), (12, 10, 3, 4)], ids=str)
@pytest.mark.parametrize("name", [name for name in solver_names() if name not in WITHOUT])
def test_full_is_the_estimate(installed, name, lengths):
    if len(lengths) <= installed(name).most_axes:
        result = pickle.loads(pickle.dumps(fitted(name, lengths)))
        assert result.low_rank.any()
        assert_close(result.factors.full(), result.low_rank)
        assert all(array.dtype.kind in "fi" for array in result.factors.values())


@pytest.mark.parametrize("name", ["auto", "tctv", "halrtc"])
def test_an_estimate_of_no_low_rank_has_none(name):
    assert fitted(name).factors is None


@pytest.mark.parametrize(
    "keys",
    [
        {"units": 1e40},
        {"units": 1e-40},
        {"precision": "double"},
        {"roles": ["item", "variable", "time"]},
        {"roles": ["item", "variable"], "lengths": (20, 18)},
        {"transform": "dct", "p": 3},
        {"transform": "learned", "p": 2, "lengths": (12, 10, 3, 4)},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["trpca", "scaledgd"])
def test_under_other_units_and_transforms(name, keys):
    result = fitted(name, **keys)
    assert_close(result.factors.full(), result.low_rank)


@pytest.mark.parametrize("transform", ["dft", "learned"])
def test_the_t_svd_is_orthogonal_and_has_the_planted_rank(plant, transform):
    planted = planted_for(solver_class("trpca"), (48, 44, 8))
    truth, factors = planted.truth, recover(planted.observed, "trpca", transform=transform, threads=1).factors
    under = Transform(factors["M_2"]) if transform == "learned" else None
    left, middle, right = factors["U"], factors["S"], factors["V"]
    assert middle.shape == (2, 2, 8) and not middle[0, 1].any()
    assert plant.rse(t_product(t_product(left, middle, under), t_transpose(right, under), under), truth) < 0.01
    assert_close(t_product(left, t_product(t_transpose(left, under), left, under), under), left)


@pytest.mark.parametrize("name", ["itcurc", "tcur"])
def test_c_u_and_r_are_the_strips(name):
    planted = planted_for(solver_class(name), (30, 28, 6))
    keys = {"tol": 1e-6} if name == "itcurc" else {}
    factors = recover(planted.observed, name, rank=2, transform="dct", threads=1, **keys).factors
    rows, columns = factors["rows"], factors["columns"]
    for key, strip in {"C": np.s_[:, columns], "R": np.s_[rows], "U": np.ix_(rows, columns)}.items():
        assert_allclose(factors[key], planted.truth[strip], atol=1e-3)
    assert_close(factors["U_pinv"], t_pinv(factors["U"].astype(float), DCT(6), rank=2))


def test_a_ridge_is_in_the_inverse():
    result = fitted("itcurc", ridge=0.7)
    assert_close(result.factors.full(), result.low_rank)


def numbered(factors, stem, count=3):
    return [factors[f"{stem}_{axis}"] for axis in range(count)]


@pytest.mark.parametrize(
    ("name", "multiply"),
    [
        ("bcpf", lambda own: tensorly.cp_to_tensor((own["weights"], numbered(own, "factor")))),
        ("trlrf", lambda own: tensorly.tr_to_tensor(numbered(own, "core"))),
        ("lrtfr", lambda own: tensorly.tucker_to_tensor((own["core"], numbered(own, "factor")))),
        ("rctv", lambda own: tensorly.tenalg.mode_dot(own["core"], own["factor_2"], 2)),
        ("fctn", lambda own: np.einsum("iab,ajc,bck->ijk", *numbered(own, "core"))),
        ("tmac", lambda own: sum(tensorly.fold(own[f"A_{k}"] @ own[f"B_{k}"], k, (14, 12, 6)) for k in range(3))),
        ("scaledgd", lambda own: t_product(own["A"], t_transpose(own["B"]))),
        ("pcp", lambda own: (own["U"] @ own["S"] @ own["V"].T).reshape(14, 12, 6)),
    ],
)
def test_the_documented_layouts(installed, name, multiply):
    installed(name)
    result = fitted(name)
    assert_close(multiply(result.factors), result.low_rank)


def test_a_run_saves_them_in_the_solvers_order(run, smooth):
    done = run("data=file data.path=smooth.npy solver=tnn data.axes=[2,0,1]", into="one")
    with np.load(done.folder / "factors.npz") as saved:
        product = t_product(t_product(saved["U"], saved["S"]), t_transpose(saved["V"]))
        assert_close(product, done.array("recovered").transpose(saved["axes"]))
    assert not (run("data=file data.path=smooth.npy solver=halrtc", into="one").folder / "factors.npz").exists()


def test_a_run_saves_none_that_describe_other_values(run):
    """A cohort is scaled and shuffled for the solver."""
    done = run("data=omics data.shape=[30,12,2] solver=trpca")
    assert done.code == 0 and not list(done.folder.rglob("factors.npz"))
