import shutil

import imageio.v3 as iio
import nibabel
import numpy as np
import pandas as pd
import pytest
import segyio

from trpca_cli.formats import Source

RESTORE = "mode=restore data=file"


@pytest.fixture
def seen(smooth):
    return np.random.default_rng(0).random(smooth.shape) < 0.6


@pytest.mark.parametrize("solver", ["auto", "tnn"])
@pytest.mark.parametrize("marking", ["nan", "mask", "fill"])
def test_gaps_are_filled_and_nothing_else_changes(run, smooth, seen, marking, solver):
    np.save("mask.npy", seen)
    np.save("damaged.npy", damaged := np.where(seen, smooth, np.nan if marking == "nan" else -999.25))
    how = {"nan": "", "mask": "data.mask=mask.npy", "fill": "data.fill=-999.25"}[marking]
    done = run(f"{RESTORE} data.path=damaged.npy solver={solver} {how}")
    restored = done.array("restored")
    assert np.array_equal(restored[seen], smooth[seen])
    assert np.abs(restored - smooth).mean() < 0.3
    assert np.array_equal(np.load("damaged.npy"), damaged, equal_nan=True)
    assert done.row["changed_fraction"] == np.mean(~seen)
    assert np.isnan(done.row["psnr"]) and done.row["sampling"] == "full"


def test_the_held_out_error_estimates_the_error_in_the_gaps(run):
    rng = np.random.default_rng(0)
    truth = np.einsum("ir,jr,kr->ijk", *rng.normal(size=(3, 30, 2))) + rng.normal(0, 0.3, (30, 30, 30))
    gaps = rng.random(truth.shape) < 0.5
    np.save("truth.npy", truth)
    np.save("damaged.npy", np.where(gaps, np.nan, truth))
    done = run(f"{RESTORE} data.path=damaged.npy data.truth=truth.npy solver=tnn", figures=True)
    error = done.array("restored") - truth
    assert done.row["holdout_rse"] == pytest.approx(np.linalg.norm(error[gaps]) / np.linalg.norm(truth[gaps]), rel=0.2)
    assert done.row["rse"] == pytest.approx(np.linalg.norm(error) / np.linalg.norm(truth))
    assert (done.folder / "figures" / "spectrum.png").exists()


def test_one_container_can_hold_the_data_the_mask_and_the_truth(run, smooth, seen):
    np.savez("all.npz", X=smooth * seen, Omega=seen, T=smooth)
    line = f"{RESTORE} solver=tnn data.path=all.npz data.variable=X data.mask=all.npz data.truth=all.npz"
    assert "data.mask_variable" in run(line).err
    assert run(f"{line} data.mask_variable=Omega data.truth_variable=T").row["rse"] < 0.01


def test_outliers_go_from_pictures_and_are_only_listed_in_a_bare_array(run, smooth):
    hit = np.random.default_rng(0).random(smooth.shape) < 0.03
    np.save("damaged.npy", smooth + 200 * hit)
    for asked in ("data.roles=[space,space,time]", "solver.outliers=true"):
        done = run(f"{RESTORE} data.path=damaged.npy {asked}")
        assert np.abs(done.array("restored") - smooth).mean() < 0.3
        assert (done.array("flags")[hit] == 2).all() and (done.array("uncertainty")[hit] > 0).all()
        assert "holdout_rse" not in done.row
    kept = run(f"{RESTORE} data.path=damaged.npy")
    assert np.array_equal(kept.array("restored"), smooth + 200 * hit) and (kept.array("flags")[hit] == 3).all()
    suspects = pd.read_csv(kept.folder / "suspects.csv")
    places = tuple(suspects[f"axis_{axis}"] for axis in range(3))
    assert len(suspects) == np.count_nonzero(kept.array("flags")) and np.allclose(
        suspects["expected"], smooth[places], atol=3
    )
    assert (suspects["value"] - suspects["expected"]).abs().round(2).is_monotonic_decreasing


