import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from trpca_cli.reporting.significance import holm, paired_test, ranks

FILES = [f"photo{number}" for number in range(7)]


@pytest.fixture
def shown(report):
    """The main table's Markdown cells, by the labels of their rows."""

    def table(folder, *options):
        assert report(folder, *options, figures=False) == (0, "")
        lines = [
            line[2:-2].split(" | ") for line in (folder / "main_table.md").read_text().splitlines() if " | " in line
        ]
        frame = pd.DataFrame(lines[2:], columns=lines[0])
        return frame.set_index([title for title in frame if ":" not in title])

    return table


def psnr(table, row):
    return list(table.filter(like="PSNR").loc[[row]].iloc[0])


def signed_rank_p(differences):
    """By the definition: over every assignment of signs."""
    sizes = rankdata(np.abs(differences))
    sums = np.abs(np.array(list(itertools.product([-1, 1], repeat=len(sizes)))) @ sizes)
    return np.mean(sums >= abs(np.sign(differences) @ sizes))


def test_means_ranks_and_tests_follow_their_definitions(planted, shown):
    scores = np.random.default_rng(0).normal(25, 1, (3, 7, 2, 3)) + np.reshape([0, 1.5, 1.3], (3, 1, 1, 1))
    keys = itertools.product("ABC", FILES, (0.1, 0.3))
    folder = planted(dict(zip(keys, scores.reshape(-1, 3).tolist(), strict=True)), against="B")
    table, means = shown(folder), scores.mean(axis=3)
    assert table.index.names == ["Data set", "Sampling rate"] and list(table)[:2] == ["A: PSNR (dB)", "A: RSE"]
    own = means[:, 4, 1]
    marks = ["**{:.2f}**", "<u>{:.2f}</u>", "{:.2f}"]
    assert psnr(table, ("photo4", "30%")) == [marks[np.sum(own > mean)].format(mean) for mean in own]
    sheet = pd.read_csv(folder / "main_table.csv").fillna({"Sampling rate": ""}).set_index(table.index.names)
    assert psnr(sheet, ("Average", "10%")) == pytest.approx(means[..., 0].mean(axis=1))
    assert psnr(sheet, ("Average of all", "")) == pytest.approx(means.mean(axis=(1, 2)))
    assert psnr(sheet, ("Mean rank", "")) == pytest.approx(rankdata(-means, axis=0).mean(axis=(1, 2)))
    assert table.loc[("Mean rank", ""), "B: RSE"].startswith("**")
    first, second = (signed_rank_p((means[other] - means[1]).mean(axis=1)) for other in (0, 2))
    assert first < second
    assert psnr(sheet, ("p against B", "")) == pytest.approx([2 * first, np.nan, max(2 * first, second)], nan_ok=True)


def test_trials_and_rates_of_one_photograph_are_no_evidence(planted, shown):
    trials = {(name, "cat", rate): [score] * 9 for name, score in (("A", 20), ("B", 30)) for rate in (0.1, 0.2, 0.3)}
    assert list(shown(planted(trials)).index) == ["10%", "20%", "30%", "Average", "Mean rank"]


def test_other_observations_win_nothing(planted, shown):
    trials = {("A", file, 0.1): [20] for file in FILES} | {("B", file, 0.1): [21] for file in FILES}
    table = shown(planted(trials | {("C", file, 0.1, ("sampling", "tccs")): [40] for file in FILES}, against="B"))
    assert psnr(table, "photo0") == psnr(table, "Average") == ["20.00", "**21.00**", "40.00"]
    assert psnr(table, "p against B") == ["0.016", "", ""] and "Mean rank" not in table.index


def test_a_failure_spares_no_method_a_hard_case(planted, shown):
    trials = {("A", "easy", 0.1): [30], ("A", "hard", 0.1): [10], ("B", "easy", 0.1): [29], ("B", "hard", 0.1): [None]}
    table = shown(planted(trials))
    assert psnr(table, "hard") == ["10.00", "failed"] and psnr(table, "Average") == ["**30.00**", "29.00"]


def test_entries_that_print_alike_share_a_place(planted, shown):
    table = shown(
        planted({(name, "cat", 0.1): [score] for name, score in zip("ABCD", (30.001, 30.002, 29, 28), strict=True)})
    )
    assert psnr(table, "cat") == ["**30.00**", "**30.00**", "29.00", "28.00"]


