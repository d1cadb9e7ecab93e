import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from trpca_cli.cli.report import main

SOLVER = """
from helper import LEVEL
from trpca_cli.solvers.contract import Estimate, Solver

class Mine(Solver):
    gain: float = 1.0

    def solve(self, problem, driver):
        return Estimate(problem.stack() + self.gain * LEVEL * ~problem.mask_stack())
"""
EXPERIMENT = """
name: study
title: Study
common: data=file data.path={path} solver=mine solver.gain=0.5,1,2 select=validation
figures: [{{name: look, kind: pictures}}]
"""


@pytest.fixture
def report(monkeypatch, capsys):
    def command(*words):
        monkeypatch.setattr(sys, "argv", ["trpca-report", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return command


@pytest.fixture
def results(run, smooth, tmp_path, monkeypatch):
    """Of a project whose data lie outside it, under an absolute path."""
    files = {"solver/mine.py": SOLVER, "solver/helper.py": "LEVEL = 0.6", "private.yaml": "token: mine"}
    files["experiment/study.yaml"] = EXPERIMENT.format(path=tmp_path / "smooth.npy")
    for name, text in files.items():
        (tmp_path / "project/conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project/conf" / name).write_text(text)
    monkeypatch.chdir(tmp_path / "project")
    done = run("--config-dir conf experiment=study save_arrays=true jobs=7")
    assert done.code == 0, done.err
    return done.folder


def test_a_bundle_holds_no_data_and_repeats_its_scores_elsewhere(results, report, tmp_path):
    Path("conf/solver/helper.py").write_text("LEVEL = 0.1")  # The bundle has what ran.
    assert report(results, "--bundle", "b.zip")[0] == 0
    with zipfile.ZipFile("b.zip") as archive:
        names = archive.namelist()
        archive.extractall(tmp_path / "reviewer/bundle")
    assert not [name for name in names if name.endswith((".npy", ".npz", ".png", "private.yaml"))]
    bundle, data = tmp_path / "reviewer/bundle", tmp_path / "smooth.npy"
    assert (bundle / "inputs.sha256").read_text() == f"{hashlib.sha256(data.read_bytes()).hexdigest()}  smooth.npy\n"
    assert f"numpy=={np.__version__}\n" in (bundle / "requirements.txt").read_text()
    assert "data:image" not in (bundle / "results/report.html").read_text()
    assert "jobs" not in (bundle / "run.sh").read_text()
    shutil.move(data, tmp_path / "reviewer")
    shutil.rmtree("conf")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", bundle / "run.sh"], env=os.environ | path, capture_output=True, text=True)
    assert done.returncode == 0 and "All 3 trials of results have the same inputs and scores." in done.stdout, done


def test_other_data_code_or_trials_are_not_taken_for_a_repeat(results, run, report, smooth, tmp_path):
    def compared(line):
        code, said = report(run(f"--config-dir conf experiment=study {line}").folder, "--compare", results)
        assert code == 1
        return said

    assert "1 of the 3 trials" in compared("solver.gain=1,2 -m")
    np.save(tmp_path / "smooth.npy", smooth + 1)
    assert compared("").count("its input files differ") == 3
    record = next(results.glob("trials/*.json"))
    shutil.copytree(results, "copy")
    Path("copy/trials", record.name).write_text(record.read_text().replace('"psnr": ', '"psnr": 1', 1))
    assert "psnr is 1" in report("copy", "--compare", results)[1]


def test_a_bundle_overwrites_no_other_file_and_needs_what_older_releases_lack(results, report):
    Path("paper.zip").write_text("mine")
    assert report(results, "--bundle", "paper.zip")[0] == 2 and Path("paper.zip").read_text() == "mine"
    code, said = report(Path(__file__).parents[1] / "reporting/format_1", "--bundle", "old.zip")
    assert code == 2 and "earlier release" in said
