import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from trpca_cli import recover
from trpca_cli.algebra.transforms import DFT
from trpca_cli.restoration import estimation
from trpca_cli.restoration.axes import find_axes
from trpca_cli.restoration.fitted import FittedModel
from trpca_cli.restoration.policy import Policy
from trpca_cli.roles import Role
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.solvers.problem import Problem

VIDEO = ["space", "space", "colour", "time"]


def run(observed, solver="auto", **keys):
    return recover(observed, solver, threads=1, **keys)


def rse(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def field(shape, width=2, seed=2):
    return scipy.ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), width)


def seen(tensor, rate):
    return np.where(np.random.default_rng(0).random(tensor.shape) < rate, tensor, np.nan)


def spiked(tensor, share=0.05):
    rng = np.random.default_rng(1)
    hit = rng.random(tensor.shape) < share
    return tensor + hit * rng.choice([-1, 1], tensor.shape) * rng.uniform(3, 9, tensor.shape) * tensor.std(), hit


def mixtures(channels=3, shape=(24, 26, 10)):
    """Channels, on the third axis, that are nearly multiples of one smooth volume."""
    own = np.stack([field(shape, seed=seed) for seed in range(channels)], axis=2)
    return field(shape, 1.2, 99)[:, :, None] * np.random.default_rng(3).uniform(0.5, 2, (channels, 1)) + 0.05 * own


def problem_of(tensor, roles=None):
    values = tensor.reshape(*tensor.shape[:2], -1)
    roles = (None,) * tensor.ndim if roles is None else tuple(map(Role, roles))
    later, rng = tensor.shape[2:] * (tensor.ndim > 3), np.random.default_rng(0)
    return Problem(values, ~np.isnan(values), 1.0, values.dtype, DFT(values.shape[2]), rng, roles, later)


@pytest.mark.parametrize(
    ("roles", "arranged"),
    [
        ("time space space", "space space time"),
        ("space space time colour", "space space colour time"),
        ("colour space space", "space space colour"),
        ("space space space item", "space space item space"),
        ("time variable item", "time variable item"),
    ],
)
def test_pictures_come_first_and_an_ordered_axis_last(roles, arranged):
    roles = roles.split()
    assert list(find_axes(problem_of(np.zeros((3,) * len(roles)), roles)).roles) == arranged.split()


def test_only_undeclared_axes_are_judged_by_their_values():
    picture = field((3, 40, 50))
    axes = find_axes(problem_of(picture))
    assert (axes.order, axes.roles) == ((1, 2, 0), ("space", "space", "colour"))
    assert find_axes(problem_of(picture, ["time", "item", "item"])).roles == ("time", "item", "item")
    shuffled = field((30, 30, 60))[..., np.random.default_rng(0).permutation(60)]
    assert find_axes(problem_of(shuffled)).roles == ("space", "space", "item")


@pytest.mark.parametrize("solver", ["gp", "patches", "auto"])
@pytest.mark.parametrize("order", [(0, 1, 3, 2), (3, 0, 1, 2)])
def test_the_position_of_a_role_changes_nothing(solver, order):
    observed = seen(spiked(mixtures(shape=(16, 18, 6)))[0], 0.8)
    expected = run(observed, solver, roles=VIDEO, outliers=True)
    moved = run(observed.transpose(order), solver, roles=[VIDEO[axis] for axis in order], outliers=True)
    assert np.array_equal(moved.low_rank, expected.low_rank.transpose(order))
    assert np.array_equal(moved.sparse, expected.sparse.transpose(order))


@pytest.mark.parametrize("solver", ["gp", "patches", "auto"])
@pytest.mark.parametrize(("role", "channels"), [("colour", 3), ("item", 7)])
def test_channels_solved_together_beat_each_alone(solver, role, channels):
    truth = mixtures(channels)
    observed = seen(truth, 0.2)
    alone = np.stack([run(observed[:, :, one], "gp").low_rank for one in range(channels)], axis=2)
    assert rse(run(observed, solver, roles=["space", "space", role, "time"]).low_rank, truth) < 0.6 * rse(alone, truth)


