import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, open_source
from trpca_cli.roles import Role

HOURS = pd.date_range("2019-12-31 02:30", periods=60, freq="h")
DAYS = pd.date_range("2019-12-20", periods=60)
MONTHS = pd.date_range("2015-01-01", periods=60, freq="MS")
VALUES = np.random.default_rng(0).normal(15, 3, (60, 2)).round(2)
SERIALS = (HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
STAMPS = {
    **{
        form: ("time", times.strftime(form))
        for times, forms in (
            (HOURS, ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%Y%m%d%H%M"]),
            (HOURS, ["%d.%m.%Y %H:%M:%S", "%Y%m%d%H", "%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M+01:00"]),
            (DAYS, ["%Y/%m/%d", "%d-%b-%y", '"%B %d, %Y"', "%d %b %Y", "%Y%m%d", "%Y%j", "%d%b%Y", "%m-%d-%Y"]),
            (MONTHS, ["%Y-%m", "%b %Y", "%b-%y", "%Y%m", "%m/%Y", "%YM%m", "%d/%m/%Y ", "%m/%d/%Y"]),
            (pd.date_range("2000", periods=60, freq="min"), ["%H:%M", "%I:%M:%S %p"]),
            (pd.date_range("2019-01-07", periods=60, freq="7D"), ["%G-W%V"]),
        )
        for form in forms
    },
    "quarters": ("period", [f"Q{n % 4 + 1} {2000 + n // 4}" for n in range(60)]),
    "years": ("Year", range(1950, 2010)),
    "seconds elapsed": ("Time (s)", np.arange(60) / 4),
    "Unix": ("when", HOURS.as_unit("s").astype(int)),
    "Unix ms": ("ts", HOURS.as_unit("ms").astype(int)),
    "Excel": ("Date", SERIALS.round(6)),
    "start and end": ("TIMESTAMP_START,TIMESTAMP_END", HOURS.strftime("%Y%m%d%H00,%Y%m%d%H59")),
    "day of year": ("Year,DoY,Hour", HOURS.strftime("%Y,%j,%H.5")),
    "parts": ("year,month,day,hour,min", HOURS.strftime("%Y,%m,%d,%H,%M")),
    "named zone": ("time", HOURS.strftime("%Y-%m-%d %H:%M EST")),
    "buoy": ("YY,MM,DD,hh,mm", HOURS.strftime("%Y,%m,%d,%H,%M")),
    "hhmm": ("year,doy,time", HOURS.strftime("%Y,%j,%H%M")),
    "date and clock": ("Date,Time", HOURS.strftime("%d/%m/%Y,%H:%M")),
    "date and hour": ("date,hour", HOURS.strftime("%Y-%m-%d,%H")),
    "month names": ("year,month", MONTHS.strftime("%Y,%B")),
    "a constant site": ("site,date", DAYS.strftime("DE-Tha,%Y-%m-%d")),
}


def lines(title, stamps, rows=range(60)):
    return [f"{title},a,b", *(f"{stamps[row]},{VALUES[row, 0]},{VALUES[row, 1]}" for row in rows)]


@pytest.mark.parametrize("style", STAMPS)
def test_stamps_order_the_rows_and_are_no_data(table, style):
    rows = np.random.default_rng(1).permutation(np.delete(np.arange(60), [7, 8]))
    source = table(lines(*STAMPS[style], rows))
    expected = VALUES.copy()
    expected[7:9] = np.nan
    np.testing.assert_array_equal(source.read(), expected)
    assert source.roles == (Role.TIME, Role.VARIABLE)
    assert "skips steps (2)" in " ".join(source.notes)


def test_labels_are_spelled_as_in_the_file(table):
    array = table(lines(*STAMPS["day of year"])).array
    assert array.dims == ("Year DoY Hour", "column")
    assert (array["Year DoY Hour"].values[0], list(array["column"].values)) == ("2019 365 02.5", ["a", "b"])


@given(st.permutations(range(12)), st.integers(3, 8))
def test_rows_go_back_in_the_order_of_the_file(tmp_path_factory, order, skipped):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    frame = pd.DataFrame(VALUES[:12], DAYS[:12], ["a", "b"]).iloc[[row for row in order if row != skipped]]
    frame.assign(b=frame.b.where(frame.index != DAYS[2])).to_csv(path)
    source = open_source(path)
    assert "no row for some time steps (1)" in source.check_writable(())[0]
    assert source.write(VALUES[:12], (), path.parent).read_text() == frame.to_csv()


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2024-01-01", periods=60),
        pd.DatetimeIndex([d + pd.Timedelta(hours=h) for d in DAYS[:6] for h in range(8, 18)]),
    ],
)
def test_nights_and_weekends_are_not_added_but_a_lost_row_is(table, times):
    source = table(lines("time", times, np.delete(np.arange(60), 22)))
    assert np.isnan(source.read()[:, 0]).nonzero()[0].tolist() == [22]
    assert source.shape == (60, 2)
    assert "uneven" in " ".join(source.notes)


