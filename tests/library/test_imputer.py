import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from trpca_cli import Imputer


def holed(table, seed=0, share=0.2):
    return np.where(np.random.default_rng(seed).random(table.shape) < share, np.nan, table)


def test_it_passes_scikit_learns_checks():
    check_estimator(Imputer())


def test_fills_are_the_conditional_means_of_gaussian_rows():
    covariance = 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))
    imputer = Imputer().fit(holed(np.random.default_rng(0).multivariate_normal([0] * 4, covariance, 5000)))
    row, known = np.array([1.5, np.nan, np.nan, -1]), [0, 3]
    expected = covariance[:, known] @ np.linalg.solve(covariance[np.ix_(known, known)], row[known])
    np.testing.assert_allclose(imputer.transform([row])[0], expected, atol=0.08)


def test_a_pipeline_takes_one_new_row_and_learns_nothing_from_it():
    frame, target = datasets.load_diabetes(return_X_y=True, as_frame=True)
    gappy = pd.DataFrame(holed(frame), columns=frame.columns)
    model = make_pipeline(Imputer().set_output(transform="pandas"), LinearRegression()).fit(gappy[:400], target[:400])
    before = pickle.dumps(model)
    alone = [model.predict(gappy[row : row + 1])[0] for row in range(400, 410)]
    np.testing.assert_allclose(alone, model.predict(gappy[400:410]))
    assert pickle.dumps(model) == before
    pd.testing.assert_frame_equal(model[0].transform(gappy[400:]).mask(gappy[400:].isna()), gappy[400:])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["wine", "iris", "diabetes"])
def test_new_rows_are_filled_at_least_as_well_as_by_the_iterative_imputer(name):
    table = np.random.default_rng(0).permutation(getattr(datasets, f"load_{name}")().data)
    table, cut = table / table.std(axis=0), len(table) * 2 // 3
    ours, theirs = (
        each.fit(holed(table[:cut])).transform(holed(table[cut:], 1)) for each in (Imputer(), IterativeImputer())
    )
    assert np.linalg.norm(ours - table[cut:]) <= np.linalg.norm(theirs - table[cut:])


def test_rows_in_time_inform_their_neighbours():
    walks = np.random.default_rng(0).normal(size=(1500, 3)).cumsum(axis=0)
    new = holed(walks[1000:], 1)
    new[100] = np.nan
    timed, alone = (Imputer(rows).fit(holed(walks[:1000])) for rows in ("time", "item"))
    errors = [np.sqrt(np.mean((each.transform(new) - walks[1000:])[np.isnan(new)] ** 2)) for each in (timed, alone)]
    assert errors[0] < 1 < errors[1] and np.isfinite(timed.transform(new[100:101])).all()


@pytest.mark.parametrize(
    ("cells", "message"), [("x", "does not hold numbers"), (np.nan, "no values"), (np.inf, "infinity")]
)
def test_errors_name_the_column(cells, message):
    with pytest.raises(ValueError, match=f"'depth'.*{message}"):
        Imputer().fit(pd.DataFrame({"age": range(30), "depth": cells}))


@pytest.mark.parametrize("row", [np.ma.array([[30, -9.0]], mask=[[0, 1]]), pd.DataFrame([[30, pd.NA]])])
def test_a_new_row_may_lie_beyond_the_old_ones_however_its_gap_is_marked(row):
    counts = np.random.default_rng(0).integers(20, size=300)
    assert Imputer().fit(np.c_[counts, 2 * counts + 1]).transform(row)[0, 1] == pytest.approx(61, abs=2)
