"""Clean scenes that look damaged, and damaged scenes, for the tests and for scripts/benchmark_restoration.py."""

import numpy as np
import skimage.data
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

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


def damaged(name, seed=0):
    scene, roles, damage = DAMAGED[name]
    rng = np.random.default_rng(seed)
    truth = scene(rng)
    return truth, damage(rng, truth.copy()), roles
