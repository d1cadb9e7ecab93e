import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from trpca_cli.cli import main

TINY = "data=synthetic data.shape=[20,20,4]"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("data=file data.path=absent.npy", "absent.npy"),
        ("data=file", "data.path"),
        ("solver=itcurc solver.rnak=2", "did you mean solver.rank"),
        ("solver=itcurc +solver.rnak=2", "did you mean solver.rank"),
        ("-m solver=itcurc,tnn ++sampling.detla=0.2", "sampling.detla"),
        ("mode=restore noise.fractoin=0.1", "noise.fractoin"),
        ("solver=median transform.pp=3", "transform.pp"),
        ("+trails=2", "did you mean trials"),
        ("solvr.rank=2", "solvr.rank"),
        ("solver=itcur", "did you mean itcurc"),
        ("+data=mir", "data=mir"),
        ("experiment=table", "su_table_2_3"),
        ("mode=repair", "restore"),
        ("trials=0", "trials=0"),
        ("solver=tnn,tctv", "Add -m"),
        ("solver", "key=value"),
        (f"{TINY} solver=itcurc solver.rank=9", "solver.rank=9"),
        (f"{TINY} solver=pstnn solver.rank=21", "solver.rank=21"),
        (f"{TINY} data.rank=21", "data.rank=21"),
        (f"{TINY} solver=trpca transform.p=5", "transform.p=5"),
        (f"{TINY} solver=itcurc sampling.rate=0.6", "sampling.delta=0.27"),
        (f"{TINY} solver=itcurc sampling.rate=0.2 sampling.p=0.5", "not both"),
        (f"{TINY} solver=itcurc sampling=bernoulli", "sampling=tccs"),
        (f"{TINY} solver=tnn noise.fraction=0.1", "noise=none"),
        (f"{TINY} data.axes=[0,0,1]", "data.axes"),
        (f"{TINY} solver.tol=${{nowhere}}", "nowhere"),
        ("data=uniform data.shape=[90000,90000,900]", "GB of memory"),
        ("-m seed=range(1000) sampling.rate=range(0.001,1,0.001)", "limit"),
        (f"{TINY} solver=tnn sampling=slices sampling.rate=0.95", "removes nothing"),
        ("-m seed=range(0,1000000000)", "limit"),
        ("trials=1000000000", "limit"),
        ("hydra/launcher=jobli", "jobli"),
        ("data=file data.path=smooth.npy data.mask=small.npy", "data.mask"),
        ("data=file data.path=smooth.npy data.mask=smooth.npy", "one other value"),
        ("data=file data.path=smooth.npy data.truth=small.npy", "data.truth"),
        ("data=file data.path=infinite.npy", "data.fill=inf"),
        ("data=file data.path=small.npy data.fill=1", "every entry is missing"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(run, smooth, line, cause):
    np.save("small.npy", np.ones((3, 3, 3)))
    np.save("infinite.npy", np.where(smooth > 150, np.inf, smooth))
    done = run(line)
    assert done.code == 2 and cause in done.err
    assert len(done.err) < 450 and done.err.count("\n") == 1
    assert not done.folder.exists()


@pytest.mark.parametrize("name", ["a b", "a,b", "a=b", "a[1](2){3}", "é", "扫描", "it's", 'a"b', "a\\", "~a", "007"])
def test_any_path_works_as_the_shell_gives_it(run, smooth, name):
    np.save(f"{name}.npy", smooth)
    assert (
        Path(run("data=file solver=median", f"data.path={name}.npy", into=name).row["data.path"]).name == f"{name}.npy"
    )


def test_a_tilde_is_the_home_folder_and_commas_sweep_under_m(run, smooth, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    np.save("other one.npy", smooth + 1)
    rows = run("data=file -m solver=median", "data.path=~/smooth.npy,other one.npy").rows
    assert [Path(path).name for path in rows["data.path"]] == ["smooth.npy", "other one.npy"]


def test_a_solver_brings_its_papers_defaults_and_the_command_line_wins(run):
    rows = run(f"-m {TINY} solver=itcurc,trpca,median solver.rank=2").rows
    assert rows[["sampling", "noise", "transform"]].to_numpy().tolist() == [
        ["tccs", "none", "dft"],
        ["full", "additive", "dct"],
        ["full", "impulse", "none"],
    ]
    assert rows["solver.rank"].isna().tolist() == [False, True, True]
    row = run(f"{TINY} solver=itcurc transform=dct sampling.p=0.5").row
    assert (row["transform"], row["sampling.rate"]) == ("dct", pytest.approx(1 - (1 - 0.135) ** 2))


def test_inputs_and_other_peoples_files_are_never_overwritten(run, smooth, tmp_path):
    first = run("mode=restore data=file data.path=smooth.npy solver=median", into="out")
    kept = first.array("restored")
    again = run("mode=restore data=file data.path=out/restored.npy solver=tnn", into="out")
    assert again.code == 2 and "overwrite" in again.err and np.array_equal(first.array("restored"), kept)
    Path("results.csv").write_text("mine")
    assert "overwrite" in run(TINY, into=".").err and Path("results.csv").read_text() == "mine"


def test_runs_in_the_same_second_get_their_own_folders(run, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda _: "now")
    monkeypatch.setattr("trpca_cli.reporting.report._write_figures", lambda *_: [])
    monkeypatch.setattr(sys, "argv", ["trpca-run", *TINY.split(), "solver=median"])
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main()
    assert len(list(Path("outputs").glob("*/results.csv"))) == 2


def test_help_lists_choices_without_the_numerical_stack(tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "trpca_cli", "--help"], cwd=tmp_path, capture_output=True, text=True
    )
    assert all(word in done.stdout for word in ("itcurc", "su_table_2_3", "mode=restore"))
    assert "hydra" in done.stderr and not re.search(r"\| +(numpy|scipy|pandas|matplotlib)\b", done.stderr)


def test_a_users_configs_are_found_and_never_silently_hidden(run, tmp_path):
    (tmp_path / "my, conf" / "solver").mkdir(parents=True)
    (tmp_path / "my, conf" / "solver" / "quick.yaml").write_text("name: tnn\nmax_iter: 2\n")
    (tmp_path / "my, conf" / "study.yaml").write_text("defaults: [config, {override data: uniform}, _self_]\nseed: 7\n")
    row = run("solver=quick transform=dct data.shape=[9,9,3] --config-name study", "--config-dir=my, conf").row
    assert (row["solver"], row["iterations"], row["data"], row["seed"]) == ("tnn", 2, "uniform", 7)
    (tmp_path / "my, conf" / "solver" / "tnn.yaml").write_text("name: tnn\n")
    assert "Rename" in run("", "--config-dir=my, conf").err


def test_a_closed_pipe_does_not_stop_the_report(run, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        done = run(f"{TINY} solver=tnn")
    assert done.code == 0 and (done.folder / "report.html").exists()


def test_help_explains_keys_and_dumps_no_nulls(run):
    overview, own = run("--help").out, run("solver=itcurc --help").out
    assert "null" not in overview + own and "select=validation" in overview
    assert re.search(r"solver.rank=auto +r; auto = the best", own) and "sampling=tccs" in own


def test_a_small_run_shows_its_table_first_and_loads_only_what_it_needs(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "trpca_cli", *TINY.split(), "solver=tnn"]
    said = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    assert said.index("PSNR (dB)") < said.index(" matplotlib\n") < said.index("Results: ")
    assert not re.search(r"\| +(pandas|optuna|scipy.optimize|scipy.stats|trpca_cli.restoration.pipeline)\n", said)
