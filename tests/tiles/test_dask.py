import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest

RESTORE = ["mode=restore", "data=video", "data.path=damaged.npy", "solver=patches", "memory=2MB"]
DASK = [sys.executable, "-m", "dask"]
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(words, folder):
    with (folder / "log").open("a") as log, subprocess.Popen(words, cwd=folder, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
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


def test_a_cluster_gives_the_same_file_also_when_a_worker_is_killed(home, command, tmp_path):
    card = tmp_path / "scheduler.json"
    with ExitStack() as stack:
        words = [*DASK, "scheduler", *ON_LOOPBACK, "--port", "0", "--scheduler-file", str(card)]
        scheduler = stack.enter_context(started(words, tmp_path))
        wait_for(lambda: card.exists() and card.read_text().endswith("}"), scheduler)
        address = json.loads(card.read_text())["address"]
        words = [*DASK, "worker", address, *ON_LOOPBACK, "--nthreads", "1", "--no-nanny", "--local-directory", "."]
        workers = [stack.enter_context(started(words, tmp_path)) for _ in range(2)]
        wait_for(lambda: (tmp_path / "log").read_text().count("Registered to") == 2, scheduler)
        line = [*command, *RESTORE, f"scheduler={address}"]
        with started([*line, "output_dir=two"], home) as process:
            assert process.wait() == 0, (home / "log").read_text()
        with started([*line, "output_dir=killed"], home) as process:
            wait_for(lambda: len(tiles_in(home / "killed")) >= 3, process)
            workers[0].kill()
            assert process.wait() == 0, (home / "log").read_text()
    assert_same_as_local(home, "two")
    assert_same_as_local(home, "killed")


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
    assert re.search(rf"\b{len(finished)} of \d+ tiles are already done", last.stderr)
    assert_same_as_local(home, "resumed")
