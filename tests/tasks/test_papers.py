"""Masks as papers share them, the comparison with the obvious fill, and the published figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from trpca_cli import reporting

FILE = "data=file data.path=smooth.npy"


@pytest.mark.parametrize("shape", [(-1, 1), (1, -1)])
def test_a_mask_may_be_matlabs_indices(run, smooth, shape):
    seen = np.random.default_rng(0).random(smooth.shape) < 0.5
    i, j, k = np.nonzero(seen)
    savemat("omega.mat", {"Omega": (1.0 + i + 24 * j + 24 * 20 * k).reshape(shape), "rate": 0.5})
    done = run(f"{FILE} data.mask=omega.mat data.crop=[2:20,:,::2] solver=tnn")
    assert np.array_equal(~np.isnan(done.array("observed")), seen[2:20, :, ::2])


@pytest.mark.parametrize("indices", [[0, 5], [1, 5761], [1.5, 3]])
def test_indices_that_are_not_matlabs_are_refused(run, smooth, indices):
    savemat("omega.mat", {"Omega": indices})
    done = run(f"{FILE} data.mask=omega.mat solver=tnn")
    assert done.code == 2 and "from 1 to 5760" in done.err


def test_a_result_no_better_than_straight_lines_is_marked(run, smooth):
    line = f"{FILE} data.roles=[time,item,item] sampling=slices sampling.axis=0"
    run(f"{line} export=out")
    (file,) = Path("out").iterdir()
    seen = np.flatnonzero(loadmat(file)["mask"][:, 0, 0])
    lines = np.apply_along_axis(lambda tube: np.interp(range(24), seen, tube[seen]), 0, smooth)
    done = run(f"{line} solver=tnn")
    psnr = 10 * np.log10(smooth.max() ** 2 / np.mean((lines - smooth) ** 2))
    assert done.row["obvious_gain"] == pytest.approx(done.row["psnr"] - psnr, abs=0.01)
    assert "no better than baseline interpolation" in done.row["notes"] and "no better" in done.out
    good = run(f"{FILE} solver=tnn sampling.rate=0.6")
    assert good.row["obvious_gain"] > 0 and "no better" not in good.out


def test_lrtc_gives_the_published_figures(run, shared):
    words = "experiment=lrtc_hangzhou solver=lrtc solver.mu=1e-5 solver.max_iter=100"
    ours = run(words, f"data.path={shared}/data/traffic/hangzhou.mat").rows.query("method == 'LRTC-TNN'")
    published = pd.read_csv(Path(reporting.__file__).parent / "published" / "lrtc_hangzhou.csv")
    np.testing.assert_allclose(ours[["gap_mape", "gap_rmse"]], published[["gap_mape", "gap_rmse"]], rtol=0.01)


def test_rctv_reaches_its_demo(run, shared):
    rows = run("experiment=rctv_demo solver.rank=13", f"data.path={shared}/data/hyperspectral/simu_indian.mat").rows
    assert rows["mpsnr"].min() > 46
