"""`dry_run=true`, on a clock that only the solver moves."""

import re
from types import SimpleNamespace

import pytest

from trpca_cli.running import timing
from trpca_cli.running.dry_run import duration_text
from trpca_cli.solvers.driver import Status

SWEEP = "-m data=uniform solver=tnn,tctv sampling.rate=0.2,0.4"
#: Seconds for each entry.
PACE = {"TNN": 1e-6, "TCTV": 3e-5}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def trial(job, trial, dataset, *_):
        clock.now += dataset.values.size * PACE[type(job.solver).__name__]
        return SimpleNamespace(fit=SimpleNamespace(result=SimpleNamespace(status=Status.CONVERGED)))

    monkeypatch.setattr(timing, "run_trial", trial)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now, process_time=lambda: clock.now))
    return clock


def test_hours_are_foreseen_in_about_a_minute(run, clock):
    done = run(f"{SWEEP} data.shape=[200,200,300] trials=50 dry_run=true")
    assert done.code == 0 and not done.folder.exists()
    assert clock.now < 80
    assert "Runs: 200, of 4 configurations" in done.out and "Downloads: none" in done.out
    # 100 trials of 12 million entries each.
    assert re.search(r"tnn +100 +200 × 200 × 300 +20 min\n", done.out)
    assert re.search(r"tctv +100 +200 × 200 × 300 +10(\.0)? h\n", done.out)
    assert "Estimated time: about 10 h" in done.out and re.search(r"Peak memory: about [\d.]+ [MG]B", done.out)


def test_finished_trials_are_not_counted_and_their_folder_stays_as_it_is(run):
    line = f"{SWEEP} data.shape=[8,8,4]"
    folder = run(line, into="kept").folder
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    done = run(f"{line} trials=3 dry_run=true", into="kept")
    assert "Runs: 12, of 4 configurations; 4 are done already" in done.out and re.search(r"tnn +4 ", done.out)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_a_part_keeps_what_the_keys_need(run, clock):
    done = run("data=uniform data.shape=[90,90,400] solver=tnn transform=dct transform.p=300 dry_run=true")
    assert re.search(r"tnn +1 +90 × 90 × 400 +3.2 s\n", done.out), done.out


def test_what_would_be_skipped_is_told(run):
    done = run("-m data=uniform data.shape=[8,8,4] solver=tnn,itcurc sampling=bernoulli dry_run=true")
    assert done.code == 0 and "1 would be skipped: solver=itcurc cannot work" in done.out


@pytest.mark.parametrize("line", ["dry_run=perhaps", "-m dry_run=true,false", "-m dry_run=false,true"])
def test_dry_run_is_one_flag(run, line):
    refused = run(line)
    assert refused.code == 2 and "dry_run" in refused.err


@pytest.mark.parametrize(("seconds", "text"), [(2.34, "2.3 s"), (80, "80 s"), (600, "10 min"), (612_000, "170 h")])
def test_durations(seconds, text):
    assert duration_text(seconds) == text
