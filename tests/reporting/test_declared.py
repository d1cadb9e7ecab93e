import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from trpca_cli.reporting.declared import declared_figures
from trpca_cli.reporting.facets import is_geometric
from trpca_cli.reporting.latex import to_tabular, with_tex
from trpca_cli.reporting.lettering import drawable, mark_oracle, set_tex
from trpca_cli.reporting.main_table import main_table
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.selection import Selection
from trpca_cli.reporting.style import figure_style
from trpca_cli.store.folder import Folder
from trpca_cli.tasks.benchmark.figures import phase_transition

LAMS = (0.01, 0.1, 1.0)


@pytest.fixture
def tunable():
    """A is best at λ = 0.1 and rank 2 on the cat, and at λ = 1 on the dog in its second trial. B has no keys."""
    trials = {("B", file, 0.3): [25, 25] for file in ("cat", "dog")}
    for file, lam, rank in itertools.product(("cat", "dog"), LAMS, (1, 2)):
        score = 20 + rank + 3 * (lam == 0.1)
        trials["A", file, 0.3, ("solver.lam", lam), ("solver.rank", rank)] = [
            score,
            score + 9 * ((file, lam) == ("dog", 1)),
        ]
    return trials


def figures(folder, select=None):
    warnings = []
    drawings = list(declared_figures(Selection(select=select).of(Results(Folder(folder))), warnings))
    return {drawing.name: drawing for drawing in drawings}, warnings


def test_the_oracle_chooses_afterwards_for_each_case_and_trial(planted, report, tunable):
    folder = planted(tunable, against="A")
    assert report(folder, "--select", "oracle", figures=False)[0] == 0
    table, chosen = pd.read_csv(folder / "main_table.csv"), pd.read_csv(folder / "selected.csv")
    assert (
        table["A (oracle): PSNR (dB)"].tolist()[:2] == [25, 28] and table["Data set"].iloc[-1] == "p against A (oracle)"
    )
    assert (
        chosen["solver.lam"].dropna().tolist() == [0.1, 0.1, 0.1, 1] and len(pd.read_csv(folder / "results.csv")) == 28
    )
    assert "solver.lam lies at the upper edge, 1, of its range in 1 of 4" in (folder / "summary.md").read_text()
    assert "no validation error" in report(folder, "--select", "validation", figures=False)[1]
    assert report(folder, figures=False)[0] == 0 and not (folder / "selected.csv").exists()


def test_only_applies_a_key_to_the_results_that_have_it(planted, tunable):
    kept = Selection(only=["solver.rank=2", "solver.lam=1"]).kept(Results(Folder(planted(tunable))))
    assert sorted(each.method for each in kept) == ["A", "A", "B", "B"]


def test_a_tuned_key_on_an_axis_shows_its_candidates_with_the_other_keys_at_their_best(planted, tunable):
    declared = [
        {"name": "line", "kind": "line", "x": "solver.lam"},
        {"name": "map", "kind": "heat", "x": "solver.lam", "y": "solver.rank", "only": "data.path=cat"},
        {"name": "nothing", "kind": "heat", "x": "solver.lam", "y": "sampling.rate"},
    ]
    drawn, warnings = figures(planted(tunable, figures=declared), "oracle")
    axes = drawn["line"].figure.axes[0]
    np.testing.assert_allclose(axes.lines[0].get_xydata(), list(zip(LAMS, [22, 25, 22 + 9 / 4], strict=True)))
    assert axes.get_xscale() == "log" and drawn["line"].is_oracle and not drawn["map"].is_oracle
    np.testing.assert_allclose(drawn["map"].figure.axes[0].images[0].get_array(), [[21, 24, 21], [22, 25, 22]])
    assert len(warnings) == 1 and "nothing was not drawn" in warnings[0]
    mark_oracle(drawn["line"].figure)
    assert "Oracle" in drawn["line"].figure.get_suptitle()


def test_a_line_runs_along_the_key_that_explains_its_column(planted):
    keys = itertools.product("AB", (0.1, 0.2), (1, 2, 3))
    trials = {(name, "cat", rate, ("data.rank", rank)): [20 * rank + rate] for name, rate, rank in keys}
    declared = [{"name": "line", "kind": "line", "x": "psnr", "y": "rse", "log": "y"}]
    first, second = figures(planted(trials, figures=declared))[0]["line"].figure.axes
    assert (first.get_title(), second.get_title()) == ("sampling rate 10%", "sampling rate 20%")
    assert (first.get_xscale(), first.get_yscale()) == ("linear", "log")
    np.testing.assert_allclose(second.lines[1].get_xdata(), [20.2, 40.2, 60.2])
    one, other = first.lines
    assert one.get_marker() != other.get_marker() and one.get_linestyle() != other.get_linestyle()


