"""What a restore leaves empty, and how masks are laid over the data."""

import imageio.v3 as iio
import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.damage.sampling import SAMPLINGS
from trpca_cli.restoration.block import Block
from trpca_cli.restoration.domain import find_outside
from trpca_cli.restoration.profile import Profile
from trpca_cli.roles import Role

RESTORE = "mode=restore data=file solver=gp"
ROWS, COLUMNS = np.ogrid[:60, :70]
COAST = 14 + 8 * np.sin(ROWS / 7) > COLUMNS
ISLAND = np.hypot(ROWS - 30, COLUMNS - 45) < 7
COLLAR = np.abs(ROWS - 30) + np.abs(COLUMNS - 35) > 42
DEAD = ((ROWS == 9) & (COLUMNS == 40)) | ((ROWS > 40) & (COLUMNS == 30))


def outside(gaps, roles, look="slices", masked=None, values=None):
    roles = tuple(None if role == "-" else Role(role) for role in roles.split())
    values = np.where(gaps, np.nan, np.indices(gaps.shape).sum(axis=0) if values is None else values)
    block = Block(values, values, masked)
    found = find_outside(block, Profile.of(block, roles, None, False), look == "survey")
    return np.broadcast_to(next(iter(found.values()), False), gaps.shape)


def deep(places, depth=12, scattered=0.2):
    return places[..., None] | (np.random.default_rng(0).random((*places.shape, depth)) < scattered)


@pytest.mark.parametrize("roles", ["space space time", "- - -"])
def test_land_stays_empty_and_dead_pixels_beside_it_do_not(roles):
    gaps = deep(COAST | ISLAND | DEAD)
    assert np.array_equal(outside(gaps, roles), deep(COAST | ISLAND, scattered=0))
    first = " ".join(np.roll(roles.split(), 1))
    assert np.array_equal(outside(np.moveaxis(gaps, 2, 0), first)[0], COAST | ISLAND)


@pytest.mark.parametrize(("roles", "look"), [("space space band", "slices"), ("space space time", "survey")])
def test_a_scene_or_a_survey_keeps_its_border_and_has_its_holes_filled(roles, look):
    assert np.array_equal(outside(deep(COLLAR | ISLAND | DEAD), roles, look)[..., 0], COLLAR)


def test_a_torn_picture_a_lost_slab_and_what_a_mask_names_are_filled():
    torn = ISLAND | ((ROWS < 9) & (COLUMNS < 9)) | ((ROWS > 45) & (np.abs(COLUMNS - 30) < 12))
    assert not outside(deep(torn, 3, 0), "space space colour").any()
    slab = deep(np.broadcast_to(np.abs(ROWS - 30) < 6, COAST.shape))
    assert not outside(slab, "space space space").any() and not outside(slab, "- - -").any()
    assert not outside(deep(COAST), "space space time", masked=COAST[..., None]).any()


@given(
    st.sampled_from([("bernoulli", 0.05), ("tubes", 0.2), ("tubes", 0.7), ("tccs", 0.15), ("blocks", 0.7)]),
    st.sampled_from(["space space time", "space space space", "- - -"]),
    st.integers(0, 999),
)
def test_gaps_that_fall_at_random_are_never_taken_for_land(scheme, roles, seed):
    mask = SAMPLINGS[scheme[0]].configured(rate=scheme[1]).mask((64, 72, 64), np.random.default_rng(seed))
    assert not outside(~mask, roles).any()


def test_the_run_says_what_stays_empty_and_the_user_can_decide(run, smooth):
    land = np.arange(20) < 7
    np.save("sea.npy", np.where(land[:, None], -9999, smooth))
    np.save("domain.npy", np.broadcast_to(np.arange(20) >= 3, (24, 20)))
    line = f"{RESTORE} data.path=sea.npy data.fill=-9999"
    done = run(line)
    assert "stays empty" in done.out and np.array_equal(done.array("restored"), np.load("sea.npy"))
    assert (done.array("flags")[:, land] == 4).all() and not done.array("flags")[:, ~land].any()
    assert run(f"{line} data.domain=all").array("restored").min() > 0
    assert run(f"{line} data.domain=domain.npy").array("flags")[0, :8, 0].tolist() == [4, 4, 4, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("hole", [255, None])
def test_a_mask_that_looks_inverted_is_refused_until_the_user_says_which_it_is(run, hole):
    picture = (120 + 100 * np.sin(ROWS / 9) * np.cos(COLUMNS / 7)).astype(np.uint8)
    iio.imwrite("photo.png", picture if hole is None else np.where(ISLAND, np.uint8(hole), picture))
    iio.imwrite("white.png", ISLAND.astype(np.uint8) * 255)
    line = f"{RESTORE} data.path=photo.png data.mask=white.png"
    assert "data.mask_marks=gaps" in run(line).err
    restored = iio.imread(run(f"{line} data.mask_marks=gaps").folder / "restored.png")
    assert np.array_equal(restored[~ISLAND], picture[~ISLAND]) and np.abs(restored - picture.astype(int)).max() < 12


def test_a_mask_is_matched_by_its_affine(run, smooth):
    affine, seen = np.diag([2.0, 3, 4, 1]), np.ones(smooth.shape, np.uint8)
    seen[2:5, 3:9, 4:6] = 0
    nibabel.save(nibabel.Nifti1Image(smooth * seen, affine), "scan.nii")
    nibabel.save(nibabel.Nifti1Image(seen, affine).as_reoriented([[1, -1], [0, 1], [2, -1]]), "turned.nii")
    nibabel.save(nibabel.Nifti1Image(seen, np.eye(4)), "bare.nii")
    nibabel.save(nibabel.Nifti1Image(seen, np.diag([2.0, 3, 5, 1])), "other.nii")
    line = f"{RESTORE} data.path=scan.nii data.crop=[1:,2:] data.mask="
    for name in ("turned.nii", "bare.nii"):
        assert np.array_equal(run(line + name).array("flags"), 1 - seen[1:, 2:])
    assert "another grid" in run(f"{line}other.nii").err


def test_pixels_by_frames_is_no_video(run, smooth):
    np.save("unfolded.npy", smooth.reshape(-1, 12))
    assert "pixels × frames" in run("data=video data.path=unfolded.npy solver=pcp").err


def test_a_bare_array_has_land_only_if_its_values_form_maps():
    rng = np.random.default_rng(0)
    gaps = deep(ISLAND)
    maps = np.sin(ROWS / 9 + COLUMNS / 11)[..., None] + rng.normal(0, 0.3, gaps.shape)
    shuffled = maps[rng.permutation(60)][:, rng.permutation(70)]
    assert np.array_equal(outside(gaps, "- - -", values=maps)[..., 0], ISLAND)
    assert not outside(gaps, "- - -", values=shuffled).any()
