"""What the solvers read from a mask: crosses, entries to hold out, and entries that cannot be recovered."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli import recover
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.holdout import has_large_gaps, held_out_entries

SHAPE = (60, 50, 12)


@pytest.mark.parametrize("shape", [SHAPE, (300, 280, 1), (2000, 120, 1), (120, 2000, 1)])
@given(seed=st.integers(0, 2**32), delta=st.floats(0.2, 0.6), p=st.floats(0.5, 1))
def test_a_cross_is_found_exactly(shape, seed, delta, p):
    rng = np.random.default_rng(seed)
    rows, columns = (rng.permutation(length) < delta * length for length in shape[:2])
    cross = find_cross((rows[:, None] | columns)[..., None] & (rng.random(shape) < p))
    assert cross.rows.tolist() == np.flatnonzero(rows).tolist()
    assert cross.columns.tolist() == np.flatnonzero(columns).tolist()


def gaps_of_kind(kind, plant):
    if kind == "blocks":
        mask = np.ones(SHAPE, bool)
        mask[5:15, 5:15] = mask[30:40, 25:35] = False
        return mask
    cells = {"entries": SHAPE, "tubes": (60, 50, 1)}.get(kind)
    return np.broadcast_to(np.arange(12) % 4 != 1 if kind == "slices" else plant.scattered(cells, 0.6), SHAPE)


@pytest.mark.parametrize("kind", ["entries", "tubes", "slices", "blocks"])
def test_other_masks_are_refused_with_the_solvers_that_fit(plant, kind):
    with pytest.raises(NotApplicableError, match=r"cross-shaped.*tnn"):
        recover(plant.tensor(SHAPE), "itcurc", gaps_of_kind(kind, plant))


def test_a_rank_beyond_the_cross_and_gaps_in_tcurs_strips_are_refused(plant):
    tensor, mask = plant.tensor(SHAPE), plant.cross(SHAPE, 0.3, 0.8)
    with pytest.raises(InputError, match=r"solver.rank=16 .* at most 15"):
        recover(tensor, "itcurc", mask, rank=16)
    with pytest.raises(NotApplicableError, match="itcurc or tstc"):
        recover(tensor, "tcur", mask)


@pytest.mark.parametrize(
    ("kind", "whole_axes"), [("entries", ()), ("tubes", (2,)), ("slices", (0, 1)), ("blocks", (2,))]
)
def test_held_out_entries_have_the_shape_of_the_gaps(plant, kind, whole_axes):
    mask = gaps_of_kind(kind, plant)
    held = held_out_entries(SHAPE, mask, plant.rng)
    assert not (held & ~mask).any()
    assert 0.005 < held.sum() / mask.sum() < 0.35
    assert np.array_equal(held.any(axis=whole_axes), held.all(axis=whole_axes))
    assert has_large_gaps(~held) == has_large_gaps(mask) == (kind != "entries")


def test_under_a_cross_whole_rows_are_held_out_beside_the_columns(plant):
    mask = plant.cross(SHAPE, 0.4, 0.7)
    held = held_out_entries(SHAPE, mask, plant.rng)
    before, after = find_cross(mask), find_cross(mask & ~held)
    assert not (held & ~mask).any()
    assert (len(before.rows), len(after.rows)) == (24, 21)
    assert after.columns.tolist() == before.columns.tolist()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_slice_that_nothing_observed_is_unrecovered_unless_the_model_interpolates(plant, axis):
    tensor = plant.tensor((20, 18, 6))
    tensor.swapaxes(0, axis)[3] = np.nan
    result = recover(tensor, "tnn")
    assert np.array_equal(result.unrecovered, np.isnan(tensor))
    assert np.array_equal(np.isnan(result.low_rank), np.isnan(tensor))
    assert recover(tensor, "tctv").unrecovered is None
    assert (recover(tensor, "tnn", transform="dct", p=3).unrecovered is None) == (axis == 2)
