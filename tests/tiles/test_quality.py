import json

import numpy as np
import pandas as pd
import pytest

from trpca_cli.config.tiling import Tiling
from trpca_cli.flags import Flag
from trpca_cli.restoration.axes import Axes
from trpca_cli.restoration.fitted import FittedModel
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.stacking import Ensemble
from trpca_cli.scoring.recovery import psnr, ssim

pytestmark = pytest.mark.usefixtures("small_tiles")
RESTORE = "mode=restore data=video data.path=damaged.npy"


def test_tiles_match_the_whole_with_no_seams_and_keep_every_observation(run, field, holed, monkeypatch):
    truth = field((80, 80, 24))
    np.save("truth.npy", truth)
    np.save("damaged.npy", damaged := holed(truth))
    tilings, weights = set(), Tiling.weights
    monkeypatch.setattr(Tiling, "weights", lambda self, number: tilings.add(self) or weights(self, number))
    whole = run(f"{RESTORE} data.truth=truth.npy")
    tiled = run(f"{RESTORE} data.truth=truth.npy memory=6MB save_arrays=true")
    (tiling,), restored, gaps = tilings, tiled.array("restored"), np.isnan(damaged)
    assert tiled.row["tiles"] == len(tiling) >= 4
    assert psnr(restored, truth) > psnr(whole.array("restored"), truth) - 0.2
    np.testing.assert_array_equal(restored[~gaps], damaged[~gaps])
    seams = np.zeros(truth.shape, bool)
    for axis in range(3):
        for start in {core[axis].start for core in tiling.cores} - {0}:
            seams.swapaxes(0, axis)[start - 1 : start + 1] = True
    errors = np.square(restored - truth)
    assert errors[gaps & seams].mean() < 1.1 * errors[gaps & ~seams].mean()
    # The scores and the arrays were put together without the whole.
    assert (tiled.row["psnr"], tiled.row["ssim"]) == pytest.approx((psnr(restored, truth), ssim(restored, truth)))
    assert tiled.row["gap_rmse"] == pytest.approx(np.sqrt(errors[gaps].mean()), rel=1e-4)
    assert tiled.row["holdout_rmse"] == pytest.approx(tiled.row["gap_rmse"], rel=0.25)
    np.testing.assert_array_equal(tiled.array("flags") == Flag.FILLED, gaps)
    np.testing.assert_array_equal(tiled.array("observed"), damaged)
    assert 0.85 < (np.abs(restored - truth) <= tiled.array("uncertainty"))[gaps].mean() < 0.96


def test_impulses_are_replaced_in_colour_and_listed_at_their_places(run, field):
    truth = np.stack([field((64, 64, 12), seed) for seed in range(3)], axis=-1).round().astype(np.uint8)
    hit = np.random.default_rng(2).random(truth.shape) < 0.01
    np.save("damaged.npy", damaged := np.where(hit, np.uint8(255), truth))
    tiled = run(f"{RESTORE} memory=7MB")
    restored, suspects = tiled.array("restored"), pd.read_csv(tiled.folder / "suspects.csv")
    assert tiled.row["tiles"] >= 4 and restored.dtype == np.uint8
    assert np.abs(restored.astype(int) - truth).max() < 12
    assert np.count_nonzero((restored != truth) & ~hit) <= 3
    places = tuple(suspects.iloc[:, :4].to_numpy().T)
    np.testing.assert_array_equal(suspects["value"], damaged[places])
    assert np.count_nonzero(hit[places]) == np.count_nonzero(hit)
    assert np.diff(np.abs(suspects["value"] - suspects["expected"])).max() < 1e-3
    assert {path.name for path in tiled.folder.glob("*.npy")} == {"restored.npy"}
    assert not list(tiled.folder.glob(".tiles/*"))


def test_a_gap_wider_than_a_tile_is_filled_from_afar(run):
    rows, columns = np.ogrid[:240, :240]
    truth = (100 + 0.3 * rows + 30 * np.sin(columns / 90)).astype(np.float32)
    damaged = truth.copy()
    damaged[55:185, 55:185] = np.nan
    np.save("damaged.npy", damaged)
    line = "mode=restore data=image data.path=damaged.npy solver=gp"
    whole, tiled = run(line), run(f"{line} memory=500KB save_arrays=true")
    assert tiled.row["tiles"] >= 16
    assert np.linalg.norm(tiled.array("restored") - truth) < 1.02 * np.linalg.norm(whole.array("restored") - truth)
    assert (tiled.array("uncertainty")[np.isnan(damaged)] > 0).all()


def test_land_stays_empty_as_it_does_in_the_whole(run, field, holed):
    damaged = holed(field((70, 70, 20)), 0.1)
    damaged[:45, :42] = np.nan
    np.save("damaged.npy", damaged)
    tiled = run(f"{RESTORE} solver=gp memory=2MB save_arrays=true")
    land = np.zeros(damaged.shape, bool)
    land[:45, :42] = True
    assert tiled.row["tiles"] >= 6 and tiled.row["empty_fraction"] == pytest.approx(land.mean())
    np.testing.assert_array_equal(np.isnan(tiled.array("restored")), land)
    np.testing.assert_array_equal(tiled.array("flags") == Flag.EMPTY, land)


