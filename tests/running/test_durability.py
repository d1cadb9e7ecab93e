import errno
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from trpca_cli.running import worker
from trpca_cli.store.folder import Folder

SWEEP = "-m data=synthetic data.shape=[12,12,4] data.rank=1 solver=tnn sampling.rate=0.5,0.6,0.7"
SCORES = ["sampling.rate", "trial", "psnr", "rse", "iterations"]

FRAGILE = """
import os, signal
from pathlib import Path
from trpca_cli.solvers.contract import Estimate, Solver

class Fragile(Solver):
    fate: str = "fine"

    def solve(self, problem, driver):
        if self.fate == "raises":
            raise RuntimeError("it broke")
        if self.fate == "diverges":
            return Estimate(problem.stack() * float("nan"))
        once = Path(__file__).with_name("died")
        if self.fate == "dies" or (self.fate == "dies_once" and not once.exists()):
            once.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return Estimate(problem.stack())
"""


@pytest.fixture
def fragile(tmp_path):
    (tmp_path / "mine" / "solver").mkdir(parents=True)
    (tmp_path / "mine" / "solver" / "fragile.py").write_text(FRAGILE)
    (tmp_path / "mine" / "solver" / "fragile.yaml").write_text("name: fragile\nfate: fine\n")
    return "-m --config-dir mine data=synthetic data.shape=[8,8,3] solver=fragile"


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("trials/*.json")}


