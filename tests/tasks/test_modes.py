"""Tasks are found by their folders, and bring their defaults."""

import shutil
import subprocess
import sys

import numpy as np
import yaml

from trpca_cli.cli.composing import CONF
from trpca_cli.scoring.table import SCORES, Score
from trpca_cli.tasks.registry import all_tasks

COHORT = "data.shape=[40,12,2] data.classes=2"


def test_every_task_has_one_yaml():
    assert sorted(task.name for task in all_tasks()) == sorted(path.stem for path in CONF.glob("mode/*.yaml"))


def test_a_mode_brings_its_data_and_solver_or_says_what_it_needs(run):
    row = run("mode=background data.shape=[30,40,200]").row
    assert (row["data"], row["noise"]) == ("video", "none") and row["foreground_f1"] > 0.5
    assert "ari" in run(f"mode=cohort {COHORT}").row
    assert "mode=cohort needs data=omics" in run("mode=cohort data=uniform").err


def test_a_copy_of_a_config_behaves_as_the_original(run, tmp_path):
    (tmp_path / "mine" / "data").mkdir(parents=True)
    shutil.copy(CONF / "data" / "omics.yaml", "mine/data/lab.yaml")
    (tmp_path / "mine" / "study.yaml").write_text("defaults: [config, _self_]\nmode: restore\n")
    for how in ("mode=restore", "--config-name study"):
        row = run(f"--config-dir mine data=lab {COHORT} {how}").row
        assert (row["solver"], row["changed_fraction"]) == ("auto", 0)
    command = [sys.executable, "-m", "trpca_cli", "--config-dir", "mine", "data=lab", "mode=restore", "--cfg", "job"]
    shown = yaml.safe_load(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (shown["solver"]["name"], shown["sampling"]["name"]) == ("auto", "full")


def test_a_config_that_lacks_keys_gets_the_built_in_defaults(run, smooth, tmp_path):
    (tmp_path / "mine" / "data").mkdir(parents=True)
    (tmp_path / "mine" / "data" / "lab.yaml").write_text("name: mri\npath: smooth.npy\naxes: [0, 1, 2]\n")
    (tmp_path / "mine" / "whole.yaml").write_text(
        (CONF / "config.yaml").read_text().replace("  - mode: benchmark\n", "") + "mode: benchmark\n"
    )
    assert run("--config-dir mine --config-name whole data=lab mode=restore solver=tnn").row["changed_fraction"] == 0


def test_a_new_score_is_one_entry_of_the_table(run, smooth, monkeypatch):
    worst = Score("Worst error", ".3f", -1, lambda pair: np.abs(pair.estimate - pair.reference).max())
    monkeypatch.setitem(SCORES, "worst", worst)
    done = run("data=file data.path=smooth.npy solver=tnn")
    assert np.isclose(done.row["worst"], np.abs(done.array("recovered") - smooth).max()) and "Worst error" in done.out


def test_a_shared_mask_is_the_sampling_of_a_benchmark(run, smooth):
    np.save("mask.npy", seen := np.random.default_rng(0).random(smooth.shape) < 0.4)
    done = run("data=file data.path=smooth.npy data.mask=mask.npy solver=tnn")
    assert np.array_equal(~np.isnan(done.array("observed")), seen)
    assert np.isclose(done.row["rse"], np.linalg.norm(done.array("recovered") - smooth) / np.linalg.norm(smooth))
