"""Every solver against the outputs of its reference implementation."""

import numpy as np
import pytest

from trpca_cli import recover
from trpca_cli.algebra import DCT, DFT, nuclear_norm, t_svt
from trpca_cli.algebra.products import spectrum_of, tensor_of
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.solvers.admm.irtpca import shrink_core
from trpca_cli.solvers.cur.ircur import IRCUR
from trpca_cli.solvers.factorised.tmac import TMac

SAME_MINIMISER, SAME_ITERATION = 5e-3, 1e-6


@pytest.fixture
def oracle(shared):
    def load(name):
        with np.load(shared / "oracles" / f"{name}.npz") as arrays:
            return {key: value.item() if value.size == 1 else value for key, value in arrays.items()}

    return load


def distance(result, expected):
    return np.linalg.norm(result - expected) / np.linalg.norm(expected)


def same_iteration(case, solver, iterations, **parameters):
    return recover(
        case["X"], solver, case.get("mask"), precision="double", tol=0, max_iter=int(iterations), **parameters
    )


@pytest.mark.parametrize(
    ("name", "solver", "parameters"),
    [
        ("trpca_tnn", "trpca", {"transform": "dft"}),
        ("trpca_dct", "trpca", {"transform": "dct"}),
        ("lrtc_tnn", "tnn", {"transform": "dft"}),
        ("lrtc_dct", "tnn", {"transform": "dct"}),
        ("ortpca", "ortpca", {}),
        ("tctv_rpca", "tctv", {}),
        ("tctv_completion", "tctv", {}),
    ],
)
def test_defaults_reach_the_reference(oracle, name, solver, parameters):
    case = oracle(name)
    result = recover(case["X"], solver, case.get("mask"), **parameters)
    assert distance(result.low_rank, case["L"]) < SAME_MINIMISER
    if "lam" in case:
        assert result.parameters["lam"] == pytest.approx(case["lam"])
        assert distance(result.sparse, case["S"]) < 4 * SAME_MINIMISER


def test_trpca_at_odd_depth(oracle):
    case = oracle("trpca_tnn")
    assert distance(recover(case["X_odd"], "trpca", transform="dft").low_rank, case["L_odd"]) < SAME_MINIMISER


def test_the_published_schedule_gives_the_published_iterates(oracle):
    case = oracle("trpca_tnn")
    result = same_iteration(case, "trpca", case["iters"], transform="dft", mu=1e-4, rho=1.1)
    assert distance(result.low_rank, case["L"]) < SAME_ITERATION


def test_a_matrix_of_dct_rows_is_the_dct(oracle):
    case = oracle("trpca_dct")
    assert distance(recover(case["X"], "trpca", transform=case["Phi"]).low_rank, case["L"]) < SAME_MINIMISER
    np.testing.assert_allclose(
        spectrum_of(case["X"], DCT(9))[0], np.einsum("pk,ijk->pij", case["Phi"], case["X"]), atol=1e-12
    )


def test_thresholding_and_the_nuclear_norm(oracle):
    case = oracle("trpca_tnn")
    assert distance(t_svt(case["X"], case["tau"]), case["prox"]) < 1e-12
    assert nuclear_norm(case["prox"]) == pytest.approx(case["prox_tnn"])


def test_snn(oracle):
    case = oracle("snn")
    assert (
        distance(recover(case["X"], "snn", alpha=case["alpha"].ravel().tolist()).low_rank, case["L"]) < SAME_MINIMISER
    )


def test_pcp(oracle):
    case = oracle("pcp_ialm")
    result = recover(case["X"], "pcp", lam=case["lam"])
    assert distance(result.low_rank, case["L"]) < SAME_MINIMISER
    assert distance(result.low_rank, case["L_opt"]) < SAME_MINIMISER


def test_spcp(oracle):
    case = oracle("spcp")
    result = recover(case["X"], "spcp", lam_low_rank=case["lam_L"], lam=case["lam_S"] / case["lam_L"])
    assert distance(result.low_rank, case["L"]) < SAME_MINIMISER
    assert distance(result.sparse, case["S"]) < SAME_MINIMISER


def test_irtpca(oracle):
    case = oracle("irtpca")
    spectrum, transform = spectrum_of(case["X"], None)
    shrink_core(spectrum, transform.multiplicity, case["lam1"], 2 / case["mu"])
    assert distance(tensor_of(spectrum, transform), case["prox"]) < SAME_ITERATION
    result = same_iteration(case, "irtpca", case["iters"], mu=case["mu"], rho=1)
    assert distance(result.low_rank, case["L"]) < SAME_ITERATION
    assert distance(result.sparse, case["S"]) < SAME_ITERATION


