"""`restore` gives the command's answer, in the input's own type and labels."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from trpca_cli import restore
from trpca_cli.config.tiling import Tiling
from trpca_cli.flags import Flag


def sea(seed, damage=()):
    rng = np.random.default_rng(seed)
    values = (18 + 20 * gaussian_filter(rng.normal(size=(8, 24, 28)), 2)).astype("f4")
    values += rng.normal(0, 0.02, values.shape).astype("f4")
    values[gaussian_filter(rng.normal(size=values.shape), (0, 1, 1)) > 0.3] = np.nan
    places = {"land": np.s_[:, :9, :10], "code": np.s_[3, 15:18, 15:18], "frame": np.s_[5], "speck": np.s_[1, 20, 5]}
    for name, value in (("speck", 26), ("frame", 15), ("code", -9999), ("land", np.nan)):
        if name in damage:
            values[places[name]] = value
    coords = {"time": pd.date_range("2020", periods=8), "lat": np.linspace(30, 35, 24), "lon": np.linspace(0, 6, 28)}
    return xr.DataArray(values, coords, name="sst", attrs={"units": "degC"})


def weather(seed=0):
    rng, hours = np.random.default_rng(seed), np.arange(240)
    numbers = np.c_[12 + 5 * np.sin(hours / 3.82), 60 - 20 * np.sin(hours / 3.82 + 1)] + rng.normal(0, 0.3, (240, 2))
    frame = pd.DataFrame(numbers, columns=["air", "humidity"]).mask(rng.random((240, 2)) < 0.1)
    return frame.assign(sky=rng.choice(["clear", "grey"], 240)).set_index(
        pd.date_range("2021", periods=240, freq="h", name="time")
    )


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 99), damage=st.sets(st.sampled_from(["land", "code", "frame", "speck"])))
def test_the_command_python_and_one_tile_agree(run, monkeypatch, seed, damage):
    data = sea(seed, damage)
    data.to_netcdf(name := f"sea{seed}{len(damage)}{''.join(sorted(damage))}.nc")
    line, result = f"mode=restore data=file data.path={name} save_arrays=true", restore(data, threads=1)
    whole = run(line)
    with monkeypatch.context() as patch:
        patch.setattr("trpca_cli.running.plan.needs_tiles", lambda *_: True)
        patch.setattr("trpca_cli.tasks.restore.tiled.stages._tiling", lambda *_: Tiling(data.shape, (1, 1, 1)))
        tile = run(line)
    assert tile.row["tiles"] == 1 and "tiles" not in whole.row
    for done in (whole, tile):
        np.testing.assert_array_equal(done.array("flags"), result.flags)
        np.testing.assert_array_equal(xr.load_dataarray(done.folder / "restored.nc"), result.data)
    np.testing.assert_allclose(
        whole.array("uncertainty")[result.flags == 1], (result.upper - result.data).values[result.flags == 1], atol=1e-5
    )
    assert whole.row["holdout_rmse"] == pytest.approx(result.errors["rmse"].item())


def test_labels_are_kept_land_stays_empty_and_only_clear_damage_is_replaced():
    data = sea(0, ["land", "code", "speck"])
    before, result = data.copy(), restore(data)
    xr.testing.assert_identical(data, before)
    xr.testing.assert_identical(result.data.where(result.flags % 3 == 0), data.where(result.flags % 3 == 0))
    assert (result.flags[:, :9, :10] == Flag.EMPTY).all() and result.flags[1, 20, 5] == Flag.SUSPECT
    assert (result.flags[3, 15:18, 15:18] == Flag.REPLACED).all() and result.data.min() > 10
    assert list(result.suspects) == ["time", "lat", "lon", "value", "expected", "flag", "action"]
    assert np.isfinite(restore(data, domain="all").data).all()
    assert restore(data, outliers=True).data[1, 20, 5] < 22
    assert isinstance(result.plot(), Figure) and len(repr(result)) < 120 and "9 replaced" in repr(result)


@pytest.mark.parametrize("form", ["indexed", "column", "shuffled", "long"])
def test_a_frame_is_restored_as_its_file_is(run, form):
    frame = weather()
    frame = {
        "indexed": frame,
        "column": frame.reset_index(),
        "shuffled": frame.sample(frac=1, random_state=0).iloc[5:],
        "long": frame.drop(columns="sky").melt(ignore_index=False).reset_index(),
    }[form]
    frame.to_csv("table.csv", index=frame.index.name is not None)
    done, result = run("mode=restore data=file data.path=table.csv"), restore(frame, threads=1)
    numbers = frame.select_dtypes("number").columns
    np.testing.assert_allclose(result.data[numbers], pd.read_csv(done.folder / "restored.csv")[numbers], rtol=1e-4)
    pd.testing.assert_frame_equal(result.data.mask(frame.isna()), frame)
    pd.testing.assert_frame_equal(result.flags[numbers] == Flag.FILLED, frame[numbers].isna())
    pd.testing.assert_frame_equal(result.errors, pd.read_csv(done.folder / "errors.csv"), rtol=1e-3)
    assert isinstance(result.plot(), Figure)


def test_a_mask_goes_by_a_frames_labels():
    frame = weather().ffill().bfill()
    mask = pd.DataFrame({"air": np.arange(240) != 100}, frame.index)
    assert np.argwhere(restore(frame, mask=mask).flags[["air", "humidity"]]).tolist() == [[100, 0]]


@pytest.mark.parametrize("kind", [np.asarray, pd.Series, xr.DataArray, np.ma.masked_invalid])
def test_one_axis_restores(kind):
    truth = np.sin(np.arange(300) / 9)
    data = kind(np.where(np.arange(300) % 37 > 33, np.nan, truth))
    result = restore(data)
    assert all(type(each) is type(data) and each.shape == (300,) for each in (result.data, result.flags, result.lower))
    assert np.abs(np.asarray(result.data) - truth).max() < 0.05 and isinstance(result.plot(), Figure)


def test_files_with_one_axis_and_with_three_of_time_restore(run, smooth):
    truth = np.sin(np.arange(300) / 9)
    np.save("series.npy", np.where(np.arange(300) % 37 > 33, np.nan, truth))
    for keys in ("", "data.roles=[time]"):
        np.testing.assert_allclose(
            run(f"mode=restore data=file data.path=series.npy {keys}", figures=True).array("restored"), truth, atol=0.05
        )
    np.save("times.npy", np.where(np.random.default_rng(0).random(smooth.shape) < 0.1, np.nan, smooth))
    done = run("mode=restore data=file data.path=times.npy data.roles=[time,time,time]", figures=True)
    assert done.code == 0 and np.abs(done.array("restored") - smooth).max() < 2


@pytest.mark.parametrize("dtype", ["u1", "i2", "u8"])
def test_fills_of_integers_stay_within_their_type(dtype):
    top, rows = min(np.iinfo(dtype).max, 2**40), np.linspace(-1, 1, 41)
    dome = top * 1.2 * np.exp(-(rows[:, None] ** 2) - rows**2)
    data = dome.clip(max=top).astype(dtype)
    result = restore(data, roles=["space", "space"], mask=dome < top)
    assert result.data.dtype == data.dtype and (result.data[dome > top] > 0.9 * top).all()
    np.testing.assert_array_equal(result.data[dome < top], data[dome < top])


def test_nullable_columns_keep_their_types():
    frame = weather().assign(
        air=lambda frame: frame["air"].round().astype("Int64"), humidity=lambda frame: frame["humidity"].astype("f4")
    )
    result = restore(frame)
    assert result.data.dtypes.equals(frame.dtypes) and result.data.notna().all().all()


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda frame: frame.assign(air=frame["air"].astype(object).fillna("low")), {}, "column 'air' has 'low'"),
        (lambda frame: frame.assign(humidity=frame["humidity"].fillna(np.inf)), {}, "column humidity is infinite"),
        (lambda frame: frame[["sky"]], {}, "holds no numbers"),
        (lambda frame: frame, {"mask": np.ones(7, bool)}, "mask has shape"),
        (lambda frame: frame, {"roles": ["time", "row"]}, "row is not a role"),
        (lambda frame: frame, {"outliers": "some"}, "outliers"),
        (lambda frame: frame, {"period": 1}, "period"),
        (lambda frame: frame.to_xarray(), {}, "air, humidity"),
        (lambda frame: np.full((4, 4), np.nan), {}, "every entry is missing"),
    ],
)
def test_bad_input_names_its_cause(change, keys, message):
    with pytest.raises(ValueError, match=message):
        restore(change(weather()), **keys)


def test_progress_shows_only_on_request_where_nobody_watches(capsys):
    restore(sea(0))
    assert not capsys.readouterr().err
    restore(sea(0), progress=True)
    assert "iterations" in capsys.readouterr().err


@pytest.mark.parametrize("spelling", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}])
def test_the_rows_that_are_left_in_a_list_of_suspects_are_replaced(run, spelling):
    data = sea(0)
    data[1, 20, 5], data[6, 7, 21] = 26, 27
    data.to_netcdf("sea.nc")
    suspects = pd.read_csv(run("mode=restore data=file data.path=sea.nc").folder / "suspects.csv")
    assert set(suspects["value"]) == {26, 27}
    suspects[suspects["value"] == 27].round(4).to_csv("edited.csv", index=False, **spelling)
    restored = run("mode=restore data=file data.path=sea.nc data.mask=edited.csv data.crop=[:,2:]").array("recovered")
    assert restored[1, 18, 5] == 26 and restored[6, 5, 21] < 22
    suspects.assign(lat=99).to_csv("other.csv", index=False)
    refused = run("mode=restore data=file data.path=sea.nc data.mask=other.csv")
    assert refused.code == 2 and "row 2: the lat '99' is not in the data" in refused.err


def test_suspects_lead_back_to_their_rows(run):
    frame = weather().tz_localize("Europe/Paris").rename_axis(None)
    frame.iloc[130, 1] = 900
    assert restore(frame).suspects["index"].item() == frame.index[130]
    frame = frame.reset_index(drop=True)
    assert restore(frame).suspects["index"].item() == 130
    frame.to_csv("sky.csv", index=False)
    listed = run("mode=restore data=file data.path=sky.csv").folder / "suspects.csv"
    assert run(f"mode=restore data=file data.path=sky.csv data.mask={listed}").array("recovered")[130, 1] < 100


@pytest.mark.parametrize("dtype", ["f4", object, pd.SparseDtype(float), "Float32"])
def test_a_fill_is_matched_in_each_columns_own_type_and_shuffled_rows_keep_their_order(dtype):
    truth = pd.Series(np.sin(np.arange(200) / 9))
    given = truth.mask(truth.index % 7 == 3, -999.9).astype(dtype).sample(frac=1, random_state=0)
    result = restore(given, fill=np.float64(-999.9)).data
    assert result.dtype == given.dtype and result.index.equals(given.index)
    assert np.abs(np.asarray(result.sort_index(), float) - truth).max() < 0.02
