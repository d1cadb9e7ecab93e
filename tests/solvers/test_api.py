import inspect

import numpy as np
import pytest

from trpca_cli import recover
from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.driver import Status

TENSOR = np.random.default_rng(0).random((6, 5, 4))


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (TENSOR + 1j, {}, "real numbers"),
        (TENSOR[0, 0], {}, "two to five axes"),
        (TENSOR[:0], {}, "not be empty"),
        (TENSOR * np.nan, {}, "every entry is missing"),
        (TENSOR * np.inf, {}, "infinite"),
        (TENSOR, {"mask": np.ones((6, 5))}, "mask has shape"),
        (TENSOR, {"mask": TENSOR}, "plain array"),
        (TENSOR, {"mask": np.ma.masked_less(TENSOR > 0.5, 1)}, "plain array"),
        (TENSOR, {"solver": "trcpa"}, "solver=trcpa is not a solver.*trpca"),
        (TENSOR, {"solver": "admm"}, "not a solver"),
        (TENSOR, {"max_iters": 3}, "did you mean solver.max_iter"),
        (TENSOR, {"lam": -1}, "solver.lam=-1"),
        (TENSOR, {"precision": "half"}, "single or double"),
        (TENSOR, {"threads": -1}, "threads=-1"),
        (TENSOR, {"seed": -1}, "seed=-1"),
        (TENSOR, {"solver": "pstnn", "rank": 6}, "at most 5"),
        (TENSOR, {"solver": "ircur", "mask": TENSOR > 0.2}, "missing entries.*trpca"),
        (TENSOR, {"solver": "pcp", "transform": "dct"}, "solver=pcp uses no transform"),
        (TENSOR, {"solver": "irtpca", "transform": "dct"}, "choose from dft"),
        (TENSOR, {"solver": "tctv", "transform": "dct", "p": 2}, "needs a whole transform"),
        (TENSOR, {"solver": "tctv", "axes": [0, 3]}, "axes 0 to 2"),
        (TENSOR, {"solver": "snn", "alpha": [1, 1, 1, 1]}, "each of the 3 axes"),
        (TENSOR, {"solver": "tmac", "rank": [1, 1, 1, 1]}, "each of the 3 axes"),
        (TENSOR, {"transform": "haar"}, "transform=haar.*dct"),
        (TENSOR, {"p": 5}, "transform.p=5 does not fit"),
        (TENSOR, {"p": np.int64(0)}, "transform.p=0"),
        (TENSOR, {"p": 2.5}, "transform.p=2.5"),
        (TENSOR, {"transform": "dft", "p": 2}, "conjugate pairs"),
        (TENSOR, {"transform": np.eye(3)}, "p × 4 matrix"),
        (TENSOR, {"transform": np.ones((2, 4))}, "not independent"),
        (TENSOR, {"transform": np.eye(4) * 1j}, "real, finite"),
        (TENSOR, {"segments": 5}, "exceeds the 4 frames"),
        (TENSOR, {"segments": 2, "transform": "dft"}, "needs transform=dct"),
    ],
)
def test_bad_input_is_refused_by_name(array, options, message):
    with pytest.raises(InputError, match=message):
        recover(array, **{"solver": "trpca"} | options)


def test_nan_a_mask_and_a_masked_array_mark_the_same_gaps():
    mask = TENSOR > 0.3
    expected = recover(np.where(mask, TENSOR, np.nan), "tnn").low_rank
    assert np.array_equal(recover(TENSOR, "tnn", mask.astype(int)).low_rank, expected)
    assert np.array_equal(recover(np.ma.masked_array(TENSOR, ~mask), "tnn").low_rank, expected)


def test_integers_and_any_memory_order_give_the_result_of_floats():
    counts = (255 * TENSOR).astype(np.uint8)
    assert np.array_equal(recover(np.asfortranarray(counts)).low_rank, recover(counts.astype(np.float32)).low_rank)


@pytest.mark.parametrize("value", [0, -7])
def test_constant_data_come_back_constant(value):
    assert (recover(np.full(TENSOR.shape, value), "tnn", TENSOR > 0.3).low_rank == value).all()


@pytest.mark.parametrize(
    ("limit", "status"), [({"max_iter": 2}, Status.MAX_ITER), ({"time_limit": 1e-9}, Status.TIME_LIMIT)]
)
def test_a_limit_shows_in_the_status(limit, status):
    assert recover(TENSOR, "trpca", **limit).status is status


def test_steps_that_are_too_long_show_as_divergence(plant):
    tensor = plant.tensor((40, 40, 4))
    result = recover(tensor, "itcurc", plant.cross(tensor.shape, 0.4, 0.5), rank=2, step=30, stop="residual")
    assert result.status is Status.DIVERGED


class SchattenP(Solver):
    transforms = ("dct",)

    p: float = 0.5
    transform: str = "own"

    def solve(self, problem, driver):
        return Estimate(problem.stack())


def test_a_solvers_own_p_and_transform_are_not_the_transforms():
    result = recover(TENSOR, SchattenP, p=0.7, transform="log")
    assert (result.parameters["p"], result.parameters["transform"]) == (0.7, "log")
    assert (result.p, result.transform_name) == (4, "dct")
    cut = recover(TENSOR, SchattenP(p=0.3), p=2)
    assert (cut.parameters["p"], cut.p) == (0.3, 2)


def test_results_have_a_column_for_each_p(run, tmp_path):
    folder = tmp_path / "conf/solver"
    folder.mkdir(parents=True)
    imports = "from trpca_cli.solvers.contract import Estimate, Solver\n"
    (folder / "schatten.py").write_text(imports + inspect.getsource(SchattenP))
    (folder / "schatten.yaml").write_text("name: schatten\np: 0.25\n")
    row = run(f"--config-dir {folder.parent} data=synthetic solver=schatten transform=dct transform.p=3").row
    assert (row["solver.p"], row["solver.transform"], row["transform.p"]) == (0.25, "own", 3)


def test_a_labelled_array_brings_its_roles(tmp_path):
    hours = np.arange(200)
    table = np.column_stack([np.sin(hours / 9), 1e6 + 1e4 * np.cos(hours / 7), np.cos(hours / 5)])
    table[50, 0] = np.nan
    np.savetxt(tmp_path / "table.csv", table, delimiter=",", header="a,b,c", comments="")
    turned = open_source(tmp_path / "table.csv").array[:120].T
    expected = recover(table[:120, :].T, "tnn", roles=["variable", "item"]).low_rank
    assert np.allclose(recover(turned, "tnn").low_rank, expected)
    assert not np.allclose(recover(table[:120].T, "tnn").low_rank, expected)
