import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.roles import Role

GRID = np.random.default_rng(0).normal(15, 3, (11, 6)).round(2)
ROWS = [f"st{station},{day + 1},{GRID[station, day]:.2f}" for day in range(6) for station in range(11)]
LONG = ["station,day,value", *ROWS]


@given(st.permutations(range(66)))
def test_a_long_table_is_pivoted_and_goes_back_in_its_own_order(tmp_path_factory, order):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    rows = [ROWS[row] for row in order[:60]]
    path.write_text("\n".join([LONG[0], rows[0].rpartition(",")[0] + ",NA", *rows[1:]]))
    source = open_source(path)
    expected = GRID.copy()
    for row in (order[0], *order[60:]):
        expected[row % 11, row // 11] = np.nan
    np.testing.assert_array_equal(source.read(), expected)
    assert (source.dims, source.roles) == (("station", "day"), (Role.ITEM, Role.TIME))
    assert "combinations of its labels (6)" in source.check_writable(())[0]
    assert source.write(GRID, (), path.parent).read_text() == "\n".join([LONG[0], *rows])


@pytest.mark.parametrize(
    "text",
    [
        [LONG[0], *(row.removeprefix("st") for row in ROWS)],
        ["y,x,height", *(row.removeprefix("st") for row in ROWS)],
        ['"",station,day,value', *(f'"{number}",{row}' for number, row in enumerate(ROWS, 1))],
        [f"{LONG[0]},unit,note", *(f"{row},mm,{'checked' * (number % 7 == 0)}" for number, row in enumerate(ROWS))],
        [LONG[0], *(row.upper() if number % 5 == 0 else row for number, row in enumerate(ROWS))],
        [LONG[0], *(row.replace(",", ",2024-01-0", 1) for row in ROWS), ",,", "Notes,,"],
        [row.replace(",", ",2024-01-0", 1) for row in ROWS],
    ],
    ids=["numbered stations", "coordinates", "R", "remarks", "letter case", "dates", "no header"],
)
def test_other_spellings_of_it(table, text):
    np.testing.assert_array_equal(table(text).read(), GRID)


def test_named_columns_become_axes_in_that_order(table, written):
    source = table([f"{LONG[0]},flag", *(f"{row},1" for row in ROWS)], index=("day", "station"), values="value")
    np.testing.assert_array_equal(source.read(), GRID.T)
    assert source.coords["station"][9:] == ["st9", "st10"]
    region = (slice(1, 2), slice(2, 4))
    assert written(source, GRID.T[region], region) == f"{LONG[0]},flag\n{ROWS[13]},1\n{ROWS[14]},1\n"


def test_several_values_make_an_axis_of_variables(table, written):
    source = table([f"{LONG[0]},twice", *(f"{row},{2 * float(row.split(',')[2])}" for row in ROWS)])
    np.testing.assert_array_equal(source.read(), np.dstack([GRID, 2 * GRID]))
    assert source.roles == (Role.ITEM, Role.TIME, Role.VARIABLE)
    assert written(source, GRID[:, :, None], np.s_[:, :, :1]).splitlines() == LONG


def test_days_and_hours_are_one_axis_unless_both_are_named(table):
    places = itertools.product("ab", range(1, 5), range(24))
    text = ["site,day,hour,cars", *(f"{site},{day},{hour},{n % 17}" for n, (site, day, hour) in enumerate(places))]
    assert table(text).shape == (2, 96)
    source = table(text, index=("site", "day", "hour"), values="cars")
    np.testing.assert_array_equal(source.read(), np.arange(192).reshape(2, 4, 24) % 17)
    assert source.roles == (Role.ITEM, Role.TIME, Role.TIME)


def test_a_misspelled_label_is_named(table):
    rows = [
        f"{'nroth' if (day, site) == (3, 'north') else site},{day},1.5"
        for day in range(12)
        for site in ("north", "south")
    ]
    assert "misspelled: nroth" in table([LONG[0], *rows]).notes[-1]


def test_ratings_are_placed_by_their_identifiers_not_their_times(table):
    rows = [f"{n % 11},{n // 11},{GRID[n % 11, n // 11]},{10**9 + n**3}" for n in range(66)]
    np.testing.assert_array_equal(table(["userId,movieId,rating,timestamp", *rows]).read(), GRID)


def test_melted_quantities_keep_their_own_units(table):
    wide = pd.DataFrame({"year": range(2000, 2011), "air": GRID[:, 0], "pressure": 1000 + GRID[:, 1]})
    assert table(wide.melt("year", var_name="what").to_csv(index=False)).roles == (Role.TIME, Role.VARIABLE)


@pytest.mark.parametrize(
    "text, hints, message",
    [
        ([*LONG, "st1,1,5"], {}, "rows 3 and 68 are both for station st1, day 1.*data.index"),
        ([*LONG, *ROWS], {}, "data.index and data.values"),
        ([*LONG, *ROWS], {"index": ("station", "day"), "values": "value"}, "rows 2 and 68"),
        ([*LONG, ",1,5"], {}, "row 68 has no readable station"),
        (LONG, {"values": "station"}, "data.values=station is not a column of numbers"),
        (LONG, {"values": "rain"}, "data.values: there is no column rain"),
    ],
)
def test_errors_name_the_cause(table, text, hints, message):
    with pytest.raises(InputError, match=message):
        table(text, **hints)