def test_a_long_pause_is_named(table):
    source = table(lines("time", [*DAYS[:30].date, *(DAYS[30:] + pd.Timedelta("3000D")).date]))
    assert source.shape == (60, 2)
    assert "from 2020-01-18 to 2028" in " ".join(source.notes)


@pytest.mark.parametrize("stamps", [["22:00", "23:00", "00:00", "01:00"], ["Nov", "Dec", "Jan", "Feb"], [22, 23, 0, 1]])
def test_a_clock_may_come_round(table, stamps):
    np.testing.assert_array_equal(table(lines("hour", stamps, range(4))).read(), VALUES[:4])


def test_dates_that_could_be_in_two_orders_are_refused(table):
    text = lines("date", ["03/05/2024", "01/09/2024", "08/02/2024", "05/07/2024"], range(4))
    with pytest.raises(InputError, match=r"day or the month first.*data\.index"):
        table(text)
    np.testing.assert_array_equal(table(text, index=()).read(), VALUES[:4])


def test_a_row_without_its_stamp_keeps_its_place(table):
    source = table(lines("date", [*DAYS.date[:20], "", *DAYS.date[21:]]))
    np.testing.assert_array_equal(source.read(), VALUES)
    assert "missing" in " ".join(source.notes)


def test_a_last_row_with_only_its_stamp_is_a_row_of_gaps(table):
    assert table([*lines("time", HOURS, range(5)), f"{HOURS[5]},,", "Source: our lab,,"]).shape == (6, 2)


@pytest.mark.parametrize(
    "text, roles, shape",
    [
        ("1,2\n3,5\n", (None, None), (2, 2)),
        ("a,b\n1,2\n3,5\n", (None, Role.VARIABLE), (2, 2)),
        ("name,a,b\nx,1,2\ny,3,5\n", (Role.ITEM, Role.VARIABLE), (2, 2)),
        ("a,PatientID,b\n1,907,2\n3,114,5\n", (Role.ITEM, Role.VARIABLE), (2, 2)),
        ("age,time,T\n61,300,20.5\n55,12,21.5\n70,95,19\n", (None, Role.VARIABLE), (3, 3)),
        ("hr,Mo,second\n72,3,1\n95,1,7\n64,2,4\n", (None, Role.VARIABLE), (3, 3)),
        ("year,min,max\n2001,3,9\n2002,1,7\n2003,2,4\n", (Role.TIME, Role.VARIABLE), (3, 2)),
        ("land,2003,2002,2001\nx,1,2,4\ny,3,5,6\n", (Role.VARIABLE, Role.TIME), (2, 3)),
        ("land,1/30/20,1/31/20,2/1/20\nx,1,2,4\ny,3,5,6\n", (Role.VARIABLE, Role.TIME), (2, 3)),
        ("land,code,1960,1961,1962,1963\nx,X,,1,2,4\ny,Y,,3,5,6\n", (Role.VARIABLE, Role.TIME), (2, 3)),
        ("land,lat,X2001,X2002,X2003\nx,50.5,1,2,4\ny,12.5,3,5,6\n", (Role.VARIABLE, Role.TIME), (2, 3)),
        ("sample,1700,1800,1900,2000\nx,9,1,2,4\ny,1,3,5,6\n", (Role.ITEM, Role.VARIABLE), (2, 4)),
        ("year,a,b\n2001,1,2\n2002,3,5\nTotal,4,7\nAverage,2,3.5\n", (Role.TIME, Role.VARIABLE), (2, 2)),
        ("year,Jan,Feb,Mar\n2001,1,2,4\n2002,3,5,6\n", (Role.TIME, Role.TIME), (2, 3)),
        ("202101011230,1,2\n202101011300,3,5\n202101011330,3,4\n", (Role.TIME, Role.VARIABLE), (3, 2)),
        ("date,flow\n2021-01-01,1\n2021-01-02,\n2021-01-03,4\n", (Role.TIME, Role.VARIABLE), (3, 1)),
        (lines("depth", np.arange(60) / 2), (None, Role.VARIABLE), (60, 2)),
        (lines("wavelength", range(400, 460)), (Role.BAND, Role.VARIABLE), (60, 2)),
        ([f"{1e9 + n},{1e9 + 2 * n}" for n in range(20)], (None, None), (20, 2)),
    ],
)
def test_roles(table, text, roles, shape):
    source = table(text)
    assert (source.roles, source.shape) == (roles, shape)


