"""`recover` inside programs that fork, or that call it from several threads."""

import multiprocessing
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from trpca_cli import recover
from trpca_cli.algebra.parallel import use_threads


def solve_on_two_threads():
    return recover(np.random.default_rng(0).random((40, 40, 4)), "trpca", threads=2, max_iter=3).low_rank


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_workers_of_its_own():
    expected = solve_on_two_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(solve_on_two_threads).get(timeout=60), expected)


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_is_restored_after_two_overlapping_calls():
    entered, may_end = threading.Event(), threading.Event()

    def second_call():
        with use_threads(1):
            entered.set()
            may_end.wait()

    with threadpool_limits(2, "blas"):
        before, second = blas_threads(), threading.Thread(target=second_call, daemon=True)
        with use_threads(1):
            second.start()
            entered.wait()
            during = blas_threads()
        may_end.set()
        second.join()
        assert 2 not in during
        assert blas_threads() == before
