import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from trpca_cli import recover
from trpca_cli.errors import InputError

VOLUME, CUBE = ["space"] * 3, ["space", "space", "band"]


def scene(shape, seed=0):
    """Blobs with soft edges and a dark background, from 0 to 1."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 4)
    field = np.tanh(field / field.std())
    return ((field - field.min()) / np.ptp(field)).astype("f4")


def cube(side=40, bands=30):
    spectra = 0.2 + 0.1 * np.sin(np.outer([0.1, 0.23, 0.4], range(bands)))
    return (np.stack([scene((side, side), seed) for seed in range(3)], -1) @ spectra).astype("f4")


def normal(shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape)


def denoise(array, roles=None, **keys):
    return recover(np.asarray(array, "f4"), "auto", roles=roles, **{"denoise": True, "threads": 1} | keys)


def rmse(estimate, truth):
    return float(np.sqrt(np.mean((estimate - truth) ** 2.0)))


@pytest.mark.parametrize("sigma", [0.01, 0.05, 0.2])
def test_measures_and_removes_gaussian_noise(sigma):
    truth = scene((32, 32, 16))
    result = denoise(truth + sigma * normal(truth.shape), VOLUME)
    assert result.denoised
    assert not result.sparse.any()
    assert result.parameters["noise_kind"] == "gaussian"
    assert result.parameters["noise_level"] == pytest.approx(sigma, rel=0.1)
    assert rmse(result.low_rank, truth) < 0.5 * sigma


def test_removes_the_bias_of_rician_noise():
    truth = scene((40, 40, 16)) ** 3
    noisy = np.hypot(truth + 0.1 * normal(truth.shape), 0.1 * normal(truth.shape, 2))
    result = denoise(noisy, VOLUME)
    assert result.parameters["noise_kind"] == "rician"
    assert result.parameters["noise_level"] == pytest.approx(0.1, rel=0.1)
    dark = truth < 0.05
    assert np.mean(result.low_rank[dark] - truth[dark]) < 0.03 < 0.1 < np.mean(noisy[dark] - truth[dark])


@pytest.mark.parametrize(("photon", "dark", "read_out"), [(1, 0, 0), (3.7, 100, 1)])
def test_recognises_photon_counts(photon, dark, read_out):
    truth = 40 * scene((128, 128))
    noisy = dark + photon * (np.random.default_rng(0).poisson(truth) + read_out * normal(truth.shape))
    result = denoise(noisy, VOLUME[:2])
    assert result.parameters["noise_kind"] == "poisson"
    assert result.parameters["noise_level"] == pytest.approx(photon, rel=0.15)
    counts = (result.low_rank - dark) / photon
    assert abs(np.mean(counts - truth)) < 0.1
    assert rmse(counts, truth) < 0.4 * np.sqrt(truth.mean())


@pytest.mark.parametrize("roles", [CUBE, None])
def test_cleans_a_cube_of_mixed_damage(roles):
    truth, rng = cube(), np.random.default_rng(3)
    sigmas = rng.uniform(0.01, 0.06, 30)
    noisy = truth + sigmas * normal(truth.shape)
    salt = rng.random(truth.shape) < 0.05
    noisy[salt] = 1.5
    noisy[:, rng.integers(40, size=30), rng.integers(30, size=30)] += 0.15
    noisy[:, 17:19, 4] = 0
    noisy[rng.random(truth.shape) < 0.05] = np.nan
    result = denoise(noisy, roles)
    assert rmse(result.low_rank, truth) < 0.007
    assert result.parameters["noise_level"] == pytest.approx(sigmas, rel=0.12)
    assert result.sparse[salt & (noisy == noisy)].all()
    assert np.mean(result.sparse[~salt] != 0) < 0.01
    assert not result.sparse[np.isnan(noisy)].any()


@pytest.mark.parametrize("turned", [False, True])
def test_removes_stripes_and_dead_lines_from_a_picture(turned):
    truth = scene((96, 96))
    noisy = truth + 0.02 * normal(truth.shape)
    noisy[:, 10::13] += [0.2, -0.1, 0.15, -0.2, 0.1, 0.1, -0.15]
    noisy[:, 55] = 0
    result = denoise(noisy.T if turned else noisy, VOLUME[:2])
    errors = (result.low_rank.T if turned else result.low_rank) - truth
    assert np.abs(errors.mean(axis=0)).max() < 0.03
    assert rmse(errors, 0) < 0.013


@pytest.mark.parametrize("sigma", [0.02, 0.1])
def test_takes_gaps_and_outliers_with_the_noise(sigma):
    truth, draws = scene((32, 32, 16)), np.random.default_rng(2).random((3, 32, 32, 16))
    noisy = np.where(draws[0] < 0.05, 3 * draws[1] - 1, truth + sigma * normal(truth.shape))
    result = denoise(np.where(draws[2] < 0.3, np.nan, noisy), VOLUME)
    assert result.parameters["noise_level"] == pytest.approx(sigma, rel=0.15)
    assert rmse(result.low_rank, truth) < 0.6 * sigma


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.permutations(range(4)), st.sampled_from([2.0**-40, 1, 2.0**40]))
def test_roles_may_stand_anywhere_and_units_do_not_matter(order, unit):
    truth = scene((20, 20, 10))[:, :, None] * np.array([1, 0.8, 0.5])[:, None]
    roles = [["space", "space", "colour", "time"][axis] for axis in order]
    result = denoise(unit * (truth + 0.05 * normal(truth.shape)).transpose(order), roles)
    assert rmse(result.low_rank / unit, truth.transpose(order)) < 0.015


def test_denoises_low_tubal_rank_without_order():
    left, right = (np.fft.fft(normal(shape, seed)) for seed, shape in enumerate([(50, 2, 12), (2, 50, 12)]))
    truth = np.fft.ifft(np.einsum("irk,rjk->ijk", left, right)).real
    result = denoise(truth + normal(truth.shape, 5))
    assert result.parameters["noise_level"] == pytest.approx(1, rel=0.05)
    # A fit with 2·(50 + 50 − 2) free values in each slice of 2,500 cannot do much better.
    assert rmse(result.low_rank, truth) < 1.1 * np.sqrt(196 / 2500)


def test_gives_each_variable_its_own_level_and_spares_one_that_nothing_predicts():
    units = 10.0 ** np.arange(-3, 5, 0.5)
    truth = normal((1500, 2)) @ (np.sign(normal((2, 16), 2)) + 0.3 * normal((2, 16), 4))
    noisy = truth + 0.3 * normal(truth.shape, 3)
    noisy[:, 5] = normal(1500, 6)
    result = denoise(noisy * units, ["item", "variable"])
    others = np.arange(16) != 5
    assert np.divide(result.parameters["noise_level"], units)[others] == pytest.approx(0.3, rel=0.12)
    assert rmse((result.low_rank / units)[:, others], truth[:, others]) < 0.14
    assert np.allclose(result.low_rank[:, 5] / units[5], noisy[:, 5], atol=1e-5)


def test_keeps_a_rare_spectrum():
    truth = cube(96)
    truth[50, 50] += 0.1 * np.sign(normal(30))
    assert rmse(denoise(truth + 0.03 * normal(truth.shape), CUBE).low_rank[50, 50], truth[50, 50]) < 0.05


CLEAN = [(scene((32, 32, 16)), VOLUME), (cube(), CUBE), (scene((64, 64)), None), (np.round(4 * scene((64, 64))), None)]


@pytest.mark.parametrize(("truth", "roles"), CLEAN)
def test_clean_data_lose_almost_nothing_and_get_no_note(truth, roles):
    assert rmse(denoise(truth, roles).low_rank, truth) < 1e-3
    assert not any("denoise" in note for note in denoise(truth, roles, denoise="auto").notes)


def test_when_off_a_note_gives_the_level_and_names_the_key():
    noisy = (200 * scene((40, 40, 16)) + 10 * normal((40, 40, 16))).astype("f4")
    result = denoise(noisy, VOLUME, denoise="auto")
    assert not result.denoised
    assert np.array_equal(result.low_rank, noisy)
    (note,) = (note for note in result.notes if "solver.denoise=true" in note)
    assert float(note.partition("deviation of ")[2].partition(",")[0]) == pytest.approx(10, rel=0.1)


def test_a_stated_level_is_used():
    noisy = 100 * scene((48, 48)) + 5 * normal((48, 48))
    weak = denoise(noisy, denoise="auto", noise_level=0.5)
    assert weak.parameters["noise_level"] == 0.5
    assert rmse(weak.low_rank, noisy) < 0.5 < 4 < rmse(denoise(noisy, noise_level=5).low_rank, noisy)
    with pytest.raises(InputError, match="noise_level has 2 values: give one, or one for each of the 30 bands"):
        denoise(cube(), CUBE, noise_level=[1, 2])


def test_threads_do_not_change_the_result():
    noisy = scene((48, 40, 24)) + 0.05 * normal((48, 40, 24))
    assert np.array_equal(*(denoise(noisy, VOLUME, threads=threads).low_rank for threads in (1, 3)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.data(), st.lists(st.sampled_from([1, 2, 5, 13, 26]), min_size=2, max_size=5), st.sampled_from([0, 0.4]))
def test_any_small_array_comes_back_finite(data, shape, missing):
    while np.prod(shape) > 4000:
        shape[np.argmax(shape)] //= 2
    names = st.sampled_from(["space", "time", "band", "item", "variable"])
    roles = data.draw(st.none() | st.lists(names, min_size=len(shape), max_size=len(shape)))
    array = normal(shape).cumsum(axis=0).round(data.draw(st.sampled_from([0, 6])))
    array.ravel()[1:][np.random.default_rng(0).random(array.size - 1) < missing] = np.nan
    result = denoise(array, roles)
    assert np.isfinite(result.low_rank).all()
    assert np.abs(result.low_rank).max() <= 2 * np.nanmax(np.abs(array))


def test_keeps_a_pole_and_what_one_band_alone_shows():
    picture, bands = scene((64, 64)), cube(48, 80)
    picture[:, 20] -= 0.3
    bands[10:30, 10:20, 7] += 0.1
    for truth, roles in ((picture, VOLUME[:2]), (bands, CUBE)):
        result = denoise(truth + 0.01 * normal(truth.shape), roles, outliers="auto" if roles is CUBE else False)
        assert np.abs(result.low_rank - truth).max() < 0.05
        assert np.max(result.parameters["noise_level"]) < 0.015


def test_a_dimmed_background_is_not_taken_for_photon_noise():
    truth = scene((40, 40, 16)) ** 2
    result = denoise(np.abs(truth + 0.02 * np.tanh(truth / 0.07) * normal(truth.shape)), VOLUME)
    assert result.parameters["noise_kind"] == "gaussian"
    assert result.parameters["noise_level"] == pytest.approx(0.02, rel=0.15)


def test_removes_the_bias_of_clipping():
    truth = scene((96, 96))
    result = denoise((truth + 0.15 * normal(truth.shape)).clip(0, 1), VOLUME[:2])
    assert result.parameters["noise_level"] == pytest.approx(0.15, rel=0.1)
    assert abs(np.mean((result.low_rank - truth)[truth < 0.1])) < 0.02


def test_groups_fill_repeated_patterns_better_than_fixed_classes():
    truth = np.tile(scene((96, 96))[::6, ::6], (5, 5))
    holed = np.where(np.random.default_rng(0).random(truth.shape) < 0.4, truth, np.nan)
    groups, patches = (recover(holed, name, threads=1).low_rank for name in ("groups", "patches"))
    assert np.array_equal(groups[holed == holed], truth[holed == holed])
    assert rmse(groups, truth) < 0.8 * rmse(patches, truth)
    assert rmse(recover(truth + 0.05 * normal(truth.shape), "groups", threads=1).low_rank, truth) < 0.03