def test_a_slice_that_the_solver_cannot_know_stays_a_gap(run, smooth):
    smooth[..., 5] = np.nan
    np.save("damaged.npy", smooth)
    done = run(f"{RESTORE} data.path=damaged.npy solver=tnn")
    assert np.array_equal(done.array("restored"), smooth, equal_nan=True)
    assert done.row["unrecovered_fraction"] == pytest.approx(1 / 12)
    assert "not recovered" in done.out
    filled = run(f"{RESTORE} data.path=damaged.npy solver=tctv")
    assert np.isfinite(filled.array("restored")).all() and "rough guide" in filled.out


@pytest.mark.parametrize(("solver", "depth"), [("itcurc", 6), ("rcurc", 1)])
def test_cross_solvers_find_their_cross_or_name_solvers_that_fit(run, solver, depth):
    rng = np.random.default_rng(0)
    truth = np.einsum("i,j,k->ijk", *(rng.uniform(1, 2, length) for length in (60, 50, depth)))
    cross = ((rng.random(60) < 0.4)[:, None] | (rng.random(50) < 0.4))[..., None] & (rng.random(truth.shape) < 0.9)
    np.save("cross.npy", np.where(cross, truth, np.nan))
    done = run(f"{RESTORE} data.path=cross.npy solver={solver}")
    assert np.allclose(done.array("restored"), truth, rtol=0.01) and done.row["holdout_rse"] < 0.01
    np.save("scattered.npy", np.where(rng.random(truth.shape) < 0.6, truth, np.nan))
    refused = run(f"{RESTORE} data.path=scattered.npy solver={solver}")
    assert refused.code == 2 and "tctv" in refused.err and not refused.folder.exists()


def test_a_scan_keeps_its_affine(run, smooth, seen):
    affine = np.diag([2.0, 3, 4, 1])
    nibabel.save(nibabel.Nifti1Image((smooth * seen).astype(np.int16), affine), "scan.nii.gz")
    restored = nibabel.load(run("mode=restore data=mri data.path=scan.nii.gz data.fill=0").folder / "restored.nii.gz")
    assert np.array_equal(restored.affine, affine)
    assert np.abs(restored.get_fdata() - smooth).mean() < 1.5


def test_colour_frames_keep_their_colour_and_a_flat_mask_covers_every_frame(run, smooth, tmp_path):
    video = (smooth[..., None] * [1, 0.5, 0.2]).astype(np.uint8)
    alive = np.random.default_rng(0).random(smooth.shape[:2]) < 0.9
    (tmp_path / "frames").mkdir()
    for frame in range(12):
        iio.imwrite(f"frames/f{frame}.png", video[:, :, frame] * alive[..., None])
    iio.imwrite("alive.png", alive.astype(np.uint8) * 255)
    done = run("mode=restore data=video data.path=frames data.mask=alive.png solver=tctv", figures=True)
    restored = iio.imread(done.folder / "restored" / "f10.png")
    assert np.array_equal(restored[alive], video[:, :, 10][alive])
    assert np.abs(restored.astype(int) - video[:, :, 10])[~alive].mean() < 3
    assert run("data=video data.path=frames solver=median").array("observed").shape == smooth.shape


def test_a_constant_file_comes_back_constant(run, seen):
    np.save("flat.npy", np.where(seen, 7.0, np.nan))
    assert (run(f"{RESTORE} data.path=flat.npy", figures=True).array("restored") == 7).all()


def test_dead_traces_are_filled_inside_the_outline(run, shared):
    done = run(RESTORE, f"data.path={shared}/data/formats/f3-withdead.sgy")
    seen = ~np.isnan(done.array("observed"))
    assert np.array_equal(done.array("recovered")[seen], done.array("observed")[seen])
    with segyio.open(done.folder / "restored.sgy", ignore_geometry=True) as survey:
        assert survey.trace.raw[:].any(axis=1).sum() == seen.any(axis=2).sum() + 1


