import json

import numpy as np
import pandas as pd
import pytest

from trpca_cli.config.tiling import Tiling
from trpca_cli.scoring.recovery import psnr, ssim
from trpca_cli.store.flags import Flag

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
    whole, tiled = run(line), run(f"{line} memory=700KB save_arrays=true")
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
