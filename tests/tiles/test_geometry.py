import functools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.config.tiling import Tiling
from trpca_cli.formats import mapped, regions
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.regions import pieces, region_shape, whole
from trpca_cli.roles import Role
from trpca_cli.tasks.restore.tiled.pooling import Pooling

SHAPES = st.lists(st.integers(1, 9), min_size=2, max_size=4).map(tuple)


@given(st.tuples(st.integers(1, 90), st.integers(1, 90), st.integers(1, 70)), st.integers(0, 8))
def test_cores_cover_the_array_once_and_the_weights_of_tiles_add_up_to_one(shape, fineness):
    tilings = list(Tiling.ever_finer(shape, (Role.SPACE, Role.TIME, None)))
    tiling, cores, weights = tilings[min(fineness, len(tilings) - 1)], np.zeros(shape), np.zeros(shape)
    for number in range(len(tiling)):
        cores[tiling.core(number)] += 1
        weights[tiling.tile(number)] += functools.reduce(np.multiply.outer, tiling.weights(number))
        assert np.less_equal(region_shape(tiling.tile(number)), tiling.sides).all()
        touching = [
            other
            for other in range(len(tiling))
            if all(
                a.start < b.stop and b.start < a.stop
                for a, b in zip(tiling.tile(other), tiling.core(number), strict=True)
            )
        ]
        assert tiling.neighbours(number) == touching
    assert (cores == 1).all()
    np.testing.assert_allclose(weights, 1)


@pytest.mark.parametrize("role", [Role.BAND, Role.COLOUR, Role.ITEM, Role.VARIABLE])
def test_only_space_and_time_are_cut(role):
    *_, finest = Tiling.ever_finer((64, 500, 64), (Role.SPACE, role, Role.TIME))
    assert finest.counts == (4, 1, 4)


@given(SHAPES, st.integers(1, 60), st.randoms())
def test_pieces_follow_the_order_of_the_file(shape, entries, random):
    order, numbers = random.sample(range(len(shape)), len(shape)), np.arange(math.prod(shape)).reshape(shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regions, "PIECE_ENTRIES", entries)
        parts = [numbers[piece].transpose(order).ravel() for piece in pieces(shape, order)]
    assert max(map(len, parts)) <= entries
    np.testing.assert_array_equal(np.concatenate(parts), numbers.transpose(order).ravel())


@given(SHAPES, st.randoms())
def test_a_mapped_array_reads_and_writes_as_numpy_indexes(tmp_path_factory, shape, random):
    order, path = tuple(random.sample(range(len(shape)), len(shape))), tmp_path_factory.mktemp("mapped") / "raw"
    starts = [random.randrange(length) for length in shape]
    region = tuple(slice(a, random.randint(a + 1, n), random.randint(1, 3)) for a, n in zip(starts, shape, strict=True))
    values = np.arange(math.prod(shape), dtype=">i4").reshape(shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mapped, "_STRETCH_BYTES", 200)
        array = MappedArray(path, shape, values.dtype, order, offset=5).reserved()
        array.write(whole(shape), values)
        np.testing.assert_array_equal(array.read(region), values[region])
        values[region] *= -1
        array.write(region, values[region])
    assert path.read_bytes()[5:] == values.transpose(order).tobytes()


def test_pooling_by_parts_gives_the_sums_of_blocks_and_interpolates_a_plane_exactly():
    values, pooling = np.add.outer(np.arange(36.0), 5 * np.arange(40.0)), Pooling((36, 40), (3, 4))
    grid = np.zeros(pooling.shape)
    for core in Tiling(values.shape, (5, 3)).cores:
        pooling.add(grid, values[core], core)
    np.testing.assert_allclose(grid, values.reshape(12, 3, 10, 4).sum(axis=(1, 3)))
    inner = slice(1, 35, 1), slice(2, 38, 1)
    np.testing.assert_allclose(pooling.interpolated(grid / 12, inner), values[inner])