def test_the_index_can_be_named_or_denied(table):
    text = lines("year", range(1950, 2010))
    assert table(text, index=()).shape == (60, 3)
    assert table(text, index=("A",)).coords["column"] == ["year", "b"]
    assert table(",1,2\n7,4,5\n3,1,9\n", index=()).shape == (3, 3)
    assert table(",1,2\n7,4,5\n3,1,9\n", index=("1",)).shape == (2, 2)
    with pytest.raises(InputError, match=r"data\.index: there is no column day\. The columns are year, a, b"):
        table(text, index=("day",))


@pytest.mark.parametrize("mask", ["0,0\n1,0\n0,0\n0,0\n", "b,a\n0,0\n0,1\n0,0\n0,0\n", "0,0,0\n0,1,0\n0,0,0\n0,0,0\n"])
def test_a_mask_follows_the_rows_of_the_file(table, tmp_path, mask):
    source = table(lines("year", [2005, 2003, 2001, 2002], range(4)))
    (tmp_path / "mask.csv").write_text(mask)
    np.save(tmp_path / "mask.npy", np.arange(8).reshape(4, 2) == 2)
    for name in ("mask.csv", "mask.npy"):
        assert source.read()[source.aligned(open_source(tmp_path / name)).read() == 1].tolist() == [VALUES[1, 0]]


def test_a_flux_tower_as_it_is_downloaded(shared, tmp_path):
    path = shared / "data/tables/flux_tower.txt"
    source = open_source(path, hints=Hints(fill=-9999))
    np.testing.assert_array_equal(source.read(), pd.read_csv(path, sep="\t", skiprows=[1]).iloc[:, 3:])
    assert source.roles == (Role.TIME, Role.VARIABLE)
    values = np.where(source.read() == -9999, np.nan, source.read())
    assert source.write(values, (), tmp_path).read_bytes() == path.read_bytes()


def autumn(zone, step, start="2023-10-27"):
    """Two weeks in which summer time ends both in Europe and in North America."""
    return pd.date_range(start, periods=pd.Timedelta("14D") // pd.Timedelta(step), freq=step, tz=zone)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M %Z", "%Y-%m-%d %H:%M", "%Y%m%d%H%M", "%Y-%m-%d,%H:%M"])
@pytest.mark.parametrize("zone, step", [("America/Chicago", "20min"), ("Europe/London", "1h")])
def test_the_repeated_hour_follows_the_hour_before_it(table, zone, step, form, way):
    stamps = autumn(zone, step).strftime(form)
    rows = [f"{stamp},{n}.5,{-n}.5" for n, stamp in enumerate(stamps)]
    source = table(["date," * ("," in form) + "time,a,b", *rows[::way]])
    np.testing.assert_array_equal(source.read()[:, 0], np.arange(len(stamps)) + 0.5)
    assert not any("skips" in note or "uneven" in note for note in source.notes)


def test_a_year_of_local_time_has_no_gap_in_spring(table):
    stamps = pd.date_range("2023-03-20", "2023-11-01", freq="1h", tz="Europe/Berlin").strftime("%Y-%m-%d %H:%M")
    source = table(["time,a,b", *(f"{stamp},{n}.5,{-n}.5" for n, stamp in enumerate(stamps))])
    np.testing.assert_array_equal(source.read()[:, 0], np.arange(len(stamps)) + 0.5)


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M %Z", "%Y-%m-%d %H:%M"])
@pytest.mark.parametrize("by_site", [True, False])
def test_each_series_of_a_long_table_has_its_repeated_hour(table, form, by_site):
    stamps = autumn("America/New_York", "1h").strftime(form)
    places = [(site, n) for site in range(3) for n in range(len(stamps))]
    places.sort(key=lambda place: place[not by_site])
    source = table(["site,time,value", *(f"{'ABC'[site]},{stamps[n]},{n + site / 4}" for site, n in places)])
    np.testing.assert_array_equal(source.read(), np.arange(len(stamps)) + np.arange(3)[:, None] / 4)


def test_a_step_back_on_a_day_when_no_clock_changes_is_no_repeated_hour(table):
    stamps = list(pd.date_range("2023-07-12", periods=60, freq="20min"))
    source = table(["time,a,b", *(f"{stamp},1.5,2.5" for stamp in stamps[:30] + stamps[27:])])
    assert "repeated values (3)" in " ".join(source.notes)
