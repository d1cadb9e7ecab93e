import runpy
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli import recover, restore
from trpca_cli.algebra.transforms import DFT
from trpca_cli.flags import Flag
from trpca_cli.restoration.axes import find_axes
from trpca_cli.restoration.detection.pictures import examine
from trpca_cli.restoration.policy import Policy
from trpca_cli.roles import Role
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

SCENES = runpy.run_path(str(Path(__file__).with_name("scenes.py")))
CLEAN, DAMAGED, COLOUR, FILM = (SCENES[name] for name in ("CLEAN", "DAMAGED", "COLOUR", "FILM"))
damaged, field, flying, photo, with_ = (SCENES[name] for name in ("damaged", "field", "flying", "photo", "with_"))
#: What the default policy replaces.
CLEAR = [name for name in DAMAGED if "frame" in name or "slice" in name or "sentinels" in name or "one band" in name]


def flags_of(values, roles):
    tensor = np.atleast_3d(values)
    roles, flat = (*map(Role, roles), None)[: tensor.ndim], tensor.reshape(*tensor.shape[:2], -1)
    tubes, rng = tensor.shape[2:] * (tensor.ndim > 3), np.random.default_rng(0)
    problem = Problem(flat, ~np.isnan(flat), 1.0, np.dtype("f4"), DFT(1), rng, roles, tubes)
    axes, policy = find_axes(problem), Policy("auto", roles)
    flags = np.zeros([tensor.shape[axis] for axis in axes.order], "u1")
    for one in examine(axes.arrange(problem), policy, Driver()).items:
        assert not flags.flat[one.entries].any()
        flags.flat[one.entries] = Flag.REPLACED if policy.replaces(one.kind) else Flag.SUSPECT
    return flags.transpose(np.argsort(axes.order)).reshape(values.shape)


@pytest.mark.parametrize("gaps", [0, 0.4])
@pytest.mark.parametrize("name", CLEAN)
def test_content_is_never_replaced(name, gaps):
    (scene, roles), rng = CLEAN[name], np.random.default_rng(0)
    values = scene(rng)
    assert not (flags_of(np.where(rng.random(values.shape) < gaps, np.nan, values), roles) == Flag.REPLACED).any()


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_found_wherever_the_axes_stand(name):
    truth, observed, roles = damaged(name)
    rolled = np.moveaxis(flags_of(np.moveaxis(observed, -1, 0), [roles[-1], *roles[:-1]]), 0, -1)
    for flags in (flags_of(observed, roles), rolled):
        assert (flags[observed != truth] == (Flag.REPLACED if name in CLEAR else Flag.SUSPECT)).all()
        # A lost slice is lost whole, its zero background too.
        sound = flags[(observed == truth) & (truth != 0)]
        assert Flag.REPLACED not in sound and (np.mean(sound > 0) < 0.005 or "page" in name)


def test_hot_pixels_are_found_in_a_colour_mosaic():
    rng = np.random.default_rng(0)
    mosaic = photo(rng)[..., 1] * np.tile([[0.4, 1], [1, 2.5]], (48, 48))
    hot = rng.random(mosaic.shape) < 0.002
    assert np.mean(flags_of(mosaic + 400 * hot, ["space", "space"])[hot] > 0) > 0.8


def test_a_column_that_is_faulty_for_half_its_length_is_listed():
    sinogram = SCENES["sinogram"](np.random.default_rng(0))
    sinogram[:45, 22] += 0.3
    assert np.array_equal(np.flatnonzero(flags_of(sinogram, ["space", "space"]).any(axis=0)), [22])


def test_impulses_in_a_few_frames_go_and_the_other_frames_stay():
    rng = np.random.default_rng(0)
    truth = np.round(120 + 30 * field(rng, (32, 32, 600), (2, 2, 8)) + rng.normal(0, 1.5, (32, 32, 600)))
    hit = (rng.random(truth.shape) < 0.05) & (np.abs(np.arange(600) - 424.5) < 25)
    observed = np.where(hit, rng.uniform(0, 255, truth.shape), truth)
    errors = recover(observed, "auto", roles=FILM, threads=1).low_rank - truth
    assert np.linalg.norm(errors) < 0.1 * np.linalg.norm(observed - truth)
    assert not errors[..., :400].any() and not errors[..., 450:].any()


@pytest.mark.parametrize(
    ("name", "gaps"),
    [("hot pixels", 0), ("cosmic rays", 0), ("black frame", 0.2), ("frame of noise", 0), ("dead row", 0.2)],
)
def test_auto_repairs_the_damage_and_nothing_else(name, gaps):
    truth, observed, roles = damaged(name)
    observed[np.random.default_rng(1).random(truth.shape) < gaps] = np.nan
    asked = "auto" if "frame" in name else True
    result = recover(observed, "auto", roles=roles, outliers=asked, threads=1, precision="double")
    sound, hit = observed == truth, np.abs(observed - truth) > 0
    assert asked is True or np.array_equal(result.low_rank[sound & (truth != 0)], truth[sound & (truth != 0)])
    assert np.linalg.norm((result.low_rank - truth)[hit]) < 0.1 * np.linalg.norm((observed - truth)[hit])
    np.testing.assert_allclose((result.low_rank + result.sparse)[hit], observed[hit], atol=1e-6)
    assert result.notes[0].startswith("Replaced ")


