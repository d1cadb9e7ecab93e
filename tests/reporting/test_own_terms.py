"""Names, units and orientation, from each format to the previews, the figures and the terminal."""

from types import SimpleNamespace

import nibabel
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import trpca_cli
from trpca_cli.data.dataset import Header
from trpca_cli.reporting import pictures
from trpca_cli.reporting.canvas import Box, Canvas
from trpca_cli.reporting.results import Results
from trpca_cli.roles import Role
from trpca_cli.store.folder import Folder
from trpca_cli.store.labels import label_texts
from trpca_cli.store.previews import Series, Slices
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.figures import series
from trpca_cli.tasks.slice_previews import slices_of

RESTORE = "mode=restore data=file solver=tnn solver.max_iter=5"
#: As it should be drawn: it rises to the top, and less so to the right.
UPRIGHT = np.add.outer(10.0 * np.arange(12)[::-1], np.arange(14)).astype("f4")
LAT, LON = np.arange(12.0)[::-1], np.arange(14.0)


def preview_of(done, kind=Slices):
    assert done.code == 0, done.err
    with np.load(*done.folder.glob("trials/*.npz")) as members:
        return kind.read(members) if kind.is_among(members) else None


def texts_of(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def sea():
    coordinates = {"lat": ("lat", LAT, {"units": "degrees_north"}), "lon": ("lon", LON, {"units": "degrees_east"})}
    return xarray.DataArray(UPRIGHT, coordinates, ("lat", "lon"), "sst", {"units": "K"})


def netcdf_turned():
    sea()[::-1, ::-1].T.expand_dims(depth=[0.0, 5.0]).to_netcdf("in.nc")
    return "in.nc", "K", "lat °N", "lon °E"


def netcdf_section():
    section = sea().rename(lat="z", lon="lat").assign_coords(lat=LON, z=("z", -LAT, {"positive": "down", "units": "m"}))
    section[::-1].T.to_netcdf("in.nc")
    return "in.nc", "K", "z m", "lat"


def geotiff_south_up():
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, 30, 4e6)}
    with rasterio.open("in.tif", "w", "GTiff", 14, 12, 1, dtype="float32", **place) as file:
        file.write(UPRIGHT[::-1], 1)
        file.units = ["metres"]
    return "in.tif", "m", "northing m", "easting m"


def fits_image():
    fits.writeto("in.fits", UPRIGHT[::-1], fits.Header({"BUNIT": "Jy/beam"}))
    return "in.fits", "Jy/beam", "NAXIS2", "NAXIS1"


def nifti_face_first():
    nibabel.save(nibabel.Nifti1Image(np.dstack([UPRIGHT.T] * 3), np.diag([1.0, -1, 1, 1])), "in.nii")
    return "in.nii", "", "axis 1", "axis 0"


@pytest.mark.parametrize("write", [netcdf_turned, netcdf_section, geotiff_south_up, fits_image, nifti_face_first])
def test_pictures_are_upright_and_named_as_their_files_say(run, write):
    path, unit, down, across = write()
    preview = preview_of(run(f"{RESTORE} data.path={path}"))
    np.testing.assert_array_equal(preview.slider.values[0, ..., 0], UPRIGHT)
    assert [f"{side.name} {side.unit}".strip() for side in (preview.down, preview.across)] == [down, across]
    assert preview.unit == unit


def test_a_real_ct_lies_as_it_is_stored_in_hounsfield_units(run, shared):
    done = run(f"{RESTORE} data.path={shared}/data/more/dicom_ct data.crop=[200:230,200:220,:2]")
    preview = preview_of(done)
    np.testing.assert_array_equal(preview.slider.values[0, ..., 0], done.array("recovered")[..., 0])
    assert preview.unit == "HU" and preview.down.labels[0] == 200


def test_figures_of_the_command_and_of_python_have_the_names_and_north_up(run):
    data = sea()[::-1].expand_dims(time=pd.date_range("2020-02-01", periods=4)).copy()
    data[2, 3:6, 4:8] = np.nan
    data.to_netcdf("sea.nc")
    (drawing,) = pictures.slices(Results(Folder(run(f"{RESTORE} data.path=sea.nc").folder)))
    for figure in (drawing.figure, trpca_cli.restore(data).plot()):
        assert {"time 2020-02-03", "lat (°N)", "lon (°E)", "sst (K)", "± of the 90% interval (K)"} <= {
            *texts_of(figure)
        }
        is_gap = (np.asarray(figure.axes[0].images[0].get_array()) == 217).all(axis=2)
        assert np.array_equal(is_gap, np.isnan(data[2, ::-1]))


def test_a_picture_is_saved_the_right_way_up():
    canvas, picture = Canvas(1, 1), np.arange(12, dtype="u1").reshape(2, 2, 3) * 20
    canvas.picture(picture, Box(0, 0, 1, 1))
    drawn = FigureCanvasAgg(canvas.figure)
    drawn.draw()
    np.testing.assert_array_equal(np.asarray(drawn.buffer_rgba())[25::50, 25::50, :3], picture)


