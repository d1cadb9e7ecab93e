import numpy as np
import pytest

from trpca_cli import recover
from trpca_cli.algebra.parallel import use_threads
from trpca_cli.restoration.gaussian.steering import _ROUNDED, _features, _kernel, steered
from trpca_cli.solvers.driver import Driver

PICTURE = ["space", "space", "colour"]


def discs(side, channels=3):
    """Overlapping discs with soft rims, each of its own colour."""
    rng, picture = np.random.default_rng(0), np.zeros((side, side, channels), np.float32)
    rows, columns = np.indices((side, side))
    for row, column, radius in rng.uniform([0, 0, 8], [side, side, 30], (side * side // 400, 3)):
        cover = (1 + np.tanh(radius - np.hypot(rows - row, columns - column))) / 2
        picture += cover[..., None] * (rng.random(channels) - picture)
    return picture


def rmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


def test_the_kernel_is_that_of_paciorek_and_schervish():
    rng = np.random.default_rng(0)
    roots, places = rng.standard_normal((20, 2, 2)), rng.uniform(-3, 3, (20, 2))
    shapes = roots @ roots.mT
    shapes /= np.sqrt(np.linalg.det(shapes))[:, None, None]
    sums, offsets = shapes[:, None] + shapes, places[:, None] - places
    squares = np.einsum("ija,ijab,ijb->ij", offsets, np.linalg.inv(sums), offsets)
    expected = np.linalg.det(sums) ** -0.5 / (1 + np.sqrt(squares + _ROUNDED))
    features = _features(np.linalg.inv(shapes).reshape(20, 4).T[[0, 1, 3], None], places.T[:, None])
    np.testing.assert_allclose(_kernel(features, features)[0], expected, rtol=1e-6)
    assert np.linalg.eigvalsh(expected).min() > 0


@pytest.mark.parametrize(("channels", "drawn"), [(3, 3), (3, 1), (1, 1)], ids=["entries", "pixels", "grey"])
def test_auto_follows_curved_edges(channels, drawn):
    truth = discs(96, channels)
    holed = np.where(np.random.default_rng(1).random((96, 96, drawn)) < 0.25, truth, np.nan)
    auto, patches = (recover(holed, name, roles=PICTURE, threads=1).low_rank for name in ("auto", "patches"))
    assert np.array_equal(auto[holed == holed], truth[holed == holed])
    assert rmse(auto, truth) < 0.8 * rmse(patches, truth)


def test_regions_join_without_seams_on_any_number_of_threads():
    truth = discs(270)
    seen = np.random.default_rng(1).random(truth.shape) < 0.3
    pilot = recover(np.where(seen, truth, np.nan), "gp", roles=PICTURE, threads=1).low_rank
    truth, seen, pilot = (np.moveaxis(array, -1, 0) for array in (truth, seen, pilot))
    estimate = steered(pilot, seen, Driver())
    with use_threads(2):
        assert np.array_equal(steered(pilot, seen, Driver()), estimate)
    for seam in np.s_[:, 133:137], np.s_[..., 133:137]:
        assert rmse(estimate[seam], truth[seam]) < 0.8 * rmse(pilot[seam], truth[seam])
    for rim in np.s_[:, -2:], np.s_[..., :2]:
        assert rmse(estimate[rim], truth[rim]) < rmse(pilot[rim], truth[rim])


@pytest.mark.parametrize("shape", [(1, 1, 7), (3, 2, 2), (4, 90, 90)])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_flat_picture_stays_flat_under_any_mask(shape, share):
    """A model that was chosen on one part of a file meets the masks of all the others."""
    seen = np.random.default_rng(0).random(shape) < share
    seen[0, 0, 0] = True
    np.testing.assert_allclose(steered(np.full(shape, 3, np.float32), seen, Driver()), 3, rtol=1e-5)
