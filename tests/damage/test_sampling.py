import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.damage.sampling import CCS, TCCS, TCUR, Bernoulli, Blocks, Slices, Tubes

SHAPE = (100, 80, 40)


def mask_of(sampling, shape=SHAPE, seed=0):
    return sampling.mask(shape, np.random.default_rng(seed))


@given(st.floats(0.05, 0.5), st.integers(0, 99))
def test_every_scheme_observes_its_rate(rate, seed):
    schemes = [Bernoulli(rate=rate), TCCS(rate=rate, delta=0.3), CCS(rate=rate, delta=0.3), Tubes(rate=rate)]
    for sampling in [*schemes, Slices(rate=rate), Blocks(rate=rate, size=7)]:
        assert mask_of(sampling, seed=seed).mean() == pytest.approx(rate, abs=0.013)


def test_tccs_sees_strips_at_p_and_their_intersection_twice():
    mask = mask_of(TCCS(delta=0.25, p=0.4))
    rows, columns = mask.mean(axis=(1, 2)) > 0.3, mask.mean(axis=(0, 2)) > 0.3
    assert (rows.sum(), columns.sum()) == (25, 20)
    assert not mask[~rows][:, ~columns].any()
    assert mask[rows][:, ~columns].mean() == pytest.approx(0.4, abs=0.01)
    assert mask[rows][:, columns].mean() == pytest.approx(2 * 0.4 - 0.4**2, abs=0.01)


def test_the_rate_and_p_follow_from_each_other():
    assert TCCS(delta=0.5, rate=0.36).used()["p"] == pytest.approx(0.4)
    assert TCCS(delta=0.5, p=0.4).used()["rate"] == pytest.approx(0.36)
    assert TCCS(delta=0.3, rate=0.51).used()["p"] == pytest.approx(1)
    assert TCUR(delta=0.1, rate=0.51).delta == pytest.approx(0.3)


def test_ccs_is_a_cross_of_the_unfolding():
    matrix = mask_of(CCS(delta=0.25, p=1)).reshape(-1, 40)
    assert (matrix.all(axis=1).sum(), matrix.all(axis=0).sum()) == (2000, 10)
    assert matrix.mean() == pytest.approx(1 - 0.75**2)


def test_practical_gaps_are_whole():
    for sampling, axes in ((Tubes(rate=0.5), 2), (TCUR(delta=0.2), 2), (Slices(rate=0.5, axis=1), (0, 2))):
        mask = mask_of(sampling)
        assert np.array_equal(mask.any(axis=axes), mask.all(axis=axes))
    cells = mask_of(Blocks(rate=0.5, size=[10, 8, 4])).reshape(10, 10, 10, 8, 10, 4)
    assert np.array_equal(cells.any(axis=(1, 3, 5)), cells.all(axis=(1, 3, 5)))