def test_pstnn(oracle):
    case = oracle("pstnn")
    spectrum, transform = spectrum_of(case["X"], DFT(8))
    SingularValueShrinker(np.full(len(spectrum), int(case["N"])))(spectrum, case["tau"])
    assert distance(tensor_of(spectrum, transform), case["prox"]) < SAME_ITERATION
    result = same_iteration(case, "pstnn", case["iters"], rank=int(case["N"]), mu=1e-3, rho=1.1)
    assert distance(result.low_rank, case["L"]) < SAME_ITERATION


@pytest.mark.parametrize(("name", "levels"), [("linear", 1), ("cubic", 2), ("haar", 2)])
def test_ftnn(oracle, name, levels):
    case = oracle("ftnn")
    result = same_iteration(case, "ftnn", case[f"iters_{name}{levels}"], filter=name, levels=levels, mu=1, rho=1)
    assert distance(result.low_rank, case[f"L_{name}{levels}"]) < SAME_ITERATION


@pytest.mark.parametrize(("variant", "rank"), [("fixed", 3), ("dec", 4)])
def test_tmac(oracle, variant, rank):
    case = oracle("tmac")
    n1, n2, n3 = case["X"].shape

    class FromTheOraclesStart(TMac):
        def start(self, problem, ranks):
            # The oracle's columns run over the other two axes in cyclic order; only the second mode's differ from ours.
            first, second, third = (case[f"B{mode}"][:rank] for mode in (1, 2, 3))
            second = second.reshape(rank, n1, n3).swapaxes(1, 2).reshape(rank, -1)
            return {0: first, 1: second, 2: third.reshape(rank, n2, n1).swapaxes(1, 2).reshape(rank, -1)}

    result = same_iteration(case, FromTheOraclesStart, case[f"iters_{variant}"], rank=rank, decrease=variant == "dec")
    assert result.parameters["rank"] == case[f"ranks_{variant}"].ravel().tolist()
    assert distance(result.low_rank, case[f"L_{variant}"]) < SAME_ITERATION


@pytest.mark.parametrize("is_definite", [True, False])
def test_bcpf(oracle, monkeypatch, is_definite):
    if not is_definite:
        monkeypatch.setattr("trpca_cli.solvers.factorised.bcpf.inverse_factors", lambda each: np.linalg.cholesky(-each))
    case = oracle("bcpf")
    result = same_iteration(case, "bcpf", case["iters"], rank=int(case["max_rank"]))
    assert result.parameters["rank"] == case["rank"]
    assert distance(result.low_rank, case["L"]) < SAME_ITERATION


@pytest.mark.parametrize("variant", ["unit", "scaled"])
def test_icurc(oracle, variant):
    case = oracle("icurc")
    steps = case[f"eta_{variant}"].ravel().tolist()
    result = same_iteration(
        case, "icurc", case[f"iters_{variant}"], rank=int(case["rank"]), step=steps, stop="residual"
    )
    assert distance(result.low_rank, case[f"L_{variant}"]) < SAME_ITERATION


@pytest.mark.parametrize("variant", ["F", "R"])
def test_ircur(oracle, variant):
    case = oracle("ircur")

    class WithTheOraclesDraws(IRCUR):
        def draws(self, problem, rank):
            pairs = zip(np.atleast_2d(case[f"rows_{variant}"]), np.atleast_2d(case[f"cols_{variant}"]), strict=True)
            return ([np.unique(indices).astype(int) for indices in pair] for pair in pairs)

    result = recover(
        case["X"], WithTheOraclesDraws, precision="double", rank=int(case["rank"]), resample=variant == "R"
    )
    np.testing.assert_allclose(result.history.residual, case[f"err_{variant}"].ravel(), rtol=1e-6)
    assert distance(result.low_rank, case[f"L_{variant}"]) < SAME_ITERATION


def test_accaltproj(oracle):
    case = oracle("accaltproj")
    result = recover(case["X"], "accaltproj", precision="double", rank=int(case["rank"]))
    assert result.iterations == case["iters"]
    assert distance(result.low_rank, case["L"]) < SAME_ITERATION
    assert distance(result.sparse, case["S"]) < SAME_ITERATION
