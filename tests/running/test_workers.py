"""Workers that die, run out of time, or have only a share of the cores."""

import builtins
import io
import os
from pathlib import Path

from trpca_cli.machine import usable_cores
from trpca_cli.running import dispatch

PAIRED = """
import os, signal, time
from pathlib import Path
from trpca_cli.solvers.contract import Estimate, Solver

class Paired(Solver):
    number: int

    def solve(self, problem, driver):
        import submitit

        log = Path(__file__).with_name("starts")
        with log.open("a") as file:
            print(self.number, file=file)
        starts = lambda: len(log.read_text().split())
        # The launcher asks after its jobs in order, so the first must be the one to die.
        job = submitit.JobEnvironment().paths.submitted_pickle
        first = min(job.parents[1].glob("*/*_submitted.pkl"), key=lambda path: path.stat().st_mtime_ns)
        while starts() < 2:
            time.sleep(0.1)
        if starts() == 2 and job.samefile(first):
            os.kill(os.getpid(), signal.SIGKILL)
        for _ in range(200 if starts() == 2 else 0):  # Long enough for a launcher to notice the death.
            time.sleep(0.1 * (starts() == 2))
        log.with_name(f"seen-{starts()}").touch()
        return Estimate(problem.stack())
"""


def test_a_dead_worker_restarts_only_its_own_trial_and_only_after_the_others(run, tmp_path):
    home = tmp_path / "mine" / "solver"
    home.mkdir(parents=True)
    (home / "paired.py").write_text(PAIRED)
    (home / "paired.yaml").write_text("name: paired\nnumber: 0\n")
    line = "-m --config-dir mine data=synthetic data.shape=[8,8,3] solver=paired solver.number=1,2"
    done = run(f"{line} jobs=2 hydra/launcher=submitit_local")
    assert list(done.rows["status"]) == ["converged"] * 2
    assert len((home / "starts").read_text().split()) == 3 and (home / "seen-2").exists()


def test_a_worker_near_its_time_limit_leaves_the_rest_to_new_workers(run, monkeypatch):
    clock, shares = iter(range(0, 10**6, 600)), []

    def launch_here(launcher, cluster, overrides):
        shares.append(Path(os.fsdecode(bytes.fromhex(overrides[0][0].split("'")[1]))))
        dispatch.work_on(shares[-1])
        return []

    monkeypatch.setattr("trpca_cli.cli.job_arrays.launch_and_wait", launch_here)
    monkeypatch.setattr(dispatch, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    done = run("data=synthetic data.shape=[8,8,3] solver=tnn trials=7 jobs=1 hydra/launcher=submitit_local")
    assert len(done.rows) == 7 and "failed" not in set(done.rows["status"])
    assert len(shares) == 3  # By this clock, three trials fill the hour.


def test_cores_are_counted_within_a_cpu_quota(monkeypatch):
    quota, real_open, exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(
        builtins, "open", lambda path, *more: io.StringIO("300000 100000") if path == quota else real_open(path, *more)
    )
    cores = usable_cores()
    monkeypatch.undo()
    assert cores == 3
