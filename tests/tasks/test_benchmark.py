import json

import numpy as np
import pandas as pd
import pytest

from trpca_cli import recover

SMOOTH = "data=file data.path=smooth.npy"


def test_a_run_writes_the_whole_folder_and_its_scores_can_be_recomputed(run, smooth):
    done = run(f"{SMOOTH} solver=itcurc sampling.delta=0.4 sampling.rate=0.5", figures=True)
    row, recovered, observed = done.row, done.array("recovered"), done.array("observed")
    names = {path.name for path in done.folder.rglob("*")}
    assert {"summary.md", "summary.tex", "report.html", "slices.csv", "sparse.npy", "format.json"} <= names
    assert {
        f"{name}.{kind}" for name in ("slices", "convergence", "scores_per_slice") for kind in ("png", "pdf")
    } <= names
    assert row["psnr"] == pytest.approx(10 * np.log10(smooth.max() ** 2 / np.mean((recovered - smooth) ** 2)))
    assert row["rse"] == pytest.approx(np.linalg.norm(recovered - smooth) / np.linalg.norm(smooth))
    zero_filled = np.nan_to_num(observed)
    assert row["psnr_input"] == pytest.approx(10 * np.log10(smooth.max() ** 2 / np.mean((zero_filled - smooth) ** 2)))
    assert row["observed_fraction"] == pytest.approx(np.mean(~np.isnan(observed)))
    assert np.array_equal(observed[~np.isnan(observed)], smooth[~np.isnan(observed)])
    assert isinstance(row["solver.rank"], int)
    by_slice = np.linalg.norm(recovered - smooth, axis=(0, 1)) / np.linalg.norm(smooth, axis=(0, 1))
    assert list(pd.read_csv(done.folder / "slices.csv")["rse"]) == pytest.approx(list(by_slice), rel=1e-5)
    assert "simulated" in done.out and "mode=restore" in done.out


def test_the_command_and_the_function_run_the_same_solver(run, smooth):
    done = run(f"{SMOOTH} solver=trpca transform.p=5")
    assert np.array_equal(recover(done.array("observed"), "trpca", p=5).low_rank, done.array("recovered"))
    assert done.row["psnr"] <= done.row["psnr_ceiling"]


def test_a_trial_sees_the_same_observations_under_every_solver(run):
    line = "data=synthetic data.shape=[12,11,4] sampling=bernoulli noise=impulse trials=2 save_arrays=true"
    done = run(f"-m {line} solver=tnn,median")
    seen = {
        (row.solver, row.trial): np.load(done.folder / "files" / row.key / "observed.npy")
        for row in done.rows.itertuples()
    }
    assert np.array_equal(seen["tnn", 1], seen["median", 1], equal_nan=True)
    assert not np.array_equal(seen["tnn", 0], seen["tnn", 1], equal_nan=True)


@pytest.mark.parametrize("factor", [1e-60, 1e6, 1e60])
def test_units_change_no_score(run, smooth, factor):
    np.save("scaled.npy", smooth * factor)
    plain, scaled = (run(f"data=file data.path={name}.npy solver=trpca").row for name in ("smooth", "scaled"))
    for score in ("psnr", "rse", "ssim", "psnr_input"):
        assert scaled[score] == pytest.approx(plain[score], rel=1e-2)


def test_axes_reorder_for_the_solver_only(run, smooth):
    np.save("turned.npy", smooth.transpose(2, 0, 1))
    reordered, turned = run(f"{SMOOTH} data.axes=[2,0,1] solver=tnn"), run("data=file data.path=turned.npy solver=tnn")
    assert np.array_equal(reordered.array("recovered").transpose(2, 0, 1), turned.array("recovered"))


def test_entries_that_the_file_lacks_are_neither_observed_nor_scored(run, smooth):
    holed = np.where(np.random.default_rng(0).random(smooth.shape) < 0.2, np.nan, smooth)
    np.save("holed.npy", holed)
    done = run("data=file data.path=holed.npy solver=trpca noise=impulse")
    assert np.array_equal(np.isnan(done.array("observed")), np.isnan(holed))
    assert done.row["rse"] == pytest.approx(
        np.sqrt(np.nansum((done.array("recovered") - holed) ** 2) / np.nansum(holed**2))
    )


def test_a_matrix_stays_a_matrix_and_has_no_ssim_if_too_small(run, smooth):
    np.save("matrix.npy", smooth[:, :8, 0])
    done = run("data=file data.path=matrix.npy solver=pcp")
    assert done.array("recovered").shape == (24, 8)
    assert np.isnan(done.row["ssim"]) and "SSIM needs" in done.out


def test_a_users_transform_is_used(run, smooth):
    rows = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 4)))[0].T
    np.savetxt("rows.csv", rows, delimiter=",")
    recovered = run(f"{SMOOTH} solver=trpca transform=matrix transform.path=rows.csv").array("recovered")
    assert np.allclose(recovered @ rows.T @ rows, recovered, atol=1e-3)


def test_tracked_errors_end_at_the_final_score(run, smooth):
    done = run(f"{SMOOTH} solver=tnn track_error=true")
    history = json.loads((done.folder / "trials" / f"{done.row['key']}.json").read_text())["history"]
    assert len(history["error"]) == done.row["iterations"]
    assert history["error"][-1] == pytest.approx(done.row["rse"], rel=0.05)


def test_background_subtraction_finds_the_generated_objects(run):
    done = run("data=video data.shape=[40,50,200] solver=median noise=none", figures=True)
    assert done.row["foreground_f1"] > 0.9
    assert done.row["background_psnr"] > 35
    assert {"background.gif", "foreground.png"} <= {path.name for path in (done.folder / "figures").iterdir()}
    assert pd.read_csv(done.folder / "slices.csv")["motion"].between(0.02, 0.2).all()


def test_a_change_detection_folder_brings_its_masks(run, shared):
    row = run(
        "data=video solver=median noise=none data.crop=[::2,::2,::3]", f"data.path={shared}/data/video/ibmtest2"
    ).row
    assert row["foreground_f1"] > 0.7


def test_rcurc_does_not_stop_before_its_threshold_has_removed_the_foreground(run):
    assert run("data=video data.shape=[40,50,200] solver=rcurc noise=none").row["background_psnr"] > 40


@pytest.mark.parametrize("level", [1, 2, 128, 255])
def test_masks_may_mark_objects_with_any_number(run, level):
    video, masks = np.zeros((12, 12, 7)), np.zeros((12, 12, 7), np.uint8)
    video[:5, :, 3], masks[:5, :, 3] = 50, level
    np.save("video.npy", video)
    np.save("masks.npy", masks)
    assert (
        run("data=video data.path=video.npy data.foreground=masks.npy solver=median noise=none").row["foreground_f1"]
        == 1
    )
