import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from trpca_cli.restoration.detection.screen import screen

from trpca_cli import recover
from trpca_cli.roles import Role

PICTURE, COLOUR = ["space", "space"], ["space", "space", "colour"]
FILM, CUBE, SCAN = [*PICTURE, "time"], [*PICTURE, "band"], [*PICTURE, "space"]
CAMERA, ASTRONAUT = skimage.data.camera().astype(float), skimage.data.astronaut().astype(float)


def photo(rng):
    return ASTRONAUT[40:136, 170:266].copy()


def film(rng, frames=16):
    """A slow pan."""
    pan = np.stack([CAMERA[100:164, 180 + step // 2 : 244 + step // 2] for step in range(frames)], axis=2)
    return np.round(pan + rng.normal(0, 1.5, pan.shape)).clip(0, 255)


def field(rng, shape, width):
    smooth = gaussian_filter(rng.standard_normal(shape), width)
    return smooth / smooth.std()


def points(rng, count, width, side=96):
    """Sources anywhere between the pixels, mostly faint."""
    rows, columns = np.mgrid[:side, :side]
    places, heights = rng.uniform(0, side, (count, 2)), 40 * rng.pareto(1.2, count).clip(max=100)
    squares = (rows[..., None] - places[:, 0]) ** 2 + (columns[..., None] - places[:, 1]) ** 2
    return np.exp(-squares / (2 * width**2)) @ heights


def stars(rng, width=1.1):
    return rng.poisson(100 + 5 * points(rng, 60, width)).astype(float)


def exposures(rng):
    return rng.poisson(np.repeat(100 + 5 * points(rng, 30, 1.1, 64)[..., None], 8, axis=2)).astype(float)


def raman(rng):
    """Narrow peaks, one of them in a single pixel, and an absorption band."""
    shifts = np.arange(120)
    peaks = np.exp(-0.5 * ((shifts - np.array([[30], [60], [95]])) / [[0.5], [6], [1.2]]) ** 2)
    cube = 100 + (400 + 120 * field(rng, (16, 16, 3), (2, 2, 0))) @ peaks
    cube[5, 9] += 2000 * np.exp(-0.5 * ((shifts - 80) / 1.5) ** 2)
    cube[:, :, 45] *= 0.02
    return cube + rng.normal(0, 6, cube.shape)


def scan(rng):
    """A noisy head on a zero background, with empty slices at both ends."""
    rows, columns, slices = np.ogrid[-1:1:48j, -1:1:48j, -1.3:1.3:24j]
    tissue = 500 + 120 * field(rng, (48, 48, 24), 2) + rng.normal(0, 8, (48, 48, 24))
    return np.where(rows**2 + columns**2 + slices**2 < 0.75, tissue, 0)


def survey(rng, shape=(24, 24, 64)):
    offsets = np.indices(shape[:-1]).sum(axis=0)[..., None] / 6
    reflectors = np.gradient(field(rng, 200, 1.5))
    return np.interp(np.arange(shape[-1]) + offsets, np.arange(200), reflectors) + rng.normal(0, 0.03, shape)


def page(rng, noise=0):
    sheet = Image.new("L", (160, 120), 245)
    pen = ImageDraw.Draw(sheet)
    for row in range(4, 110, 14):
        pen.text((3, row), "i.e., fill it in: 1.5; jiffy, Hill's mill.", fill=20)
    pen.line([(0, 59), (160, 59)], fill=20)
    return np.asarray(sheet, float) + rng.normal(0, noise, (120, 160))


def drawing(rng, noise=0):
    sheet = np.full((96, 96), 240.0)
    sheet[::16], sheet[:, 5::16] = 10, 10
    sheet[np.arange(96), np.arange(96)] = sheet[40, 40::4] = sheet[70:72, 10:12] = 10
    return sheet + rng.normal(0, noise, sheet.shape)


def with_(array, index, value):
    array[index] = value
    return array


def flying(rng, side, speed):
    video = film(rng) / 2
    for frame in range(16):
        video[4 + frame : 4 + frame + side, speed * frame : speed * frame + side, frame] = 255
    return video


def blinking(rng):
    return rng.poisson(np.stack([100 + 8 * points(rng, 8, 1.0, 48) for _ in range(12)], axis=2)).astype(float)


def clouds(rng):
    land = 0.2 + 0.03 * field(rng, (64, 64, 1), 2) + rng.normal(0, 0.004, (64, 64, 10))
    return land + gaussian_filter(5.0 * (rng.random(land.shape) < 0.001), (1.2, 1.2, 0))


def captioned(rng):
    video = film(rng)
    video[:14][page(rng)[3:17, :64] < 130] = 255
    return video


def speckled(rng):
    return np.exp(0.5 * field(rng, (128, 128), 4)) * rng.exponential(size=(128, 128))


CLEAN = {
    "photograph": (photo, COLOUR),
    "stars": (stars, PICTURE),
    "undersampled stars": (lambda rng: stars(rng, 0.55), PICTURE),
    "one-pixel stars": (lambda rng: rng.normal(0, 1, (96, 96)) + (rng.random((96, 96)) < 0.002) * 90, PICTURE),
    "saturated stars": (lambda rng: exposures(rng).clip(max=600), FILM),
    "text": (page, PICTURE),
    "scanned text": (lambda rng: page(rng, 3), PICTURE),
    "line art": (drawing, PICTURE),
    "scanned line art": (lambda rng: drawing(rng, 3), PICTURE),
    "border": (lambda rng: np.pad(photo(rng), ((1, 1), (2, 2), (0, 0))), COLOUR),
    "letterbox": (lambda rng: np.pad(film(rng), ((8, 8), (0, 0), (0, 0))), FILM),
    "two panels": (lambda rng: np.hstack([CAMERA[:96, :48], np.zeros((96, 2)), CAMERA[400:496, :48]]), PICTURE),
    "scan": (scan, SCAN),
    "scene cut": (lambda rng: np.dstack([film(rng, 8), 255 - film(rng, 8)[::-1]]), FILM),
    "fade through black": (lambda rng: film(rng) * np.abs(np.arange(16) - 7).clip(max=4) / 4, FILM),
    "flash": (lambda rng: (film(rng) * with_(np.ones(16), 6, 2.5) + with_(np.zeros(16), 11, 150)).clip(max=255), FILM),
    "flying dot": (lambda rng: flying(rng, 1, 4), FILM),
    "flying square": (lambda rng: flying(rng, 3, 3), FILM),
    "caption": (captioned, FILM),
    "blinking molecules": (blinking, FILM),
    "photon counts": (lambda rng: rng.poisson(0.1, (64, 64, 30)).astype(float), FILM),
    "small clouds": (clouds, FILM),
    "radar speckle": (speckled, PICTURE),
    "narrow peaks": (raman, CUBE),
    "survey": (survey, FILM),
    "grey rule": (lambda rng: with_(photo(rng), 50, 90), COLOUR),
    "pole": (lambda rng: with_(photo(rng) / 2 + 120, np.s_[:, 30], rng.normal(40, 2, (96, 3))), COLOUR),
    "wire in a film": (lambda rng: with_(film(rng) / 2 + 120, 20, rng.normal(40, 2, (64, 16))), FILM),
    "thin shadow": (lambda rng: added(sinogram(rng), np.s_[:, 22], -0.3), PICTURE),
    "rule through text": (lambda rng: with_(page(rng), np.s_[:, 77], 20), PICTURE),
}


def scattered(rng, shape, count):
    return np.unravel_index(rng.choice(np.prod(shape), count, replace=False), shape)


def added(array, index, amount):
    return with_(array, index, array[index] + amount)


def tracks(rng, sky):
    for row, column in ((10, 12), (40, 50), (52, 8)):
        index = (row + np.arange(6) // 2, column + np.arange(6), row % 8)[: sky.ndim]
        sky[index] += rng.uniform(1500, 3000, 6)
    return sky


def thermal(rng):
    return 300 + 4 * field(rng, (48, 48, 20), (5, 5, 6)) + rng.normal(0, 0.05, (48, 48, 20))


def sinogram(rng):
    return 2 + 0.3 * field(rng, (90, 64), 4) + rng.normal(0, 0.005, (90, 64))


def series(rng):
    return scan(rng)[8:40, 8:40, 7:17, None] + rng.normal(0, 4, (32, 32, 10, 8))


#: The scene, its roles, and what damages a copy of it.
DAMAGED = {
    "hot pixels": (film, FILM, lambda rng, x: added(x, scattered(rng, (64, 64), 30), rng.uniform(300, 700, (30, 1)))),
    "cosmic rays": (raman, CUBE, lambda rng, x: added(x, scattered(rng, x.shape, 20), rng.uniform(2e3, 3e4, 20))),
    "wide cosmic ray": (raman, CUBE, lambda rng, x: added(x, np.s_[9, 3, 70:73], np.array([3e3, 9e3, 2e3]))),
    "black frame": (film, FILM, lambda rng, x: with_(x, np.s_[:, :, 7], 0)),
    "three black frames": (film, FILM, lambda rng, x: with_(x, np.s_[:, :, 7:10], 0)),
    "frame of noise": (film, FILM, lambda rng, x: with_(x, np.s_[:, :, 7], rng.uniform(0, 255, (64, 64)))),
    "first frame of noise": (film, FILM, lambda rng, x: with_(x, np.s_[:, :, 0], rng.uniform(0, 255, (64, 64)))),
    "dead row": (photo, COLOUR, lambda rng, x: with_(x, 50, 0)),
    "crossing lines": (photo, COLOUR, lambda rng, x: with_(with_(x, 50, 0), np.s_[:, 30], 255)),
    "white columns": (photo, COLOUR, lambda rng, x: with_(x, np.s_[:, 30:32], 255)),
    "dead column in a film": (film, FILM, lambda rng, x: with_(x, np.s_[:, 20], 0)),
    "hot pixel in a photograph": (
        lambda rng: CAMERA[140:300, :160].copy(),
        PICTURE,
        lambda rng, x: with_(x, np.s_[120, 60], 255),
    ),
    "block of sentinels": (photo, COLOUR, lambda rng, x: with_(x, np.s_[30:36, 40:47], -9999)),
    "hot clumps": (photo, COLOUR, lambda rng, x: with_(with_(x, np.s_[20:23, 30:33], 700), np.s_[70:72, 9:11], 600)),
    "tracks among stars": (stars, PICTURE, tracks),
    "tracks in exposures": (exposures, FILM, tracks),
    "hot column among stars": (stars, PICTURE, lambda rng, x: added(x, np.s_[:, 33], 400)),
    "stuck thermal pixels": (thermal, FILM, lambda rng, x: with_(x, scattered(rng, (48, 48), 6), 300)),
    "flickering thermal pixel": (thermal, FILM, lambda rng, x: added(x, np.s_[20, 31], rng.normal(0, 6, 20))),
    "detector stripe in a sinogram": (sinogram, PICTURE, lambda rng, x: added(x, np.s_[:, 22], 0.3)),
    "lost slice of a scan": (scan, SCAN, lambda rng, x: with_(x, np.s_[:, :, 11], 0)),
    "slice dropout in a series": (series, [*SCAN, "time"], lambda rng, x: with_(x, np.s_[:, :, 4, 5], 0)),
    "dead traces": (survey, FILM, lambda rng, x: with_(x, scattered(rng, (24, 24), 8), 0)),
    "dead traces in a section": (
        lambda rng: survey(rng, (48, 96)),
        ["space", "time"],
        lambda rng, x: with_(x, [9, 30, 31], 0),
    ),
    "dead detector in one band": (raman, CUBE, lambda rng, x: with_(x, np.s_[:, 7, 58], 0)),
    "dead lines in radar": (speckled, PICTURE, lambda rng, x: with_(x, np.s_[20::32], 0)),
    "interference line": (photo, COLOUR, lambda rng, x: with_(x, 50, rng.uniform(0, 255, (96, 3)))),
    "streak on a scanned page": (lambda rng: page(rng, 3)[:56], PICTURE, lambda rng, x: with_(x, np.s_[:, 77], 0)),
}


def condemned(values, roles):
    flags = np.zeros(values.shape, bool)
    for finding in screen(values, tuple(map(Role, roles))):
        flags.flat[finding.entries] = finding.certain
    return flags


def damaged(name):
    scene, roles, damage = DAMAGED[name]
    rng = np.random.default_rng(0)
    truth = scene(rng)
    return truth, damage(rng, truth.copy()), roles


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", CLEAN)
def test_content_is_not_taken_for_damage(name, seed):
    scene, roles = CLEAN[name]
    assert not condemned(scene(np.random.default_rng(seed)), roles).any()


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_found_wherever_the_axes_stand(name):
    truth, observed, roles = damaged(name)
    # A lost slice is lost whole, its zero background too.
    telling = (observed != 0) | (truth != 0)
    assert np.array_equal(condemned(observed, roles) & telling, observed != truth)
    rolled = condemned(np.moveaxis(observed, -1, 0), [roles[-1], *roles[:-1]])
    assert np.array_equal(np.moveaxis(rolled, 0, -1) & telling, observed != truth)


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
        assert np.abs(expected - truth)[50].mean() < 10


def test_what_cannot_be_told_from_content_is_kept_and_doubted():
    observed = flying(np.random.default_rng(0), 1, 4)
    result = recover(observed, "auto", roles=FILM, threads=1)
    assert np.array_equal(result.low_rank, observed)
    assert np.array_equal(result.doubts > 100, observed == 255)
    assert result.notes[0].startswith("Kept, but listed as suspect, 16 small spots")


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
    entries = [entry for finding in screen(values, roles) for entry in finding.entries]
    assert len(set(entries)) == len(entries)
    assert not np.isnan(values.flat[entries]).any()
