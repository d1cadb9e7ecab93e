import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.formats import Hints, open_source
from trpca_cli.formats.conversion import Encoding


@given(st.sampled_from(["u1", "i1", "i2", "u2", "i4", "i8", "u8"]), st.floats(allow_nan=False))
def test_integers_are_rounded_and_clipped(dtype, value):
    limits = np.iinfo(dtype)
    stored = Encoding(np.dtype(dtype)).encode(np.array([[value, np.nan]]), np.array([[5, 9]], dtype))
    expected = round(min(max(value, limits.min), limits.max))
    assert abs(int(stored[0, 0]) - expected) <= abs(expected) // 2**52
    assert stored[0, 1] == 9


@given(st.sets(st.sampled_from([0, 1, 2, 7, 8, 254, 255]), min_size=1), st.sampled_from([0.5, -3.0]))
def test_a_fill_is_the_nearest_number_that_marks_no_gap(gaps, scale):
    encoding = Encoding(np.dtype("u1"), scale, 10.0).with_gaps(*gaps)
    wanted = np.arange(-3, 260, 0.31)[None]
    stored = encoding.encode(wanted * scale + 10, np.full(wanted.shape, min(gaps), "u1"))
    free = np.setdiff1d(np.arange(256), list(gaps))
    assert np.isin(stored, free).all()
    np.testing.assert_allclose(np.abs(stored - wanted)[0], np.abs(free[:, None] - wanted).min(axis=0), atol=1e-9)


def test_a_float_fill_steps_aside_too():
    stored = Encoding(np.dtype("f4")).with_gaps(-1).encode(np.array([[-1.0]]), np.array([[-1]], "f4"))
    assert 0 < abs(stored.item() + 1) < 1e-6


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_the_users_own_mark_of_a_gap_is_avoided_and_kept(tmp_path, dtype):
    np.save(tmp_path / "a.npy", np.array([[-5, -5], [3, 4]], dtype))
    source = open_source(tmp_path / "a.npy", hints=Hints(fill=-5))
    found = np.load(source.write(np.array([[-5 + 1e-9, np.nan], [3, 4]]), (), tmp_path))
    assert -5 < found[0, 0] <= -4
    assert found.ravel()[1:].tolist() == [-5, 3, 4]
