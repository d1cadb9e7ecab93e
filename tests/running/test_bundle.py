import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from trpca_cli.cli.collections import relocated
from trpca_cli.cli.report import main
from trpca_cli.running.short_paths import ShortPaths
from trpca_cli.store.records import Recipe, Record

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
    assert str(tmp_path) not in (bundle / "config/experiment/study.yaml").read_text()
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


def test_a_bundle_names_no_folder_of_the_authors_and_pins_public_versions(run, report, smooth, tmp_path, monkeypatch):
    secret = tmp_path / "Jane Doe"
    for name in ("conf/solver", "data", "else/where"):
        (secret / name).mkdir(parents=True)
    (secret / "conf/solver/mine.py").write_text(SOLVER.replace("from helper import LEVEL", "").replace("LEVEL", "nil"))
    np.save(secret / "data/station.npy", smooth)
    np.save(secret / "else/where/truth.npy", smooth)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    installed = {"torch": "2.13.0+cpu", "trpca-run": "0.3.0"}
    monkeypatch.setattr("trpca_cli.running.provenance._installed_packages", lambda: installed)
    paths = f"data.path={secret}/data/station.npy", "data.truth=../Jane Doe/else/where/truth.npy"
    done = run("-m data=file solver=mine,median", *paths, f"--config-dir={secret}/conf", into="Jane Doe/out")
    assert report(done.folder, "--bundle", "b.zip")[0] == 0
    with zipfile.ZipFile("b.zip") as archive:
        texts = {name: archive.read(name).decode(errors="replace") for name in archive.namelist()}
    private = ("Jane", "Doe", str(tmp_path), "site-packages", str(Path(__file__).parents[2]))
    assert not [(name, word) for name, text in texts.items() for word in private if word in text]
    assert "data.path=station.npy data.truth=truth.npy" in texts["run.sh"]
    assert "mine.py, line 9: NameError" in texts["results/results.csv"]
    assert texts["requirements.txt"].partition("#")[0].split() == ["torch==2.13.0"]
    assert texts["requirements.txt"].count("\n") == 1


@pytest.mark.parametrize(
    ("typed", "files", "places"),
    [
        ("/s/jane/a.npy /d/t.npy", "", "a.npy t.npy"),
        ("/s/jane/*.png", "/s/jane/a.png /s/jane/b.png", "a.png b.png"),
        ("/s/jane/x/*.png /s/jane/m/m.png", "/s/jane/x/a.png /s/jane/x/b.png", "x/a.png x/b.png m/m.png"),
        ("/s/jane/*/i/x.png", "/s/jane/1/i/x.png /s/jane/2/i/x.png", "1/i/x.png 2/i/x.png"),
        ("/s/jane/d/x.npy /project/x.npy", "", "d/x.npy x.npy"),
        ("/a/x.npy /b/x.npy", "", "a/x.npy b/x.npy"),
    ],
)
def test_short_paths_tell_the_inputs_apart_and_are_found_again(tmp_path, typed, files, places):
    files = files.split() + [path for path in typed.split() if "*" not in path]
    inputs = dict.fromkeys(files, "")
    recipe = Recipe(words=[], directory="/project", configs=None, packages={}, inputs=inputs, samples=[])
    paths = ShortPaths([recipe], [Record.model_construct(settings={"data.path": file}) for file in files])
    assert [paths.place(file) for file in files] == places.split()
    for place in places.split():
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).touch()
    for whole in typed.split():
        wanted = {tmp_path / paths.place(file) for file in files if Path(file).match(whole)}
        for spelling in (paths.within(whole), paths.in_config(whole)):
            found = relocated(Path("/bundle", spelling), tmp_path, "data.path")
            assert set(tmp_path.glob(str(found.relative_to(tmp_path)))) == wanted
    kept = "https://example.org/a/b.zip, 1/2/3, $a/b/c$ and photos/a/b.png"
    assert paths.within(kept) == kept and "jane" not in paths.within(typed)