def test_filters_change_the_tables_and_delete_nothing(planted, shown):
    folder = planted({key: [20] for key in itertools.product(["A", "B, fast", "C"], FILES[:3], (0.1, 0.2))})
    whole, sheet = shown(folder), (folder / "results.csv").read_bytes()
    options = "--only", "sampling.rate=20%", "--without", "data.path=photo0,*1.png", "--without", "method=B, fast"
    table = shown(folder, *options, "--scores", "rse")
    assert list(table.index) == ["photo2"] and list(table) == ["A: RSE", "C: RSE"]
    assert "In every row: sampling rate 20%." in (folder / "main_table.md").read_text()
    assert (folder / "results.csv").read_bytes() == sheet and shown(folder).equals(whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--only sampling.rat=0.1", "did you mean sampling.rate"),
        ("--only sampling.rate=0.1,0.5", "no result has sampling.rate=0.5"),
        ("--without A", "KEY=VALUE"),
        ("--only method=A --without method=A", "no result is left"),
        ("--against Z", "A, B"),
        ("--scores sam", "psnr, rse"),
    ],
)
def test_a_filter_that_is_wrong_is_refused(planted, report, options, message):
    code, complaint = report(planted({(name, "cat", 0.1): [20] for name in "AB"}), *options.split())
    assert code == 2 and message in complaint


def test_versions_stand_apart_until_the_latest_is_asked_for(planted, shown):
    rival = {("R", file, 0.1, ("solver", "imported")): [10] for file in FILES[:2]}
    first = {("A", file, 0.1): [20] for file in FILES[:2]}
    planted(rival | first)
    folder = planted({("A", "photo0", 0.1): [25]}, code="b")
    assert list(shown(folder).filter(like="RSE")) == ["R: RSE", "A, version 1: RSE", "A, version 2: RSE"]
    table = shown(folder, "--latest")
    assert list(table.filter(like="RSE")) == ["R: RSE", "A: RSE"]
    assert psnr(table, "photo0") == ["10.00", "**25.00**"] and psnr(table, "photo1") == ["10.00", ""]
    assert psnr(shown(planted(first), "--latest"), "photo0")[1] == "**20.00**"  # The edit was undone.
    wider = planted({("A", "photo0", 0.1, ("solver.width", 2)): [22]})
    assert psnr(shown(wider, "--latest"), "photo0") == ["10.00", "**22.00**"]


@pytest.mark.parametrize(("methods", "files", "tabulars", "rows"), [(14, 2, 3, 12), (14, 20, 1, 40), (2, 40, 1, 0)])
def test_any_table_fits_a_page(planted, shown, typeset, methods, files, tabulars, rows):
    keys = itertools.product([f"M_{n}" for n in range(methods)], [f"photo{n}" for n in range(files)], (0.1, 0.2))
    shown(folder := planted({key: [math.inf if number == 0 else number % 37 - 3] for number, key in enumerate(keys)}))
    text = (folder / "main_table.tex").read_text()
    assert text.count(r"\toprule") == tabulars and 2 * text.count("\nphoto") == rows
    typeset(folder)


@given(st.lists(st.integers(0, 4), min_size=1))
def test_ranks_are_scipys(merits):
    assert ranks(merits) == list(rankdata(np.negative(merits)))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holm_is_the_closure_of_bonferronis_test(p_values):
    subsets = [set(s) for n in range(len(p_values)) for s in itertools.combinations(range(len(p_values)), n + 1)]
    closed = [
        max(min(1, len(s) * min(p_values[i] for i in s)) for s in subsets if own in s) for own in range(len(p_values))
    ]
    assert holm(p_values) == pytest.approx(closed)


def test_perfect_results_do_not_differ():
    assert paired_test([[(math.inf, math.inf)]] * 6) == 1
    assert paired_test([[(math.inf, 30)]] * 6) == pytest.approx(2 / 2**6)


def test_a_failed_trial_costs_a_method_neither_its_place_nor_a_hard_case(planted, shown):
    scores = {"A": [10, 10], "B": [20, 20], "C": [30, 30]}
    trials = {(method, file, 0.1): own for method, own in scores.items() for file in FILES[:3]}
    table = shown(planted(trials | {("B", FILES[0], 0.1): [50, None]}))
    assert psnr(table, "Average") == ["10.00", "<u>20.00</u>", "**30.00**"]
