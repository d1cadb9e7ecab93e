import itertools
import math

import numpy as np
import pytest

from trpca_cli.solvers import driver as driver_module
from trpca_cli.solvers.driver import Driver, Status


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def perf_counter(self):
            return self.now

        def steps_of_a_second(self):
            while True:
                self.now += 1
                yield 0.5

    monkeypatch.setattr(driver_module, "time", Clock())
    return driver_module.time


@pytest.mark.parametrize(
    ("residuals", "status", "iterations"),
    [
        ([1, 0.1, 1e-4, 1e-5], Status.CONVERGED, 3),
        ([1, 0.5], Status.CONVERGED, 2),
        (itertools.repeat(0.5), Status.MAX_ITER, 5),
        ([1, 1, 1, 1, 1e-4], Status.CONVERGED, 5),
        ([1, math.nan, 1], Status.DIVERGED, 2),
        ([1, 0.01, 5, 50, 1], Status.DIVERGED, 4),
    ],
)
def test_statuses(residuals, status, iterations):
    driver = Driver()
    assert driver.run(residuals, tol=1e-3, max_iter=5) is status
    assert (driver.status, driver.iterations) == (status, iterations)


def test_an_overflow_inside_a_step_is_divergence():
    def steps():
        yield 1.0
        raise FloatingPointError

    assert Driver().run(steps(), 1e-3, 5) is Status.DIVERGED


def test_the_worst_status_of_several_fits_stands():
    driver = Driver()
    driver.run([1, 1], 1e-3, 2)
    driver.run([0], 1e-3, 2)
    assert driver.status is Status.MAX_ITER


def test_the_clock_stops_while_the_monitor_runs(clock):
    def slow_monitor(stack):
        clock.now += 100
        return float(stack.sum())

    driver = Driver(time_limit=3, monitor=slow_monitor)
    assert driver.run(clock.steps_of_a_second(), 1e-3, 50, lambda: np.ones(2)) is Status.TIME_LIMIT
    assert driver.history.seconds == [1, 2, 3]
    assert driver.history.error == [2, 2, 2]


def test_a_search_has_a_share_of_the_time_and_reports_running_out(clock):
    calls = []
    driver = Driver(time_limit=4, progress=lambda *call: calls.append(call))
    driver.search("choosing").run(clock.steps_of_a_second(), 1e-3, 50)
    assert calls == [("choosing", 1, 50, 0.5), ("choosing", 2, 50, 0.5)]
    assert (driver.status, driver.iterations, driver.out_of_time) == (Status.TIME_LIMIT, 0, False)