def test_an_edited_result_is_kept_and_a_deleted_one_is_made_again(run, smooth):
    line = f"{RESTORE} data.path=smooth.npy solver=median"
    restored = run(line, into="out").array("restored")
    np.save("out/restored.npy", restored + 1)
    done = run(line, into="out")
    assert np.array_equal(done.array("restored"), restored)
    assert np.array_equal(np.load(*done.folder.glob("edited_*")), restored + 1)
    shutil.rmtree("out/files")
    (done.folder / "restored.npy").unlink()
    assert np.array_equal(run(line, into="out").array("restored"), restored)


def test_a_mask_painted_in_rgb_works_and_a_fill_that_matches_nothing_is_named(run, smooth, seen):
    iio.imwrite("alive.png", np.uint8(255) * seen[..., :1].repeat(3, axis=2))
    done = run(f"{RESTORE} data.path=smooth.npy data.mask=alive.png data.fill=-999 solver=tnn")
    assert np.array_equal(~np.isnan(done.array("observed")), seen[..., :1].repeat(12, axis=2))
    assert "data.fill=-999 matches no entry" in done.out


def test_a_default_restore_keeps_every_observation_of_a_table(run, tmp_path):
    rng, hours = np.random.default_rng(0), np.arange(600)
    columns = [
        mean + swing * np.sin(hours / 4 + mean) for mean, swing in ((15, 6), (60, 20), (1013, 3), (4, 2), (9, 1))
    ]
    table = np.transpose(columns) + rng.normal(0, 0.3, (600, 5))
    table[rng.random(600) < 0.05, 3] += 80
    np.savetxt(tmp_path / "weather.csv", table, delimiter=",", header="a,b,c,d,e", comments="")
    done = run("mode=restore data=file data.path=weather.csv")
    assert done.row["changed_fraction"] == 0
    assert np.array_equal(np.loadtxt(done.folder / "restored.csv", delimiter=",", skiprows=1), table)


def test_a_crop_says_so_wherever_the_file_is_named(run, smooth):
    done = run(f"{RESTORE} data.path=smooth.npy data.crop=[2:20] solver=median")
    crop = "the crop [2:20,0:20,0:12]"
    assert f"restored.npy (only {crop})" in done.out and crop in done.row["data_description"]
    assert f"with only {crop}" in (done.folder / "report.html").read_text()


def test_the_result_is_kept_if_its_file_cannot_be_written(run, smooth, seen, monkeypatch):
    def fail(self, values, region, folder):
        (folder / "restored.npy").write_bytes(b"half")
        raise RuntimeError("no such codec")

    monkeypatch.setattr(Source, "write", fail)
    np.save("damaged.npy", np.where(seen, smooth, np.nan))
    done = run(f"{RESTORE} data.path=damaged.npy solver=tnn save_arrays=false")
    (kept,) = done.folder.glob("files/*/recovered.npy")
    assert done.code == 1 and "no such codec" in done.err and str(kept) in done.err and "Restored" not in done.out
    assert np.abs(np.load(kept) - smooth).mean() < 0.3 and not list(done.folder.rglob("restored*"))


def test_a_solver_that_replaces_most_values_is_not_tested_on_the_few_that_it_fits(run, smooth):
    rng = np.random.default_rng(0)
    noisy = smooth + rng.normal(size=smooth.shape)
    gaps = rng.random(smooth.shape) < 0.55
    np.save("gaps.npy", np.where(gaps, np.nan, noisy))
    done = run("mode=restore data.path=gaps.npy solver=median")
    error = np.sqrt(np.nanmean((done.array("restored") - noisy)[gaps] ** 2))
    assert 0.6 < done.row["holdout_rmse"] / error < 1.6
    np.save("whole.npy", noisy)
    assert "Fills that lie" not in run("mode=restore data.path=whole.npy solver=median").out
