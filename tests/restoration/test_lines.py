import numpy as np
import pytest

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.api import recover
from trpca_cli.restoration.grids.lines import along_dips, by_kriging
from trpca_cli.restoration.validation import regular_decimation

SURVEY = ["space", "space", "time"]


def dipping(dip, lines=21):
    line, trace, time = np.ogrid[:lines, :6, :96]
    phase = 0.4 * (time - 30 - dip * line - 0.3 * trace)
    return (1 - 2 * phase**2) * np.exp(-(phase**2))


def gain_over_straight_lines(truth, roles=SURVEY):
    observed = truth.copy()
    observed[1::2] = np.nan
    filled = recover(observed, "auto", roles=roles, outliers=False, threads=1).low_rank
    return 20 * np.log10(np.linalg.norm(interpolated(observed, 0) - truth) / np.linalg.norm(filled - truth))


def test_aliased_events_are_followed_along_their_dip():
    assert gain_over_straight_lines(dipping(2)) > 10


def test_rough_lines_come_out_as_well_as_the_mean_of_their_neighbours():
    assert gain_over_straight_lines(np.random.default_rng(0).standard_normal((31, 8, 30)).cumsum(axis=0)) > -0.1


def test_auto_is_no_worse_than_straight_lines_on_scattered_gaps():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((12, 12, 1)) + rng.standard_normal((12, 12, 1)) * np.arange(30)
    observed = np.where(rng.random(truth.shape) < 0.9, truth, np.nan)
    observed[..., [0, -1]] = truth[..., [0, -1]]
    filled = recover(observed, "auto", roles=SURVEY, outliers=False, threads=1).low_rank
    assert np.linalg.norm(filled - truth) < 3e-3 * np.linalg.norm(truth)


@pytest.mark.parametrize("dip", [-1.5, 0, 1])
def test_uneven_gaps_in_a_plane_wave_are_filled_exactly(dip):
    truth, seen = dipping(dip, 9), np.array([1, 0, 1, 1, 0, 0, 0, 1, 1], bool)
    np.testing.assert_allclose(along_dips(truth * seen[:, None, None], seen), truth, atol=0.01)


def test_kriging_draws_straight_lines_through_noise_and_curves_through_a_wave():
    seen = np.arange(41) % 2 == 0
    noise, wave = np.random.default_rng(0).standard_normal((41, 50)), np.sin(np.arange(41) / 4)[:, None]
    np.testing.assert_allclose(by_kriging(noise, seen)[1::2], (noise[:-2:2] + noise[2::2]) / 2, atol=1e-9)
    assert np.std(by_kriging(wave * seen[:, None], seen) - wave) < 0.3 * np.std(
        (wave[:-2:2] + wave[2::2]) / 2 - wave[1::2]
    )


def test_a_comb_is_imitated_among_the_observed_lines():
    mask = np.zeros((5, 24, 4), bool)
    mask[:, 1::3] = True
    kept, gaps = regular_decimation(mask)
    assert kept[1].tolist() == [1, 4, 7, 10, 13, 16, 19]
    assert gaps.ravel().tolist() == [False, True, True, False, True, True, False]
    assert regular_decimation(np.random.default_rng(0).random(mask.shape) < 0.5) is None
