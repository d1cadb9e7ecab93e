import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest

RESTORE = ["mode=restore", "data=video", "data.path=damaged.npy", "solver=patches", "memory=2MB"]
DASK = [sys.executable, "-m", "dask"]
#: Dask as it runs where this package is not installed.
BARE_DASK = [
    sys.executable,
    "-c",
    "import sys; sys.modules['trpca_cli'] = None; from dask.__main__ import main; main()",
]
#: Only so that a hang fails the test, and does not stop the suite.
DEADLINE = 300
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(words, folder):
    with (folder / "log").open("a") as log, subprocess.Popen(words, cwd=folder, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def tiles_in(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob(".tiles/*/tile-*")}


@pytest.fixture(scope="module")
def home(tmp_path_factory, field, holed, command):
    """A folder with the input, and in `local` the result of a run on two threads that nothing disturbed."""
    home = tmp_path_factory.mktemp("dask")
    np.save(home / "damaged.npy", holed(field((110, 110, 16))))
    with started([*command[:-1], *RESTORE, "threads=2", "output_dir=local"], home) as process:
        while process.poll() is None:
            assert not psutil.Process(process.pid).net_connections()
            time.sleep(0.1)
        assert process.returncode == 0, (home / "log").read_text()
    return home


def assert_same_as_local(home, name):
    for file in ("restored.npy", "suspects.csv"):
        assert (home / name / file).read_bytes() == (home / "local" / file).read_bytes()


class Cluster:
    """A scheduler, which never has the package, and its workers."""

    def __init__(self, folder, stack):
        self.folder, self.stack, card = folder, stack, folder / "scheduler.json"
        words = [*BARE_DASK, "scheduler", *ON_LOOPBACK, "--port", "0", "--scheduler-file", str(card)]
        self.scheduler = stack.enter_context(started(words, folder))
        wait_for(lambda: card.exists() and card.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(card.read_text())["address"]

    def worker(self, *options, dask=DASK):
        def joined():
            return (self.folder / "log").read_text().count("Registered to")

        before, words = joined(), [*dask, "worker", self.address, *ON_LOOPBACK, "--nthreads", "1", "--no-nanny"]
        worker = self.stack.enter_context(started([*words, "--local-directory", ".", *options], self.folder))
        wait_for(lambda: joined() > before, worker)
        return worker


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


@pytest.fixture
def client(home, command, cluster, tmp_path_factory):
    """The command under way on the cluster, its results folder, and a function that gives what it has said."""
    folder = tmp_path_factory.mktemp("client")
    shutil.copy(home / "damaged.npy", folder)
    with started([*command, *RESTORE, f"scheduler={cluster.address}", "output_dir=out"], folder) as process:
        yield process, folder / "out", (folder / "log").read_text


def assert_fails_in_one_line(process, said, cause):
    assert process.wait(DEADLINE) == 2
    *_, last = said().splitlines()
    assert last.startswith("Error: ") and cause in last and "resume" in last
    assert "Traceback" not in said() and "distributed" not in said()


def test_a_cluster_gives_the_same_file_whatever_becomes_of_its_workers(home, cluster, client):
    process, folder, said = client
    wait_for(lambda: "Waiting for a worker" in said(), process)
    first = cluster.worker()
    wait_for(lambda: len(tiles_in(folder)) >= 2, process)
    first.kill()
    wait_for(lambda: said().count("Waiting for a worker") == 2, process)
    cluster.worker(), cluster.worker()
    assert process.wait(DEADLINE) == 0, said()
    assert_same_as_local(home, folder)


def test_paused_workers_are_named_and_one_without_the_package_ends_the_run(cluster, client):
    process, _, said = client
    cluster.worker("--memory-limit", "1MB")
    wait_for(lambda: "paused" in said(), process)
    cluster.worker(dask=BARE_DASK)
    assert_fails_in_one_line(process, said, "a Dask worker cannot run this trpca-run")


def test_a_run_whose_scheduler_is_killed_ends_and_resumes(home, command, cluster, client):
    process, folder, said = client
    cluster.worker()
    wait_for(lambda: len(tiles_in(folder)) >= 2, process)
    cluster.scheduler.kill()
    assert_fails_in_one_line(process, said, "has ended")
    line = [*command, *RESTORE, "output_dir=out"]
    again = subprocess.run(line, cwd=folder.parent, capture_output=True, text=True, check=True, timeout=DEADLINE)
    assert re.search("tiles (is|are) already done", again.stderr)
    assert_same_as_local(home, folder)


def test_kills_repeat_only_the_tiles_under_way(home, command):
    folder, line, finished = home / "resumed", [*command, *RESTORE, "output_dir=resumed"], {}
    signs = [lambda: any(folder.glob(".tiles/*/survey.npz"))] + [lambda: len(tiles_in(folder)) >= len(finished) + 2] * 4
    for sign in signs:
        with started(line, home) as process:
            wait_for(sign, process)
        assert finished.items() <= tiles_in(folder).items()
        assert not list(folder.rglob("restored*"))
        finished = tiles_in(folder)
    last = subprocess.run(line, cwd=home, capture_output=True, text=True, check=True)
    assert re.search(rf"\b{len(finished)} of \d+ tiles (is|are) already done", last.stderr)
    assert_same_as_local(home, "resumed")