def test_a_tiled_restore_gives_the_coordinates_of_the_whole_file(run, monkeypatch):
    for name in ("_LIBRARIES", "_DRAWING"):
        monkeypatch.setattr(f"trpca_cli.config.job.{name}", 0)
    lat, lon = np.arange(80) / 10, np.arange(90) / 10
    values = np.add.outer(100 * lat, lon)[None].repeat(8, 0).astype("f4")
    values[5, 72:76, 80:84] = np.nan
    coordinates = {"time": pd.date_range("2020-02-01", periods=8), "lat": lat, "lon": lon}
    xarray.DataArray(values, coordinates, name="sst", attrs={"units": "degC"}).to_netcdf("big.nc")
    done = run("mode=restore data=file data.path=big.nc solver=gp solver.outliers=false memory=2MB")
    preview = preview_of(done)
    assert done.row["tiles"] > 1 and preview.unit == "°C" and preview.featured.names() == ["2020-02-06"]
    rows, columns = preview.down.labels[preview.slider.rows], preview.across.labels[preview.slider.columns]
    is_kept = preview.slider.flags[..., 0] == 0
    expected = np.broadcast_to(100 * rows + columns, is_kept.shape)
    np.testing.assert_allclose(preview.slider.values[..., 0][is_kept], expected[is_kept], rtol=1e-6)
    assert preview.down.labels[0] > preview.down.labels[-1] > 0


@given(st.sampled_from(["scattered", "even rows", "odd rows"]), st.integers(0, 99))
def test_a_thinned_picture_keeps_the_share_of_fills_and_a_lone_finding(gaps, seed):
    rng, shape = np.random.default_rng(seed), (1000, 40, 1)
    flags = (rng.random(shape) < 0.15).astype("u1") * (gaps == "scattered")
    if gaps != "scattered":
        flags[gaps == "odd rows" :: 2] = 1
    flags[rng.integers(1000), rng.integers(40)] = 2
    values, fit = np.arange(flags.size, dtype="f4").reshape(shape), SimpleNamespace(result=SimpleNamespace(denoised=0))
    outcome = Outcome(fit, np.where(flags == 1, np.nan, values), values, 0 * values, None, None, flags, 1.0 * flags)
    shown = slices_of(outcome, Header(shape, (Role.SPACE, Role.SPACE, None), ""), None).slider
    assert shown.flags.size < flags.size and np.mean(shown.flags == 1) == pytest.approx(np.mean(flags == 1), abs=0.02)
    assert np.count_nonzero(shown.flags == 2) == 1
    assert np.array_equal(shown.values[..., 0], 40 * shown.rows + shown.columns)


def test_the_figure_of_a_table_has_every_variable_over_the_whole_record(run):
    values = np.sin(np.arange(500)[:, None] / 9 + np.arange(9))
    values[::7, 1:] = np.nan
    pd.DataFrame(values, pd.RangeIndex(500, name="time"), list("abcdefghi")).to_csv("log.csv")
    done = run(f"{RESTORE} data.path=log.csv data.period=null")
    (drawing,) = series(Results(Folder(done.folder)))
    assert [axes.get_title("left")[0] for axes in drawing.figure.axes] == list("abcdefghi")
    np.testing.assert_allclose(drawing.figure.axes[3].lines[0].get_ydata(), values[:, 3], atol=1e-6)
    assert preview_of(done) is None


def test_a_record_too_long_for_the_page_keeps_its_most_changed_stretch_and_says_so(run, monkeypatch):
    monkeypatch.setattr("trpca_cli.tasks.restore.previews._MOST_ENTRIES", 100)
    line = np.sin(np.arange(700) / 9)
    line[500:600:3] = np.nan
    np.save("thin.npy", line.reshape(1, 1, -1))
    preview = preview_of(run("mode=restore data=file data.path=thin.npy"), Series)
    assert list(preview.series_steps[0, [0, -1]]) == ["500", "599"] and "100 of 700 steps" in preview.left_out(1)


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (np.array([36.01, 36.03], "f4"), ["36.01", "36.03"]),
        (np.array([4000000.5, 4000001]), ["4000000.5", "4000001"]),
        (np.array(["2020-01-01T06", "2020-01-02"], "M8[ns]"), ["2020-01-01 06:00", "2020-01-02 00:00"]),
    ],
)
def test_labels_have_the_digits_that_tell_them_apart(labels, texts):
    assert label_texts(labels) == texts


def test_the_terminal_leads_with_the_outcome_and_keeps_warnings_but_no_details(run):
    data = sea().expand_dims(time=8).copy() + np.random.default_rng(0).normal(size=(8, 12, 14))
    data.attrs["units"], data[2, 3:6, 4:8] = "K", np.nan
    data.to_netcdf("sea.nc")
    done = run("mode=restore data=file data.path=sea.nc data.fill=-999")
    lines, page = done.out.splitlines(), (done.folder / "report.html").read_text()
    assert lines[0].startswith("Gaps filled: 12.") and f" {done.row['holdout_rmse']:.3g} K " in lines[1]
    assert lines[2] == f"Restored: {done.folder / 'restored.nc'}" and "matches no entry" in done.out
    for detail in ("Each model predicted", "hidden from a second fit"):
        assert detail not in " ".join(done.out.split()) and detail in page and detail in done.row["notes"]
