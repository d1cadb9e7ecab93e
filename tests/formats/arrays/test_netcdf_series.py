import numpy as np
import pandas as pd
import pytest
import xarray

from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, open_source

DAYS, ROWS, COLUMNS = np.ogrid[:8, :9, :10]
TRUTH = xarray.DataArray(
    280 + DAYS + np.sin(ROWS / 4) + COLUMNS / 5,
    {"time": pd.date_range("2020-01-01", periods=8), "lat": np.arange(9.0), "lon": np.arange(10.0)},
    ("time", "lat", "lon"),
    name="sst",
)
#: Each file's days, under names that do not sort by time.
PARTS = {"c.nc": slice(0, 3), "a.nc": slice(3, 4), "b.nc": slice(4, 8)}


def save(folder, array, parts=PARTS, **encoding):
    for name, days in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        array.isel(time=days).to_dataset().assign_attrs(title=name).to_netcdf(folder / name, encoding={"sst": encoding})
    return folder


def joined(folder):
    return xarray.concat(map(xarray.load_dataarray, folder.rglob("*.nc")), "time").sortby("time")


@pytest.mark.parametrize("order", [("time", "lat", "lon"), ("lat", "lon", "time")])
@pytest.mark.parametrize("days", [slice(None), slice(1, 8, 3)])
def test_files_are_joined_by_their_times_and_written_back_each_with_its_own(tmp_path, order, days):
    array = TRUTH.transpose(*order)
    source = open_source(save(tmp_path / "in", array))
    np.testing.assert_array_equal(source.read(), array)
    region = tuple(days if dim == "time" else slice(None) for dim in order)
    target = source.write(source.read(region) + 1, region, tmp_path)
    xarray.testing.assert_equal(joined(target), array.isel(time=days) + 1)
    assert xarray.load_dataset(target / "b.nc").title == "b.nc"


@pytest.mark.parametrize("has_times", [True, False])
def test_maps_without_an_axis_of_time_are_stacked(tmp_path, has_times):
    names = {f"{8 - day}.nc" if has_times else f"{8 - day}_202001{day + 1:02}.nc": day for day in range(8)}
    source = open_source(save(tmp_path / "in", TRUTH if has_times else TRUTH.drop_vars("time"), names))
    assert source.roles == ("time", "space", "space")
    np.testing.assert_array_equal(source.coords["time"], TRUTH.time)
    np.testing.assert_array_equal(source.read(), TRUTH)
    target = source.write(source.read() + 1, (), tmp_path)
    np.testing.assert_array_equal([xarray.load_dataarray(target / name) for name in names], TRUTH + 1)


def test_each_file_has_its_own_packing_and_so_its_own_fill(tmp_path):
    for number, (name, days) in enumerate(PARTS.items(), 1):
        packing = {"dtype": "i2", "scale_factor": 0.001 * number, "add_offset": 280.0, "_FillValue": 32767}
        save(tmp_path / "in", TRUTH.where(TRUTH.lat > 0, 280 - 32.0 * number), {name: days}, **packing)
    source = open_source(tmp_path / "in", hints=Hints(fill=-32000))
    assert (source.read()[:, 0] == -32000).all()
    restored = joined(source.write(source.read(), (), tmp_path))
    xarray.testing.assert_equal(restored, joined(tmp_path / "in"))


@pytest.mark.parametrize(
    "other, message",
    [
        (TRUTH, "times of .* overlap"),
        (TRUTH.rename("wind"), "different variables"),
        (TRUTH[:, :5], "mixed sizes"),
        (TRUTH.assign_coords(lat=TRUTH.lat + 1), "z.nc has another lat"),
    ],
)
def test_files_that_form_no_series_are_refused(tmp_path, other, message):
    other.to_netcdf(save(tmp_path, TRUTH) / "z.nc")
    with pytest.raises(InputError, match=message):
        open_source(tmp_path)


def test_a_pattern_is_one_series_unless_it_is_swept(run, tmp_path):
    holed = TRUTH.where((TRUTH.time != TRUTH.time[3]) | (TRUTH.lat != 4))
    save(tmp_path, holed, {"2020/1.nc": slice(0, 4), "2021/1.nc": slice(4, 8)})
    line = "mode=restore data=file data.path=**/1.nc solver=gp"
    xarray.testing.assert_allclose(joined(run(line, into="out").folder / "restored"), TRUTH, atol=0.05)
    assert "already" in run(line, into="out").err
    assert len(run("mode=restore data=file data.path=20*/1.nc solver=gp", "-m").rows) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda one: one.assign_attrs(units="degC"), "different units"),
        (lambda one: one.assign_coords(lat=one.lat + 4), "another lat"),
        (lambda one: one.assign_coords(height=one.height + 60), "another height"),
    ],
)
def test_files_in_other_units_or_other_places_are_no_series(tmp_path, change, cause):
    array = TRUTH.assign_attrs(units="K").assign_coords(
        lat=5.5e6 + TRUTH.lat / 2, height=(("lat", "lon"), TRUTH[0].data)
    )
    save(tmp_path, array)
    save(tmp_path, change(array), {"b.nc": PARTS["b.nc"]})
    with pytest.raises(InputError, match=cause):
        open_source(tmp_path)


@pytest.mark.parametrize(("calendar", "step"), [("noleap", 1), ("360_day", 1), ("standard", -1)])
def test_model_calendars_and_falling_times_give_the_order_too(tmp_path, calendar, step):
    days = xarray.date_range("2020-01-01", periods=8, calendar=calendar)
    array = TRUTH.assign_coords(time=days)[::step]
    np.testing.assert_array_equal(open_source(save(tmp_path, array)).read(), array)
