"""What the terminal says is short and true."""

import gc
import re

import numpy as np
import pandas as pd
import pytest

from trpca_cli.cli.arguments import parse_arguments
from trpca_cli.errors import InputError
from trpca_cli.formats.source import Source
from trpca_cli.tasks.outcome import Outcome

RESTORE = "mode=restore data=file data.path=a.csv"


@pytest.fixture
def weather():
    rng, steps = np.random.default_rng(0), np.arange(200)
    values = (np.sin(steps[:, None] / 9 + [0, 1, 2]) + rng.normal(0, 0.05, (200, 3))).round(3)
    frame = pd.DataFrame(values, pd.date_range("2024", periods=200, freq="h"), ["heat", "wind", "damp"])
    frame.iloc[10::17, 0] = np.nan
    return frame


def test_an_experiment_sweeps_without_the_flag(run):
    done = run("experiment=su_table_2_3 data.max_shape=[16,16,2] solver=tnn trials=1 sampling.rate=0.4,0.6")
    assert done.code == 0 and sorted(done.rows["sampling.rate"]) == [0.4, 0.6]
    with pytest.raises(InputError, match="Add -m"):
        parse_arguments(["experiment=null", "seed=1,2"])


def test_a_file_with_a_comma_stays_one_file_in_an_experiment(tmp_path):
    (tmp_path / "a,b.npy").touch()
    for name, count in (("a,b.npy", 1), ("a.npy,b.npy", 2)):
        arguments = parse_arguments([f"data.path={tmp_path / name}", "experiment=rit_video"])
        assert len(arguments.overrides[0].values) == count


@pytest.mark.parametrize("solvers", ["solver=auto", "-m solver=auto,median"])
def test_the_scores_of_autos_models_are_only_in_the_report(run, weather, tmp_path, solvers):
    weather.to_csv(tmp_path / "a.csv")
    done = run(f"data=file data.path=a.csv sampling=bernoulli sampling.rate=0.8 noise=none {solvers}")
    assert done.code == 0 and "held-out" not in done.out
    assert all("held-out observations" in (done.folder / name).read_text() for name in ("report.html", "summary.md"))


def test_one_of_a_thing_is_singular(run, smooth, monkeypatch, capsys):
    from trpca_cli.cli.report import main

    line = "data=file data.path=smooth.npy solver=median"
    folder, told = run(line, into="one").folder, run(line, into="one").err
    for words in (["--bundle", "one.zip"], ["--compare", str(folder)]):
        monkeypatch.setattr("sys.argv", ["trpca-report", str(folder), *words])
        with pytest.raises(SystemExit):
            main()
        told += "".join(capsys.readouterr())
    assert "1 of 1 trial is already" in told and "1 trial, and the digest of 1 input but" in told
    assert not re.search(r"\b1 (trial|input)s", told)


def test_a_skipped_step_gives_no_error_to_a_column_without_fills(run, weather, tmp_path):
    weather.drop(weather.index[100:105]).to_csv(tmp_path / "a.csv")
    done = run(RESTORE)
    assert "Gaps filled: 12." in done.out and "heat" in done.out and "wind" not in done.out
    assert pd.read_csv(done.folder / "errors.csv")[["variable", "gaps"]].to_numpy().tolist() == [["heat", 12]]
    assert str(np.load(next(done.folder.glob("trials/*.npz")))["series_along"]) == "Time"


def test_a_column_of_limits_is_not_called_empty(run, weather, tmp_path):
    weather.assign(lead="<0.1", spare="").to_csv(tmp_path / "a.csv")
    done = run(RESTORE)
    assert "stay empty: spare." in done.out and "stay as they are: lead." in done.out
    assert set(pd.read_csv(done.folder / "restored.csv")["lead"]) == {"<0.1"}


def test_a_finished_trial_holds_no_memory_while_the_report_is_drawn(run, weather, tmp_path, monkeypatch):
    def held():
        return {id(each) for each in gc.get_objects() if issubclass(type(each), Outcome | Source)}

    weather.to_csv(tmp_path / "a.csv")
    gc.collect()
    before, left = held(), []
    monkeypatch.setattr("trpca_cli.reporting.report._write_figures", lambda *_: left.append(held() - before) or [])
    gc.disable()
    try:
        assert run(RESTORE, figures=True).code == 0
    finally:
        gc.enable()
    assert left == [set()]
