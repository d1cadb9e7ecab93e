import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

from trpca_cli.scoring.recovery import Errors, psnr, rse, ssim

RNG = np.random.default_rng(0)
REFERENCE = RNG.normal(size=(14, 13, 3)) - 1
ESTIMATE = REFERENCE + RNG.normal(0, 0.3, REFERENCE.shape)


def wangs_index(estimate, reference):
    """From the paper's formula, one window at a time."""
    weights = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    weights = np.outer(weights, weights) / weights.sum() ** 2
    c1, c2 = (np.array([0.01, 0.03]) * (np.nanmax(reference) - np.nanmin(reference))) ** 2
    indices = np.empty((4, 3, 3))
    for i, j, k in np.ndindex(indices.shape):
        x, t = (tensor[i : i + 11, j : j + 11, k] for tensor in (estimate, reference))
        mx, mt = np.sum(weights * x), np.sum(weights * t)
        variances, covariance = np.sum(weights * ((x - mx) ** 2 + (t - mt) ** 2)), np.sum(weights * (x - mx) * (t - mt))
        indices[i, j, k] = (2 * mx * mt + c1) * (2 * covariance + c2) / ((mx**2 + mt**2 + c1) * (variances + c2))
    return np.nanmean(indices, axis=(0, 1)).mean()


@pytest.mark.parametrize("has_gap", [False, True])
def test_scores_follow_their_definitions(has_gap):
    reference = REFERENCE.copy()
    if has_gap:
        reference[0, 0, 1] = np.nan
    error = (ESTIMATE - reference) ** 2
    assert psnr(ESTIMATE, reference) == pytest.approx(10 * np.log10(np.nanmax(reference**2) / np.nanmean(error)))
    assert rse(ESTIMATE, reference) == pytest.approx(np.sqrt(np.nansum(error) / np.nansum(reference**2)))
    assert ssim(ESTIMATE, reference) == pytest.approx(wangs_index(ESTIMATE, reference))
    by_slice = np.sqrt(np.nansum(error, axis=(0, 1)) / np.nansum(reference**2, axis=(0, 1)))
    assert Errors.between(ESTIMATE, reference).rse == pytest.approx(by_slice)


@given(st.integers(-200, 200))
def test_scores_ignore_units(power):
    for score in (psnr, rse, ssim):
        assert score(ESTIMATE * 10.0**power, REFERENCE * 10.0**power) == pytest.approx(score(ESTIMATE, REFERENCE))


def test_ssim_of_a_large_slice_equals_scikit_images():
    reference = np.random.default_rng(1).random((900, 700))
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": np.ptp(reference)}
    expected = structural_similarity(reference**2, reference, **options)
    assert ssim(reference[..., None] ** 2, reference[..., None]) == pytest.approx(expected, rel=1e-12)


def test_integers_do_not_wrap():
    reference = np.array([-128, 127], np.int8).reshape(1, 2, 1)
    assert psnr(reference[:, ::-1], reference) == pytest.approx(20 * np.log10(128 / 255))


def test_scores_that_do_not_exist_are_nan():
    assert np.isnan(ssim(ESTIMATE[:10], REFERENCE[:10]))
    assert np.isnan([score(ESTIMATE, np.zeros_like(ESTIMATE)) for score in (psnr, rse, ssim)]).all()