def test_lost_traces_of_plane_waves_are_recovered_in_five_axes():
    rng, places = np.random.default_rng(0), np.indices((5, 5, 5, 5, 32))
    phases = [np.tensordot([*rng.uniform(-1.5, 1.5, 4), 1], places, 1) for _ in range(2)]
    truth = sum(np.cos(2 * np.pi * k * phase / 32 + k) for phase in phases for k in (3, 5, 8))
    observed = np.where(rng.random((5, 5, 5, 5, 1)) < 0.3, truth, np.nan)
    assert rse(run(observed, roles=["space"] * 4 + ["time"]).low_rank, truth) < 0.02


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(1, 5), st.sampled_from(["space", "time", "band", "item"])), min_size=4, max_size=5),
    st.sampled_from([0.3, 1]),
    st.sampled_from(["auto", True]),
)
def test_any_roles_and_tiny_shape_give_finite_parts(axes, rate, outliers):
    shape, roles = zip(*axes, strict=True)
    observed = seen(field(shape, 1), rate)
    observed.flat[0] = 1
    result, mask = run(observed, roles=roles, outliers=outliers), ~np.isnan(observed)
    assert np.isfinite(result.low_rank).all()
    np.testing.assert_allclose((result.low_rank + result.sparse)[mask], observed[mask], atol=1e-5)


def test_a_fitted_model_is_plain_values_and_serves_another_block():
    truth = field((40, 80, 10))
    observed = seen(spiked(truth)[0], 0.7)
    sample, other = problem_of(observed[:, :40]), problem_of(observed[:, 40:])
    text = TypeAdapter(FittedModel).dump_json(estimation.estimate(sample, Driver(), Policy("auto")).fitted)
    assert len(text) < 2000
    estimate = estimation.estimate(other, Driver(), Policy("auto"), TypeAdapter(FittedModel).validate_json(text))
    assert rse(estimate.low_rank.transpose(1, 2, 0), truth[:, 40:]) < 0.1


@pytest.mark.parametrize("keys", [{"outliers": "flag"}, {"roles": ["item", "variable"]}])
def test_flagged_outliers_are_kept_but_do_not_spoil_the_gaps(keys):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((150, 2)) @ rng.choice([-1, 1], (2, 40))
    damaged, hit = spiked(truth)
    observed = seen(damaged, 0.9).astype(np.float32)
    result, mask = run(observed, **keys), ~np.isnan(observed)
    assert np.array_equal(result.low_rank[mask], observed[mask])
    assert not result.sparse.any()
    assert rse(result.doubts, (damaged - truth) * mask) < 0.02
    assert np.mean((result.doubts != 0) == (hit & mask)) > 0.995
    assert rse(result.low_rank[~mask], truth[~mask]) < 0.02


@pytest.mark.parametrize("roles", [None, ["time", "variable"], ["item", "item"]])
def test_a_column_with_a_level_of_its_own_is_not_doubted(roles):
    rng, hours = np.random.default_rng(0), np.arange(600)[:, None]
    table = np.array([12, 1013, 60, 4]) + np.sin(hours / [4, 30, 4, 9]) * [6, 5, 15, 2] + rng.normal(0, 1, (600, 4))
    assert run(table, roles=roles, outliers="flag").doubts is None


def test_the_holdout_does_not_imitate_land():
    rng, shape = np.random.default_rng(0), (60, 60, 10)
    domain = np.ones(shape, bool)
    domain[:35, :35] = False
    mask = domain & (rng.random(shape) < 0.7)
    held = held_out_entries(shape, mask, rng, 0.1, domain)
    assert not (held & ~mask).any()
    assert held.sum() == pytest.approx(0.1 * mask.sum(), rel=0.2)
    # Scattered like the real gaps: a held entry's neighbour is seldom held too.
    assert (held[1:] & held[:-1]).sum() < 0.15 * held.sum()
    assert held.any(axis=2)[domain[..., 0]].mean() > 0.4


@pytest.mark.parametrize("solver", ["gp", "patches"])
def test_a_fit_that_is_cut_short_says_so(solver):
    observed = seen(field((30, 30, 8)), 0.2)
    assert run(observed, solver, max_iter=3).status is Status.MAX_ITER
    assert run(observed, solver).status is Status.CONVERGED


def test_the_screen_makes_no_search_once_the_time_is_up():
    picture = field((80, 80), 5)
    picture += np.random.default_rng(0).normal(0, 0.01 * picture.std(), picture.shape)
    picture[30, 30] = picture.max() + 0.5 * np.ptp(picture)
    assert run(picture, roles=["space", "space"]).doubts[30, 30] > 0
    assert run(picture, roles=["space", "space"], time_limit=1e-9).doubts is None


def test_no_model_is_started_or_named_once_the_time_is_up():
    truth = field((40, 40, 16))
    result = run(seen(truth, 0.5), time_limit=1e-9)
    assert (result.status, result.iterations, result.parameters["model"]) == (Status.TIME_LIMIT, 0, "gp-dct")
    assert rse(result.low_rank, truth) < 0.5
