import itertools
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trpca_cli.data.dataset import Header
from trpca_cli.reporting import curves, pictures, profiles, sweeps
from trpca_cli.reporting.insets import insets_for
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.selection import Selection
from trpca_cli.reporting.style import RC
from trpca_cli.roles import Role
from trpca_cli.store.folder import Folder
from trpca_cli.store.previews import Layers
from trpca_cli.tasks.axis_previews import along_axes
from trpca_cli.tasks.outcome import Outcome

SAMPLED = "data=file data.path=smooth.npy sampling=bernoulli sampling.rate=0.5 noise=none"


def drawn(plot, results):
    return {drawing.name: drawing for drawing in plot(results)}


def legend_colours(drawing):
    (legend,) = drawing.figure.legends
    return {
        text.get_text().strip(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)
    }


@pytest.fixture
def grid(planted):
    """Scores of 10 × method + file + 10 × rate."""
    keys = itertools.product(enumerate("ABC"), range(5), (0.1, 0.2))
    trials = {(name, f"photo{file}", rate): [10 * n + file + 10 * rate] for (n, name), file, rate in keys}
    return Results(Folder(planted(trials | {("C", "photo0", 0.1): [None]})))


def test_the_mean_over_a_collection_needs_every_file(grid):
    lines = drawn(sweeps.sweeps, grid)["mean_sampling_rate"].figure.axes[0].lines
    np.testing.assert_allclose([line.get_ydata() for line in lines], [[3, 4], [13, 14], [np.nan, 24]])


def test_a_method_keeps_its_colour_in_other_figures_and_under_a_filter(grid):
    colours = legend_colours(drawn(sweeps.sweeps, grid)["mean_sampling_rate"])
    fewer = legend_colours(drawn(sweeps.collection, Selection(without=["method=A"]).of(grid))["collection"])
    assert len(set(colours.values())) == 3 and fewer == {name: colours[name] for name in "BC"}


def test_a_heat_map_has_each_score_at_its_two_values(planted):
    trials = {("A", "cat", rate, ("solver.rank", rank)): [rank + rate] for rate in (0.2, 0.1) for rank in (9, 3, 5)}
    axes = drawn(sweeps.heat_map, Results(Folder(planted(trials))))["heat_map"].figure.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["10%", "20%"] and axes.get_ylabel() == "Rank"
    np.testing.assert_allclose(axes.images[0].get_array(), [[3.1, 3.2], [5.1, 5.2], [9.1, 9.2]])


def test_an_inset_goes_where_methods_differ_unless_it_is_placed(planted):
    pictures = np.full((4, 1, 100, 100, 1), 100, np.uint8)
    pictures[:2, :, 70:90, 10:30] = 130
    pictures[3, :, :50] = 255  # A method that has failed does not decide.
    layers = [Layers(np.array([0]), picture, picture) for picture in pictures]
    trials = {("A", "cat", 0.1): [20]}
    (found,) = insets_for(Results(Folder(planted(trials, zoom=2))), layers)
    (placed,) = insets_for(Results(Folder(planted(trials, zoom=4, inset=[0.3, 1]))), layers)
    assert (found.top, found.left, found.height) == (70, 10, 20) and (placed.top, placed.left) == (25, 90)


def test_a_cube_has_false_colour_and_spectra(run, smooth):
    results = Results(Folder(run(f"-m {SAMPLED} data.roles=[space,band,space] solver=tnn,median").folder))
    picture = drawn(pictures.false_colour, results)["false_colour"]
    assert picture.caption == "Bands 16, 10 and 3 as red, green and blue (smooth.npy, sampling rate 50%, trial 0)."
    red = picture.figure.axes[0].images[0].get_array()[..., 0]
    assert np.corrcoef(red.ravel(), smooth[:, 16].ravel())[0, 1] > 0.999
    spectra = drawn(profiles.profiles, results)["spectra"]
    axes = spectra.figure.axes[0]
    row, _, column = axes.get_title("left").removeprefix("At [").removesuffix("]").split(", ")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), smooth[int(row), :, int(column)], rtol=1e-6)
    assert (
        legend_colours(drawn(curves.per_slice, results)["scores_per_slice"]).items() < legend_colours(spectra).items()
    )


def test_series_run_through_all_axes_of_time(run, smooth):
    results = Results(Folder(run(f"{SAMPLED} data.roles=[item,time,time] solver=tnn").folder))
    axes = drawn(profiles.profiles, results)["time_series"].figure.axes[0]
    sensor = int(axes.get_title("left").removeprefix("At [").removesuffix(", :, :]"))
    np.testing.assert_allclose(axes.lines[0].get_ydata(), smooth[sensor].ravel(), rtol=1e-6)


@given(
    st.lists(
        st.tuples(st.sampled_from([Role.SPACE, Role.TIME, *Role, None]), st.integers(1, 4)), min_size=3, max_size=5
    ),
    st.booleans(),
)
@example([(Role.TIME, 2)] * 3, True)
@example([(Role.SPACE, 2), (Role.BAND, 3), (Role.TIME, 2), (Role.SPACE, 4)], False)
def test_lines_are_where_their_names_say_for_any_roles(axes, has_reference):
    roles, shape = zip(*axes, strict=True)
    values = np.random.default_rng(0).random(shape)
    fit = SimpleNamespace(result=SimpleNamespace(denoised=False))
    outcome = Outcome(
        fit, np.where(values > 0.5, values, np.nan), values, 0 * values, values if has_reference else None
    )
    previews = along_axes(outcome, Header(shape, roles, ""))
    assert bool(previews) == (Role.BAND in roles or (Role.TIME in roles and has_reference))
    for preview in previews[-1:]:
        for name, line in zip(preview.profile_names, preview.profile_recovered, strict=True):
            place = tuple(slice(None) if part == ":" else int(part) for part in name[1:-1].split(", "))
            np.testing.assert_array_equal(line, values[place].ravel()[preview.profile_steps])


def test_a_large_collection_keeps_pictures_of_each_file(run, smooth, monkeypatch):
    monkeypatch.setattr("trpca_cli.running.plan._MOST_PICTURED", 4)
    np.save("second.npy", smooth[::-1])
    done = run("-m data=file data.path=*.npy solver=tnn,median sampling=bernoulli sampling.rate=0.4,0.6 noise=none")
    titles = [group.title for group in pictures.pictured_groups(Results(Folder(done.folder)))]
    assert titles == [f" ({name}.npy, sampling rate 60%, trial 0)" for name in ("second", "smooth")]


@pytest.mark.parametrize(
    ("shape", "unit", "offset"), [((8, 90, 5), 1e-7, 0), ((90, 8, 1), 1, -1e6), ((30, 30, 1), 1e9, 0)]
)
def test_every_label_of_a_restore_lies_inside_its_figure_and_off_the_pictures(run, shape, unit, offset):
    rng = np.random.default_rng(0)
    values = offset + unit * rng.normal(size=shape).cumsum(axis=0).cumsum(axis=1)
    np.save("odd.npy", np.where(rng.random(shape) < 0.1, np.nan, values))
    results = Results(Folder(run("mode=restore data=mri data.path=odd.npy solver=gp").folder))
    with matplotlib.rc_context(RC):
        figure = drawn(pictures.slices, results)["slices"].figure
        boxes = [each.get_window_extent().padded(-0.5) for each in (*figure.axes[0].images, *figure.axes[0].texts)]
    assert len(boxes) > 10 and all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
