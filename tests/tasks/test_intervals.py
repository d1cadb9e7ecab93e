"""A restore's errors and intervals, against a truth that it does not see."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr

from trpca_cli.restoration import assessment
from trpca_cli.tasks.workbench import Workbench

RESTORE = "mode=restore data=file data.path=damaged.npy"


def restore(run, truth, gaps, keys):
    np.save("damaged.npy", np.where(gaps, np.nan, truth))
    done = run(f"{RESTORE} {keys}")
    return done, np.abs(done.array("restored") - truth), done.array("uncertainty")


@pytest.mark.parametrize("blob", [0, 1.5])
def test_intervals_cover_nine_in_ten_and_follow_the_difficulty(run, blob):
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.normal(size=(80, 80, 10)), 1) * np.geomspace(1, 30, 80)[:, None]
    field = gaussian_filter(rng.normal(size=truth.shape), blob)
    gaps = field > np.quantile(field, 0.85)
    done, errors, widths = restore(run, truth, gaps, "solver=gp data.roles=[space,space,space]")
    assert 0.85 < np.mean(errors[gaps] <= widths[gaps]) < 0.95 and not widths[~gaps].any()
    assert spearmanr(errors[gaps], widths[gaps]).statistic > 0.5
    assert 0.7 < done.row["holdout_rmse"] / np.sqrt(np.mean(errors[gaps] ** 2)) < 1.7
    assert done.row["holdout_rmse"] < done.row["obvious_rmse"] and "no better than a guess" not in done.row["notes"]


def test_each_variable_gets_its_own_error_and_noise_is_called_a_guess(run):
    rng, hours = np.random.default_rng(0), np.arange(1500)[:, None]
    noise = rng.normal(size=(1500, 3)) * [0.01, 50, 1]
    truth = np.sin(hours / [31, 47, 1]) * [1, 1e4, 0] + [0, 0, 1000] + noise
    gaps = rng.random(truth.shape) < 0.1
    done, errors, widths = restore(run, truth, gaps, "data.roles=[time,variable]")
    listed = pd.read_csv(done.folder / "errors.csv")
    assert np.allclose(listed["rmse"], np.sqrt(np.sum(errors**2, axis=0) / gaps.sum(axis=0)), rtol=0.35)
    assert np.allclose(((errors <= widths) & gaps).sum(axis=0) / gaps.sum(axis=0), 0.9, atol=0.08)
    assert "The fills of 2 are no better than a guess" in done.out and "Held-out RSE" not in done.out


def test_a_single_gap_gets_an_interval(run, smooth):
    gaps = np.zeros(smooth.shape, bool)
    gaps[9, 9, 5] = True
    _, _, widths = restore(run, smooth + np.random.default_rng(0).normal(size=smooth.shape), gaps, "solver=gp")
    assert 1 < widths[9, 9, 5] < 3.5


def test_large_data_are_rehearsed_on_slabs_that_stand_for_the_whole(run, monkeypatch):
    monkeypatch.setattr(assessment, "_LARGE", 0)
    solved, solve = [], Workbench.solve
    monkeypatch.setattr(
        Workbench, "solve", lambda self, data, *rest: solved.append(data.size) or solve(self, data, *rest)
    )
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.normal(size=(40, 520, 6)), 1) * np.geomspace(1, 10, 520)[:, None]
    gaps = rng.random(truth.shape) < 0.3
    done, errors, widths = restore(run, truth, gaps, "data.roles=[space,space,space]")
    assert solved[0] == truth.size and 0 < sum(solved[1:]) < truth.size / 3
    assert 0.85 < np.mean(errors[gaps] <= widths[gaps]) < 0.97
    assert 0.7 < done.row["holdout_rmse"] / np.sqrt(np.mean(errors[gaps] ** 2)) < 1.7
