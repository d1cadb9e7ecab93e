"""A title such as `year` makes a label only of values that keep time."""

import numpy as np
import pandas as pd
import pytest

COUNT = 120
STEPS = np.arange(COUNT)


def variables(table, **columns):
    source = table(pd.DataFrame(columns).to_csv(index=False))
    return list(source.coords[source.dims[-1]])


def with_gaps(values):
    return np.where(STEPS % 13 == 5, np.nan, values)


@pytest.fixture
def measured():
    rng = np.random.default_rng(0)
    return {"price": rng.normal(size=COUNT), "area": rng.normal(size=COUNT)}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(("title", "low", "high"), [("year", 1950, 2020), ("day", 1, 40), ("hour", 4, 11)])
def test_a_measurement_with_the_title_of_a_time_is_data(table, measured, title, low, high, is_first):
    own = {title: with_gaps(np.random.default_rng(1).integers(low, high, COUNT))}
    columns = own | measured if is_first else measured | own
    assert variables(table, **columns) == list(columns)


def test_a_year_that_only_groups_the_rows_is_data(table, measured):
    assert variables(table, **measured, year=with_gaps(70 + STEPS // 10)) == ["price", "area", "year"]


def test_fractions_in_no_order_are_no_years(table, measured):
    assert "year" in variables(table, year=np.random.default_rng(1).uniform(0, 30, COUNT), **measured)


def test_times_with_gaps_stay_labels(table, measured):
    years, order = with_gaps(1900 + STEPS), np.random.default_rng(1).permutation(COUNT)
    for columns in (
        {"year": years} | measured,
        measured | {"year": years},
        {"hour": with_gaps(STEPS % 24)} | measured,
        {"year": with_gaps(2000 + order // 12), "month": order % 12 + 1} | measured,
    ):
        assert variables(table, **columns) == list(measured)