@pytest.mark.parametrize(
    ("outliers", "declared", "replaced", "doubted"),
    [("auto", False, 0, 0), (True, False, 1, 0), ("flag", False, 0, 1), ("auto", True, 0, 1), (False, True, 0, 0)],
)
def test_the_user_decides_what_may_change(outliers, declared, replaced, doubted):
    truth, observed, roles = damaged("dead row")
    result = recover(observed, "auto", roles=roles if declared else None, outliers=outliers, threads=1)
    assert np.array_equal(result.low_rank, observed) != replaced
    assert (result.doubts is not None) == doubted
    if replaced or doubted:
        expected = observed - (result.doubts if doubted else result.sparse)
        assert np.abs(expected - truth)[50].mean() < 11


def test_what_cannot_be_told_from_content_is_kept_and_doubted():
    observed = flying(np.random.default_rng(0), 1, 4)
    result = recover(observed, "auto", roles=FILM, threads=1)
    assert np.array_equal(result.low_rank, observed)
    assert np.array_equal(result.doubts > 100, observed == 255)
    assert result.notes[0].startswith("Kept, but listed as suspect, 16 specks")


def test_a_collar_of_sentinels_is_not_painted_over():
    observed = with_(photo(None), np.s_[:, :20], -9999)
    result = recover(with_(observed, (50, 50, 1), -9999), "auto", roles=COLOUR, threads=1)
    assert np.argwhere(result.low_rank != observed).tolist() == [[50, 50, 1]]
    assert "data.fill" in result.notes[0]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([1, 2, 3, 6, 9, 17]), st.sampled_from([*Role, Role.SPACE])), min_size=2, max_size=4
    ),
    st.sampled_from([0, 0.3, 0.9]),
    st.sampled_from([1e-3, 1, 100]),
    st.sampled_from([0, 50, -9999, 1e300]),
)
@pytest.mark.filterwarnings("error")
def test_findings_are_distinct_observations(axes, gaps, spread, odd):
    shape, roles = zip(*axes, strict=True)
    rng = np.random.default_rng(0)
    values = np.round(spread * field(rng, shape, 1)) if np.prod(shape) > 1 else np.zeros(shape)
    values[rng.random(shape) < gaps] = np.nan
    values[shape[0] // 2] = values.flat[-1] = odd
    assert not flags_of(values, roles)[np.isnan(values)].any()


def lattice(rng):
    rows, columns = np.mgrid[:96, :96]
    halo = 3000 * np.exp(-np.hypot(rows - 48, columns - 48) / 12)
    return rng.poisson(10 + halo + ((rows % 8 == 4) & (columns % 8 == 4)) * rng.uniform(500, 5000, (96, 96)))


def with_a_band_at(level):
    return lambda rng: (
        0.2
        + 0.02 * field(rng, (40, 40, 30), (3, 3, 0))
        + (np.arange(30) == 5) * level * (1 + 0.01 * field(rng, (40, 40, 1), 3))
    )


@pytest.mark.parametrize(
    ("scene", "roles"),
    [
        (lattice, "space,space"),
        (
            lambda rng: rng.poisson(
                100 + np.arange(96) + (rng.random((96, 96)) < 0.015) * rng.uniform(500, 5000, (96, 96))
            ),
            "space,space",
        ),
        (lambda rng: rng.lognormal(2, 2, (40, 40)), "space,space"),
        (with_a_band_at(300), "space,space,band"),
        (with_a_band_at(1e7), "space,space,band"),
        (lambda rng: SCENES["film"](rng) * np.resize([1, 0.02], 16), "space,space,time"),
    ],
    ids=["Bragg peaks", "crowded stars", "heavy tails", "a band in kelvin", "a band of counts", "a strobe"],
)
def test_a_restore_takes_no_crowd_of_real_features_for_impulses(scene, roles):
    values = scene(np.random.default_rng(0))
    np.testing.assert_array_equal(restore(values, roles.split(","), threads=1).data, values)


@pytest.mark.parametrize("seed", [0, 5])
def test_the_stars_of_a_crowded_field_with_gaps_are_not_taken_for_impulse_noise(shared, seed):
    rng, sky = np.random.default_rng(seed), iio.imread(shared / "data/more/twomass_k.tif")
    top, left, _ = (rng.integers(room + 1) for room in (*np.subtract(sky.shape, 160), 0))
    crop = sky[top : top + 160, left : left + 160]
    result = restore(np.where(rng.random(crop.shape) < 0.3, np.nan, crop), ["space", "space"])
    assert Flag.REPLACED not in result.flags
