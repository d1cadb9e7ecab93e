import numpy as np
import pytest
import scipy.fft
import scipy.ndimage
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st

from trpca_cli import recover
from trpca_cli.damage.noise import Additive, Impulse
from trpca_cli.damage.sampling import TCCS
from trpca_cli.solvers.driver import Status

PHOTO = skimage.data.astronaut()[40:136, 170:266].astype(np.float32)


def run(observed, solver="auto", **keys):
    return recover(observed, solver, threads=1, **keys)


def rse(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def random(shape):
    return np.random.default_rng(0).random(shape)


def seen(tensor, rate):
    return np.where(random(tensor.shape) < rate, tensor, np.nan)


def crossed(tensor):
    return np.where(TCCS(rate=0.35, delta=0.3).mask(tensor.shape, np.random.default_rng(0)), tensor, np.nan)


def corrupted(tensor, noise=Impulse, fraction=0.1):
    damaged = tensor.copy()
    noise(fraction=fraction).corrupt(damaged, np.random.default_rng(1))
    return damaged


def field(shape=(36, 40, 16), width=2):
    return scipy.ndimage.gaussian_filter(np.random.default_rng(2).standard_normal(shape), width)


def planted(shape, transform="dft", rank=2):
    rng = np.random.default_rng(3)
    left, right = rng.standard_normal((shape[2], shape[0], rank)), rng.standard_normal((shape[2], rank, shape[1]))
    if transform == "dct":
        return scipy.fft.idct(left @ right, axis=0, norm="ortho").transpose(1, 2, 0)
    return scipy.fft.ifft(scipy.fft.fft(left, axis=0) @ scipy.fft.fft(right, axis=0), axis=0).real.transpose(1, 2, 0)


def walkers():
    video = np.repeat(PHOTO[:56, :56, :1], 16, axis=2)
    for frame in range(16):
        for row in (8, 25, 40):
            video[row : row + 3, 3 * frame : 3 * frame + 3, frame] = 255
    return video


def stars():
    sky = np.where(random((96, 96)) < 0.01, 1 + 4 * random((96, 96)).T, 0)
    return scipy.ndimage.gaussian_filter(sky, 0.7) + np.random.default_rng(4).normal(0, 0.005, sky.shape)


CLEAN = {
    "photograph": lambda: PHOTO,
    "walkers": walkers,
    "stars": stars,
    "text": lambda: skimage.data.page()[:90, :120],
    "low rank": lambda: planted((30, 30, 6)),
    "sparse table": lambda: (
        np.random.default_rng(5).gamma(2, 1, (120, 40)) * (random((120, 40)).T.reshape(120, 40) < 0.2)
    ),
    "heavy tails": lambda: np.random.default_rng(5).lognormal(0, 2, (120, 40)),
    "labels": lambda: np.random.default_rng(5).integers(2, size=(30, 30, 6)),
}


@pytest.mark.parametrize("rate", [1, 0.6])
@pytest.mark.parametrize("name", CLEAN)
def test_sound_observations_come_back_exactly(name, rate):
    observed = seen(CLEAN[name]().astype(np.float32), rate)
    result = run(observed)
    mask = ~np.isnan(observed)
    assert result.parameters["outliers"] is False
    assert np.array_equal(result.low_rank[mask], observed[mask])
    assert not result.sparse.any()
    assert np.isfinite(result.low_rank).all()


@pytest.mark.parametrize(
    ("noise", "fraction", "rate"), [(Additive, 0.01, 1), (Impulse, 0.1, 1), (Impulse, 0.3, 1), (Impulse, 0.1, 0.7)]
)
def test_outliers_are_found_unasked(noise, fraction, rate):
    damaged = corrupted(PHOTO, noise, fraction)
    observed = seen(damaged, rate)
    result = run(observed)
    mask = ~np.isnan(observed)
    assert result.parameters["outliers"] is True
    assert rse(result.low_rank, PHOTO) < 0.15 * rse(damaged, PHOTO)
    assert np.mean((result.low_rank == observed)[mask & (damaged == PHOTO)]) > 0.97
    np.testing.assert_allclose((result.low_rank + result.sparse)[mask], observed[mask], atol=1e-3)


def test_walkers_survive_the_removal_of_outliers():
    video = walkers()
    restored = run(corrupted(video, fraction=0.05)).low_rank
    assert np.mean(restored[video == 255] > 230) > 0.8


def test_the_user_can_decide_on_outliers():
    damaged = corrupted(PHOTO)
    assert np.array_equal(run(damaged, outliers=False).low_rank, damaged)
    one_spike = field()
    one_spike[10, 10, 5] += 3
    assert not run(one_spike).sparse.any()
    assert run(one_spike, outliers=True).sparse[10, 10, 5] == pytest.approx(3, abs=0.01)


def test_a_huge_fill_value_is_an_outlier():
    assert rse(run(np.where(random(PHOTO.shape) < 0.02, 1e30, PHOTO)).low_rank, PHOTO) < 0.02


@pytest.mark.parametrize(
    "damage", [lambda tensor: seen(tensor, 0.35), crossed, corrupted], ids=["gaps", "cross", "outliers"]
)
@pytest.mark.parametrize(("shape", "transform"), [((40, 44, 8), "dft"), ((40, 44, 8), "dct"), ((90, 80, 1), "dft")])
def test_planted_low_rank_is_recovered(shape, transform, damage):
    truth = planted(shape, transform)
    assert rse(run(damage(truth)).low_rank, truth) < 1e-3


@pytest.mark.parametrize("damage", [lambda tensor: seen(tensor, 0.4), corrupted], ids=["gaps", "outliers"])
def test_low_rank_is_recovered_when_it_is_also_smooth(damage):
    truth = scipy.ndimage.gaussian_filter(planted((64, 64, 8)), (2, 2, 0))
    assert rse(run(damage(truth)).low_rank, truth) < 1e-3


@pytest.mark.parametrize(
    "gap",
    [
        np.s_[::7],
        np.s_[:, 5:7],
        np.s_[:, :, 4::5],
        np.s_[10:16, 20:26, 4:10],
        random((36, 40)) < 0.5,
        random((36, 40, 16)) < 0.8,
    ],
    ids=["rows", "columns", "frames", "block", "tubes", "scattered"],
)
def test_smooth_data_are_filled_better_than_by_tctv(gap):
    truth = field()
    observed = truth.copy()
    observed[gap] = np.nan
    result = run(observed)
    assert result.unrecovered is None
    assert "held-out" in result.notes[-1]
    assert rse(result.low_rank, truth) < 0.7 * rse(run(observed, "tctv").low_rank, truth)


def test_an_offset_changes_nothing_else():
    observed = seen(field(), 0.4)
    plain, shifted = (run(observed + offset, precision="double").low_rank - offset for offset in (0, 1e4))
    assert rse(shifted, plain) < 1e-3


def test_threads_do_not_change_a_smooth_fit():
    observed = seen(corrupted(field((80, 72, 24))), 0.8)
    assert np.array_equal(run(observed).low_rank, recover(observed, "auto", threads=2).low_rank)


def test_a_time_limit_gives_an_estimate_and_says_so():
    result = run(seen(corrupted(PHOTO), 0.5), time_limit=1e-9)
    assert result.status is Status.TIME_LIMIT
    assert np.isfinite(result.low_rank).all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.tuples(*[st.integers(1, 9)] * 3), st.sampled_from([0.1, 0.6, 1]), st.sampled_from(["auto", True]), st.booleans()
)
def test_any_tiny_tensor_is_split_into_finite_parts(shape, rate, outliers, smooth):
    tensor = field(shape, width=int(smooth))
    observed = seen(tensor, rate)
    observed.flat[0] = tensor.flat[0]
    result = run(observed, outliers=outliers)
    mask = ~np.isnan(observed)
    assert np.isfinite(result.low_rank).all()
    np.testing.assert_allclose((result.low_rank + result.sparse)[mask], observed[mask], atol=1e-5)
