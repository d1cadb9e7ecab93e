import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.algebra.block_matching import matched_groups
from trpca_cli.algebra.patch_groups import Grouping, filter_groups
from trpca_cli.algebra.patch_tiles import PatchTile


def test_the_patches_of_a_group_are_copies_where_the_picture_repeats():
    picture = np.tile(np.random.default_rng(0).normal(size=(5, 5, 1)), (8, 8, 1))
    tile = PatchTile(picture, (4, 4), (1, 1))
    runs = tile.runs(picture)
    assert not np.ptp(tile.cut(runs, matched_groups(tile, runs, 9, 3)), axis=1).any()


@given(st.integers(5, 50), st.integers(5, 50), st.integers(1, 5), st.integers(1, 6))
def test_every_pixel_is_reached_and_a_picture_without_noise_is_kept(rows, columns, side, stride):
    picture = np.random.default_rng(0).normal(size=(rows, columns, 2))
    filtered = filter_groups(picture, Grouping((side, side), 2, stride=stride), level=1e-5)
    np.testing.assert_allclose(filtered, picture, atol=1e-3)
