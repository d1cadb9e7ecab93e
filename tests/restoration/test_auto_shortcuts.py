"""Where `auto` does less work, its fills are as good."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from trpca_cli import recover
from trpca_cli.algebra.transforms import DFT
from trpca_cli.damage.sampling import TCCS
from trpca_cli.data.generators import reflectors
from trpca_cli.restoration.axes import find_axes
from trpca_cli.restoration.gaussian.holes import has_holes
from trpca_cli.restoration.gaussian.kriging import Kriging
from trpca_cli.restoration.grids.race import Race
from trpca_cli.roles import Role
from trpca_cli.solvers.problem import Problem
from trpca_cli.streams import stream


def test_a_cross_is_a_mesh_but_a_block_or_lost_rows_are_holes():
    rng = np.random.default_rng(0)
    shape = (100, 100, 8)
    assert not has_holes(TCCS.configured(rate=0.2, delta=0.27).mask(shape, rng))
    assert not has_holes(rng.random(shape) < 0.2)
    for gaps in (np.s_[20:25, 30:35], np.s_[10:90, 10:90], np.s_[::7]):
        mask = np.ones(shape, bool)
        mask[gaps] = False
        assert has_holes(mask)


@pytest.mark.parametrize("gaps", [([0, 95, 96, 699], [0, 300, 300, 649]), ([400], [5])])
def test_a_few_gaps_in_a_large_picture_are_filled_from_their_surroundings(monkeypatch, gaps):
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.normal(size=(700, 650, 1)), (2, 2, 0))
    damaged, sizes, start = truth.copy(), [], Kriging.__init__
    damaged[gaps] = np.nan

    def counted(self, stack, *rest):
        sizes.append(stack.size)
        start(self, stack, *rest)

    monkeypatch.setattr(Kriging, "__init__", counted)
    result = recover(damaged, "auto", outliers=False, threads=1)
    assert 0 < sum(sizes) < truth.size / 2
    assert np.abs(result.low_rank - truth).max() < 0.05 * truth.std()


def test_smooth_data_are_carried_into_the_wider_gaps_of_a_cross():
    truth = reflectors((64, 96, 128))[:, 16:80, 54:74]
    mask = TCCS.configured(rate=0.2).mask(truth.shape, stream(0, 0, "sampling"))
    error = recover(truth, "gp", mask, threads=1).low_rank - truth
    assert np.sqrt(np.mean(error**2)) < 0.045 * np.abs(truth).max()


def test_the_race_ends_once_a_model_is_perfect(monkeypatch):
    truth = np.einsum("i,j,k", *(np.cos(np.pi * (np.arange(48) + 0.5) / half) for half in (16, 24, 12)))
    entered, enter = [], Race.enter
    monkeypatch.setattr(Race, "enter", lambda self, name, *a, **k: entered.append(name) or enter(self, name, *a, **k))
    result = recover(truth, "auto", np.random.default_rng(0).random(truth.shape) < 0.9, outliers=False, threads=1)
    assert entered and not {"tctv", "lowrank-dft", "median"} & set(entered)
    assert np.linalg.norm(result.low_rank - truth) < 2e-4 * np.linalg.norm(truth)


def _roles_found(values):
    rng = np.random.default_rng(0)
    return set(find_axes(Problem(values, None, 1.0, np.dtype("f4"), DFT(values.shape[2]), rng, (None,) * 3)).roles)


def test_a_film_is_ordered_under_heavy_noise_but_not_with_one_axis_shuffled():
    rng = np.random.default_rng(0)
    film = gaussian_filter(rng.normal(size=(40, 40, 60)), 2)
    film = film / film.std() + 2 * rng.normal(size=film.shape)
    assert _roles_found(film) == {Role.SPACE}
    assert _roles_found(film[:, :, rng.permutation(60)]) == {Role.ITEM}


def test_a_matrix_that_is_taken_for_a_picture_is_completed_by_its_rank():
    rng = np.random.default_rng(1)
    truth = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 200))
    result = recover(truth, "auto", rng.random(truth.shape) < 0.3, roles=["space", "space"], threads=1)
    assert np.linalg.norm(result.low_rank - truth) < 1e-3 * np.linalg.norm(truth)


@pytest.mark.parametrize("band", [10, 25])
def test_part_of_a_band_is_filled_from_the_other_bands(shared, band):
    truth = np.load(shared / "data/hyperspectral/jasper.npy")[:70, :70, ::5].astype(np.float32)
    mask = np.ones(truth.shape, bool)
    mask[:45, :, band] = False
    result = recover(truth, "auto", mask, roles=["space", "space", "band"], threads=1)
    assert np.sqrt(np.mean(np.square(result.low_rank - truth)[~mask])) < 0.2 * truth[~mask].std()


def test_lone_lost_traces_of_very_smooth_data_do_not_keep_the_first_fill():
    rows, columns, times = np.ogrid[:96, :96, :160]
    depth = times + 30 * np.sin(columns / 90 + rows / 140) + rows / 8
    truth = np.sin(depth / 3) * np.cos(depth / 47) + 0.5 * np.sin(depth / 7 + columns / 60)
    seen = np.random.default_rng(0).random((96, 96, 1)) > 0.1
    seen[::2, ::2] = True
    mask = np.broadcast_to(seen, truth.shape)
    error = recover(truth, "gp", mask, roles=["space", "space", "time"], threads=1).low_rank - truth
    assert np.sqrt(np.mean(error[~mask] ** 2)) < 1e-3
