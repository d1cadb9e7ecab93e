import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from trpca_cli import recover
from trpca_cli.restoration.detection.gross import beyond, find_fences, lone_among

PHOTO = skimage.data.astronaut()[40:104, 170:234].astype(np.float32)
COLOUR = ["space", "space", "colour"]
RNG = np.random.default_rng(0)
FIELD = gaussian_filter(RNG.standard_normal((24, 24, 8)), 2)
DATA = {
    "picture": (PHOTO, COLOUR),
    "field": (FIELD + RNG.normal(0, 0.005, FIELD.shape), ["space", "space", "time"]),
    "table": (RNG.normal(size=(80, 2)) @ RNG.normal(size=(2, 20)) + RNG.normal(0, 0.1, (80, 20)), ["item", "variable"]),
}


def with_gaps(values, rng):
    return np.where(rng.random(values.shape) < 0.2, np.nan, values)


def gap_error(result, observed, truth):
    return np.linalg.norm((result.low_rank - truth)[np.isnan(observed)])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(DATA)),
    st.sampled_from([-9999, 65535, 1e30, -3.4e38, 12345.6]),
    st.sampled_from([("auto", "auto"), ("auto", "flag"), ("auto", False), ("gp", "auto"), ("patches", "auto")]),
    st.booleans(),
    st.integers(0, 100),
)
def test_one_wild_value_hardly_raises_the_error_in_the_gaps(name, wild, method, declared, seed):
    (truth, roles), rng = DATA[name], np.random.default_rng(seed)
    observed = with_gaps(truth, rng)
    spoilt = observed.copy()
    spoilt.flat[rng.choice(np.flatnonzero(~np.isnan(observed)))] = wild
    keys = {"outliers": method[1], "roles": roles if declared else None, "threads": 1}
    plain, result = (recover(values, method[0], **keys) for values in (observed, spoilt))
    assert gap_error(result, observed, truth) < 1.2 * gap_error(plain, observed, truth)


@pytest.mark.parametrize("wild", [-9999, 65535, 1e30])
def test_impulses_are_still_removed_beside_a_wild_value(wild):
    rng = np.random.default_rng(0)
    struck = rng.random(PHOTO.shape) < 0.1
    observed = with_gaps(np.where(struck, rng.uniform(0, 255, PHOTO.shape), PHOTO).astype(np.float32), rng)
    observed[30, 30, 1] = wild
    restored = recover(observed, "auto", roles=COLOUR, threads=1).low_rank
    assert np.sqrt(np.mean(np.square(restored - PHOTO)[struck])) < 8
    assert restored[30, 30, 1] == pytest.approx(PHOTO[30, 30, 1], abs=20)


@pytest.mark.parametrize("outliers", ["auto", "flag", False])
def test_a_wild_value_of_a_bare_array_is_kept_and_doubted(outliers):
    observed = PHOTO.copy()
    observed[30, 30, 1] = -9999
    result = recover(observed, "auto", outliers=outliers, threads=1)
    assert np.array_equal(result.low_rank, observed)
    assert np.argwhere(result.doubts).tolist() == [[30, 30, 1]]
    assert -9999 - result.doubts[30, 30, 1] == pytest.approx(PHOTO[30, 30, 1], abs=20)


def test_a_code_is_known_beside_a_large_offset():
    kelvin = (290.123 + 20 * FIELD).astype(np.float32)
    observed = kelvin.copy()
    observed[5:11, 5:11, 2:4] = -999.9
    restored = recover(observed, "auto", roles=["space", "space", "time"], threads=1).low_rank
    assert np.abs(restored - kelvin).max() < 0.3


@pytest.mark.parametrize("solver", ["auto", "gp"])
def test_a_wild_value_among_equal_ones(solver):
    observed = np.full((12, 12, 3), 7.0)
    observed[3, 3, 1], observed[8, 8, 0] = 1e30, np.nan
    assert recover(observed, solver, threads=1).low_rank[8, 8, 0] == pytest.approx(7)


@pytest.mark.parametrize(
    "values",
    [
        RNG.normal(size=(200, 6)) + np.array([0, 0, 1013, 0, 0, 0]),
        np.exp(-np.square(np.linspace(-20, 20, 41)[:, None] * [1, 1.1, 1.3])),
        (RNG.random((40, 40)) < 0.01) * 65535.0,
        RNG.lognormal(0, 1, (100, 100)),
    ],
    ids=["a column in another unit", "a noiseless pulse", "a mask", "a long tail"],
)
def test_far_values_that_belong_are_not_wild(values):
    fences = find_fences(values)
    assert not beyond(values, fences.codes).any() and not lone_among(beyond(values, fences.gross), values).any()