def test_a_crop_a_mask_a_fill_and_a_domain_hold_in_every_tile(run, field):
    truth, rng = field((70, 66, 20)), np.random.default_rng(3)
    alive, lost, domain = rng.random((70, 66)) > 0.05, rng.random(truth.shape) < 0.05, np.indices((70, 66))[1] > 30
    np.save("damaged.npy", damaged := np.where(lost, np.float32(-1), truth * alive[..., None]))
    np.save("alive.npy", alive)
    np.save("domain.npy", domain)
    keys = "data.mask=alive.npy data.fill=-1 data.domain=domain.npy data.crop=[4:,:,::2] data.axes=[2,0,1]"
    tiled = run(f"{RESTORE} solver=gp memory=1MB {keys}")
    restored, inside = tiled.array("restored"), domain[4:]
    assert tiled.row["tiles"] >= 4
    assert np.abs(restored - truth[4:, :, ::2])[inside].max() < 10
    np.testing.assert_array_equal(restored[~inside], damaged[4:, :, ::2][~inside])


def test_all_tiles_are_denoised_at_the_level_that_the_sample_gave(run, field):
    truth = field((64, 64, 16), noise=0)
    np.save("damaged.npy", noisy := truth + 5 * np.random.default_rng(4).standard_normal(truth.shape, np.float32))
    tiled = run(f"{RESTORE} solver.denoise=true memory=3MB")
    assert tiled.row["tiles"] >= 4 and tiled.row["changed_fraction"] == 1
    assert json.loads(str(tiled.row["solver.noise_level"])) == pytest.approx(5, rel=0.15)
    assert psnr(tiled.array("restored"), truth) > psnr(noisy, truth) + 6


@pytest.mark.parametrize("has_hole", [False, True])
def test_a_map_of_classes_gets_no_new_codes(run, field, holed, has_hole):
    codes, heights = np.array([10, 20, 50, 80, 95], np.float32), field((300, 300), smoothness=12, noise=0)
    damaged = holed(codes[np.digitize(heights, np.quantile(heights, [0.2, 0.4, 0.6, 0.8]))])
    damaged[70:230, 70:230] = np.nan if has_hole else 10
    np.save("damaged.npy", damaged)
    tiled = run("mode=restore data=image data.path=damaged.npy data.domain=all memory=1500KB")
    assert tiled.row["tiles"] >= 6
    np.testing.assert_array_equal(np.unique(tiled.array("restored")), codes)


def test_tiles_give_the_flags_of_the_whole_for_codes_across_a_seam_and_in_a_border(run, field):
    truth = field((240, 240))
    damaged = truth.copy()
    damaged[100:140, 100:140] = damaged[:, :20] = damaged[30, 200] = -9999
    damaged[:, 170] = 0
    np.save("damaged.npy", damaged)
    line = "mode=restore data=image data.path=damaged.npy"
    whole, tiled = run(line), run(f"{line} memory=2500KB save_arrays=true")
    flags = tiled.array("flags")
    assert tiled.row["tiles"] >= 4
    np.testing.assert_array_equal(flags, whole.array("flags"))
    np.testing.assert_array_equal(tiled.array("observed"), damaged)
    assert (flags[100:140, 100:140] == Flag.REPLACED).all() and (flags[:, [0, 19, 170]] == Flag.SUSPECT).all()
    np.testing.assert_array_equal(tiled.array("restored") != damaged, flags == Flag.REPLACED)
    assert np.abs(tiled.array("restored") - truth)[flags == Flag.REPLACED].mean() < 25


def test_a_line_is_replaced_in_tiles_only_if_all_of_it_is_lost(run, field):
    truth = field((72, 80, 16))
    damaged = truth.copy()
    damaged[30, :52, 7] = damaged[50, :, 3] = damaged[:, :, 11] = 255
    np.save("damaged.npy", damaged)
    tiled = run(f"{RESTORE} memory=4MB")
    restored = tiled.array("restored")
    assert tiled.row["tiles"] >= 4 and (restored[30, :52, 7] == 255).all()
    assert np.abs(restored - truth)[50, :, 3].max() < 10 and np.abs(restored - truth)[..., 11].max() < 10


def test_impulses_are_found_far_from_the_gaps(run, field, holed):
    truth, rng = field((36, 36, 160)), np.random.default_rng(5)
    hit = (rng.random(truth.shape) < 0.05) & (np.arange(160) >= 80)
    damaged = np.where(hit, rng.uniform(40, 200, truth.shape).astype(np.float32), truth)
    damaged[..., :30] = holed(truth[..., :30])
    np.save("damaged.npy", damaged)
    tiled = run(f"{RESTORE} memory=5MB")
    errors = tiled.array("restored") - truth
    assert tiled.row["tiles"] >= 6
    assert np.linalg.norm(errors[hit]) < 0.1 * np.linalg.norm((damaged - truth)[hit])
    assert not errors[..., 30:60].any()


def test_a_model_that_few_windows_chose_is_not_fitted_to_every_tile():
    def joined(*blends):
        ensembles = (Ensemble(list(blend), [[list(blend.values())]]) for blend in blends)
        parts = [FittedModel(Axes((0, 1, 2), ()), False, Diagnosis(True, True, False), one) for one in ensembles]
        ensemble = FittedModel.pooled(parts).ensemble
        return dict(zip(ensemble.models, ensemble.weights[0][0], strict=True))

    smooth, low_rank = {"gp": 1.0}, {"lowrank-dft": 1.0}
    assert joined(low_rank, smooth, smooth) == joined({"patches": 1.0}, *[smooth] * 5) == smooth
    assert joined(low_rank, low_rank, smooth) == pytest.approx({"lowrank-dft": 2 / 3, "gp": 1 / 3})
