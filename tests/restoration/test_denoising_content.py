"""Content that has no noise, or looks like it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from trpca_cli import recover

PICTURE = ["space", "space"]


def scene(seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((64, 64)), 4)
    return (field - field.min()) / np.ptp(field)


def noisy(truth, sigma=0.05):
    return truth + sigma * np.random.default_rng(1).standard_normal(truth.shape)


def page(ruled):
    sheet = Image.new("L", (128, 96), 255)
    for row in range(7):
        ImageDraw.Draw(sheet).text((2, 2 + 13 * row), f"The quick brown fox 12{row}", fill=0)
    tones = np.asarray(sheet) / 255
    if ruled:
        tones[13::13] = tones[:, ::40] = 0
    return tones


def restore(array, roles=PICTURE, denoise=True):
    return recover(array, "auto", roles=roles, denoise=denoise, threads=1)


def rmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


@pytest.mark.parametrize(("pedestal", "gaps"), [(0, 0), (10, 0), (1, 0.1)])
def test_a_masked_background_stays_exact_and_is_no_noise(pedestal, gaps):
    inside = np.hypot(*np.mgrid[-32:32, -32:32]) < 24
    truth = (scene() + pedestal) * inside
    missing = inside & (np.random.default_rng(2).random(truth.shape) < gaps)
    result = restore(np.where(missing, np.nan, noisy(truth) * inside))
    assert not result.low_rank[~inside].any()
    assert result.parameters["noise_level"] == pytest.approx(0.05, rel=0.15)
    core = ndimage.binary_erosion(inside, iterations=2)
    assert rmse(result.low_rank[core], truth[core]) < 0.03


@pytest.mark.parametrize("channels", [(0, 0, 0), (0, 1, 2), (0, 2, 1), (0, 0, 0, 2)])
def test_repeated_and_constant_colours_do_not_hide_the_noise(channels):
    truth = np.dstack([scene(), scene(3), np.ones((64, 64))])
    observed = np.dstack([noisy(truth[..., :2]), truth[..., 2]])
    result = restore(observed[..., channels], [*PICTURE, "colour"])
    assert result.parameters["noise_level"] == pytest.approx(0.05, rel=0.1)
    for estimate, channel in zip(np.moveaxis(result.low_rank, -1, 0), channels, strict=True):
        assert rmse(estimate, truth[..., channel]) < (1e-6 if channel == 2 else 0.02)


@pytest.mark.parametrize("light", [False, True])
@pytest.mark.parametrize("ruled", [False, True])
def test_print_is_neither_noise_nor_stripes(ruled, light):
    truth = 1 - page(ruled) if light else page(ruled)
    assert np.abs(restore(truth).low_rank - truth).max() < 1e-6
    result = restore(noisy(truth, 0.02))
    assert result.parameters["noise_level"] == pytest.approx(0.02, rel=0.15)
    assert rmse(result.low_rank, truth) < 0.017


def test_a_scanned_table_is_not_a_population_of_outliers():
    observed = noisy(page(ruled=True), 0.01)
    assert np.array_equal(restore(observed, denoise="auto").low_rank, observed)