def start(line):
    return subprocess.Popen(
        [sys.executable, "-m", "trpca_cli", "threads=1", *line.split()],
        stdout=subprocess.DEVNULL,
        # A shell's background jobs, and so some CI runners, inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for_trials(process, folder, count):
    while len(stamps(folder)) < count and process.poll() is None:
        time.sleep(0.002)


def test_more_trials_add_to_a_sweep_and_redo_nothing(run):
    before = stamps(run(f"{SWEEP} trials=2", into="sweep").folder)
    resumed = run(f"{SWEEP} trials=3", into="sweep")
    assert before.items() < stamps(resumed.folder).items()
    assert resumed.rows[SCORES].equals(run(f"{SWEEP} trials=3").rows[SCORES])


def test_a_changed_setting_file_or_solver_gets_its_own_row(run, smooth, fragile, tmp_path):
    line = f"{fragile} data=file data.path=smooth.npy".replace("data=synthetic data.shape=[8,8,3]", "")
    first = run(line, into="same").array("recovered")
    run(f"{line} sampling.rate=0.5", into="same")
    np.save("smooth.npy", smooth + 1)
    run(line, into="same")
    (tmp_path / "mine" / "solver" / "fragile.py").write_text(FRAGILE.replace("stack())", "stack() / 2)"))
    assert start(f"{line} output_dir=same").wait() == 0
    rows = pd.read_csv("same/results.csv")
    assert rows["psnr"].nunique() == 4
    assert np.array_equal(np.load(f"same/files/{rows['key'][0]}/recovered.npy"), first)
    assert np.load("same/recovered.npy").max() < 0.6 * first.max()


def test_a_failing_cell_is_recorded_while_the_others_run_and_is_tried_again(run, fragile):
    done = run(f"{fragile} solver.fate=raises,fine,diverges", into="sweep")
    assert done.code == 1 and "Traceback" not in done.err
    assert list(done.rows["status"]) == ["failed", "converged", "diverged"]
    assert "it broke" in done.rows["reason"][0] and done.rows["psnr"].isna().tolist() == [True, False, True]
    before = stamps(done.folder)
    run(f"{fragile} solver.fate=raises,fine,diverges", into="sweep")
    assert [name for name, stamp in stamps(done.folder).items() if stamp != before[name]] == [
        f"{done.rows['key'][0]}.json"
    ]


def test_cells_that_do_not_fit_fail_or_are_skipped_alone(run):
    done = run("-m data=synthetic data.shape=[12,12,4] solver=trpca,ircur sampling=bernoulli transform.p=2,9")
    assert list(done.rows["status"]) == ["converged", "failed", "skipped"] and done.code == 1


def test_a_sweep_survives_sigkill_and_ctrl_c(run, tmp_path):
    line, folder, finished = f"{SWEEP} trials=70", tmp_path / "sweep", {}
    for count, how in ((5, signal.SIGKILL), (17, signal.SIGKILL), (31, signal.SIGINT)):
        process = start(f"{line} output_dir=sweep")
        wait_for_trials(process, folder, count)
        process.send_signal(how)
        process.wait()
        assert finished.items() <= stamps(folder).items()
        finished = stamps(folder)
    assert process.returncode == 130 and len(pd.read_csv(folder / "results.csv")) == len(finished) < 210
    assert run(line, into="sweep").rows[SCORES].equals(run(line).rows[SCORES])
    assert finished.items() <= stamps(folder).items()


def test_a_full_disk_stops_the_sweep_and_loses_nothing(run, monkeypatch):
    real, calls = os.fsync, iter(range(99))

    def fsync(file):
        if next(calls) >= 5:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        stopped = run(f"{SWEEP} trials=2", into="sweep")
    finished = stamps(stopped.folder)
    assert stopped.code == 1 and "No space left" in stopped.err and 0 < len(finished) < 6
    assert run(f"{SWEEP} trials=2", into="sweep").rows[SCORES].equals(run(f"{SWEEP} trials=2").rows[SCORES])
    assert finished.items() < stamps(stopped.folder).items()


def test_two_commands_at_once_lose_and_mix_nothing(run, tmp_path):
    processes = [start(f"{SWEEP} trials=4 seed={seeds} output_dir=both") for seeds in ("0,1", "1,2")]
    assert [process.wait() for process in processes] == [0, 0]
    together, alone = (
        pd.read_csv("both/results.csv"),
        run(f"{SWEEP} trials=4 seed=0,1,2").rows,
    )
    assert sorted(zip(together["key"], together["psnr"], strict=True)) == sorted(
        zip(alone["key"], alone["psnr"], strict=True)
    )


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_scores_do_not_depend_on_the_launcher(run, launcher):
    launched = run(f"{SWEEP} trials=2 jobs=2 hydra/launcher={launcher}", into="a b,c=[é]")
    assert launched.code == 0, launched.err
    assert launched.rows[SCORES].equals(run(f"{SWEEP} trials=2").rows[SCORES])


def test_a_killed_worker_costs_only_a_trial_that_always_kills_it(run, fragile):
    done = run(f"{fragile} solver.fate=dies_once,fine trials=2 jobs=2 hydra/launcher=joblib")
    assert list(done.rows["status"]) == ["converged"] * 4
    done = run(f"{fragile} solver.fate=dies,fine jobs=2 hydra/launcher=joblib")
    assert list(done.rows["status"]) == ["failed", "converged"] and "killed" in done.rows["reason"][0]


def test_a_file_that_changes_during_a_sweep_is_not_mixed_in(run, smooth, monkeypatch):
    def changing(*arguments, real=worker.run_trial):
        np.save("smooth.npy", smooth + 1)
        return real(*arguments)

    monkeypatch.setattr(worker, "run_trial", changing)
    assert list(run("data=file data.path=smooth.npy solver=tnn trials=2").rows["status"]) == ["converged", "failed"]


@pytest.mark.parametrize("content", [b'{"key"', b"{}", b"[]", b"\xff"])
def test_a_damaged_record_is_run_again(run, content):
    done = run(SWEEP, into="sweep")
    expected = done.rows[SCORES]
    Folder(done.folder).record_path(done.rows["key"][1]).write_bytes(content)
    next(done.folder.glob("runs/*.json")).write_bytes(content)
    for stray in ("trials/._x.json", "runs/._x.json", "trials/other.json"):
        (done.folder / stray).write_bytes(content)
    again = run(SWEEP, into="sweep")
    assert again.rows[SCORES].equals(expected) and "run again" in again.err and "left out: 2" in again.out
    assert json.loads((done.folder / "format.json").read_text()) == {"format": 1}


@pytest.mark.parametrize("pattern", ["trials/*.npz", "files/*/restored.npy"])
def test_a_truncated_file_is_made_again(run, smooth, pattern):
    line = "mode=restore data=file data.path=smooth.npy solver=tnn"
    (file,) = run(line, into="out").folder.glob(pattern)
    size = file.stat().st_size
    os.truncate(file, size // 2)
    done = run(line, into="out")
    assert "run again" in done.err and file.stat().st_size == size and np.array_equal(done.array("restored"), smooth)


def test_a_moved_project_resumes(run, smooth, tmp_path):
    before = stamps(run("data=file data.path=smooth.npy solver=tnn", into="sweep").folder)
    (tmp_path / "moved").mkdir()
    (tmp_path / "smooth.npy").rename("moved/smooth.npy")
    assert stamps(run("data=file data.path=moved/smooth.npy solver=tnn", into="sweep").folder) == before
