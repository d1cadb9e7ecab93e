import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.duration.survfunc import survdiff

from trpca_cli.scoring.markers import one_against_rest
from trpca_cli.scoring.survival import logrank_p


@given(st.integers(0, 999))
def test_p_values_are_those_of_the_textbook_tests(seed):
    rng = np.random.default_rng(seed)
    inside = rng.permutation(40) < 12
    table = np.array([rng.normal(size=40) + inside, rng.integers(0, 4, 40), rng.permutation(40) < 14], float)
    seen = rng.random(table.shape) > 0.1
    p, signs = one_against_rest(np.where(seen, table, 0), seen, inside[:, None].astype(np.float32))
    groups = [(row[has & inside], row[has & ~inside]) for row, has in zip(table, seen, strict=True)]
    for row, (ours, others) in enumerate(groups[:2]):
        test = stats.mannwhitneyu(ours, others, method="asymptotic")
        assert p[row, 0] == pytest.approx(test.pvalue)
        assert signs[row, 0] == np.sign(test.statistic - len(ours) * len(others) / 2)
    counts = [[group.sum(), len(group) - group.sum()] for group in groups[2]]
    tails = [stats.fisher_exact(counts, side).pvalue for side in ("less", "greater")]
    assert p[2, 0] == pytest.approx(min(1, 2 * min(tails)))


def test_constant_and_empty_features_mark_nothing():
    seen = np.array([[True] * 6, [False] * 6])
    assert (one_against_rest(np.zeros((2, 6)), seen, np.eye(2)[[0, 0, 0, 1, 1, 1]])[0] == 1).all()


@given(st.integers(0, 999), st.integers(2, 5))
def test_the_log_rank_test_of_several_clusters_agrees_with_statsmodels(seed, count):
    rng = np.random.default_rng(seed)
    groups = np.arange(60) % count
    time, event = np.ceil(rng.exponential(10 + 5 * groups)), (rng.random(60) < 0.7) * 1.0
    assert logrank_p(time, event, groups) == pytest.approx(survdiff(time, event, groups)[1], abs=1e-12)


def test_the_log_rank_test_agrees_with_scipy_and_knows_when_it_cannot_be_made():
    rng = np.random.default_rng(0)
    groups = np.arange(50) % 2
    time, event = np.ceil(rng.exponential(10 + 10 * groups)), (rng.random(50) < 0.7) * 1.0
    pair = (stats.CensoredData.right_censored(time[groups == g], event[groups == g] == 0) for g in (0, 1))
    expected = stats.logrank(*pair).pvalue
    assert logrank_p(time, event, groups) == pytest.approx(expected)
    assert logrank_p(np.append(time, 0), np.append(event, 0), np.append(groups, 2)) == pytest.approx(expected)
    assert logrank_p(time, 0 * event, groups) is None and logrank_p(time, event, 0 * groups) is None