def test_searched_values_are_points_and_are_not_averaged_over_files(planted):
    points = {"cat": [(1, 5), (2, 7), (3, 6)], "dog": [(1, 5), (4, 8), (5, 9)]}
    trials = {("A", f, 0.3, ("solver.a", a), ("solver.b", b)): [a] for f, own in points.items() for a, b in own}
    folder = planted(trials, figures=[{"name": "map", "kind": "heat", "x": "solver.a", "y": "solver.b"}])
    panels = figures(folder)[0]["map"].figure.axes[:2]
    assert [list(map(tuple, axes.collections[0].get_offsets())) for axes in panels] == list(points.values())


def test_success_draws_a_phase_transition_over_any_two_keys(planted):
    scores = {(1, 0.1): [80, 80], (1, 0.2): [80, None], (2, 0.1): [80, 20], (2, 0.2): [20, 20]}
    trials = {("A", "cat", 1, ("data.rank", r), ("noise.fraction", f)): own for (r, f), own in scores.items()}
    (drawing,) = phase_transition(Results(Folder(planted(trials, success=1e-3))))
    axes = drawing.figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("True rank", "Noise fraction")
    np.testing.assert_array_equal(axes.images[0].get_array(), [[1, 0.5], [0.5, 0]])


def test_success_says_why_it_draws_nothing(planted, report):
    assert "two swept keys" in report(planted({("A", "cat", 0.1): [80]}, success=1e-3))[1]


def test_a_column_holds_its_legend_and_only_declared_names_are_tex(planted):
    names = ["Ours", "Ours, $5 version", "Yours", "A rather long name of a rival", "Another"]
    trials = {(name, "cat", rate): [20 + rate] for name in names for rate in (0.1, 0.2)}
    folder = planted(trials, figures=[{"name": "line", "kind": "line", "x": "sampling.rate"}])
    labels, warnings = {"Ours": r"$\ell_1$", "Another": r"\textsc{Another}"}, []
    with figure_style("column"):
        figure = figures(folder)[0]["line"].figure
        set_tex(figure, drawable(labels, warnings))
        figure.draw_without_rendering()
        assert figure.get_figwidth() == 3.4 and min(text.get_fontsize() for text in figure.findobj(Text)) >= 7
        assert all(figure.bbox.contains(*corner) for corner in figure.legends[0].get_window_extent().corners())
    typeset = [text.get_text() for text in figure.legends[0].texts if text.get_parse_math()]
    assert typeset == [r" $\ell_1$", r" $\ell_1$, \$5 version"] and "keep the name Another" in warnings[0]
    tabular = to_tabular(with_tex(main_table(Results(Folder(folder))), labels))
    assert r"{$\ell_1$},\\\$5 version" in tabular and r"{\textsc{Another}}" in tabular and "{Yours}" in tabular


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 2, 4], True), ([1, 2, 5, 10], True), ([1, 100], True), ([1, 2, 3, 4], False), ([0, 1, 10, 100], False)],
)
def test_geometric_grids_are_recognised(values, expected):
    assert is_geometric(values) is expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("figures: [{name: a, kind: line, x: sampling.rat}]", "did you mean sampling.rate"),
        ("figures: [{name: ../a, kind: line, x: seed}]", "experiment.figures.0.name"),
        ("figures: [{name: a, kind: heat, x: seed}]", "needs y"),
        ("figures: [{name: a, kind: line, x: seed, logg: x}]", "did you mean experiment.figures.0.log"),
        ("figures: [{name: a, kind: pictures}, {name: A, kind: pictures}]", "two have the name"),
        ("tables: [{name: a, scores: pnsr}]", "did you mean psnr"),
        ("cases: {one: method=B}", "B is not among the methods"),
        ("figure_width: wide", "'column' or 'page'"),
    ],
)
def test_a_bad_declaration_is_refused_before_any_work(run, text, cause):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/e.yaml").write_text(f"name: e\ntitle: E\nmethods: {{A: solver=tnn data=uniform}}\n{text}")
    done = run("--config-dir mine experiment=e")
    assert done.code == 2 and cause in done.err and not done.folder.exists()
