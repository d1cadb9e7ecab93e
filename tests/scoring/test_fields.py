"""The fields' scores against their definitions, written out plainly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.roles import Role
from trpca_cli.scoring.recovery import Comparison
from trpca_cli.scoring.table import SCORES

CUBE = (Role.SPACE, Role.SPACE, Role.BAND)


def measured(name, x, t, seen=None, roles=CUBE):
    return SCORES[name].measure(Comparison(x, t, t if seen is None else np.where(seen, t, np.nan), roles))


@given(st.integers(0, 1000), st.sampled_from([1e-30, 1.0, 1e30]))
def test_each_score_follows_its_definition_in_any_unit(seed, unit):
    rng = np.random.default_rng(seed)
    t = rng.random((7, 6, 5)) * np.arange(1, 6)
    t[rng.random(t.shape) < 0.05] = 0
    x, seen = t + rng.normal(0, 0.1, t.shape), rng.random(t.shape) < 0.5
    mse, miss = np.mean((x - t) ** 2, axis=(0, 1)), np.abs(x - t)
    cosines = (x * t).sum(2) / np.linalg.norm(x, axis=2) / np.linalg.norm(t, axis=2)
    expected = {
        "mpsnr": np.mean(10 * np.log10(t.max() ** 2 / mse)),
        "sam": np.arccos(cosines).mean(),
        "ergas": 100 * np.sqrt(np.mean(mse / t.mean(axis=(0, 1)) ** 2)),
        "snr": 10 * np.log10(np.sum(t**2) / np.sum(miss**2)),
        "gap_rmse": unit * np.sqrt(np.mean(miss[~seen] ** 2)),
        "gap_mae": unit * miss[~seen].mean(),
        "gap_mape": np.mean(miss[~seen & (t != 0)] / t[~seen & (t != 0)]),
    }
    for name, value in expected.items():
        assert measured(name, unit * x, unit * t, seen) == pytest.approx(value, rel=1e-9, abs=0), name


@pytest.mark.parametrize("name", ["mpsnr", "sam", "ergas", "snr", "gap_rmse", "gap_mape"])
def test_what_the_reference_lacks_is_left_out(name):
    x, t, draws = np.random.default_rng(0).random((3, 8, 6, 5))
    holed = t.copy()
    holed[6:] = holed[..., 4] = np.nan
    part = np.s_[:6, :, :4]
    assert measured(name, x, holed, draws < 0.5) == pytest.approx(measured(name, x[part], t[part], draws[part] < 0.5))


def test_spectra_lie_along_the_bands_wherever_those_are():
    x, t = np.random.default_rng(0).random((2, 8, 6, 5))
    for name in ("sam", "ergas"):
        assert measured(name, x.T, t.T, roles=CUBE[::-1]) == pytest.approx(measured(name, x, t))
        assert np.isnan(measured(name, x, t, roles=(Role.SPACE,) * 3))
    assert np.isnan(measured("gap_rmse", x, t))
