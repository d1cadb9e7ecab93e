"""Every format goes through a tiled restore, read and written in many pieces."""

import av
import numpy as np
import pytest
import rasterio
import segyio
import tifffile
import xarray
from astropy.io import fits
from PIL import Image

from trpca_cli.formats import open_source

ROWS, COLUMNS, DEPTH = np.ogrid[:44, :36, :10]
TRUTH = (120 + 60 * np.sin(ROWS / 9) * np.cos(COLUMNS / 11) + 2 * DEPTH).round()
KNOWN = np.random.default_rng(0).random(TRUTH.shape[:2]) > 0.03
DAMAGED = np.where(KNOWN[..., None], TRUTH, 1)


def save_video(path, array):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, width=array.shape[1], height=array.shape[0], pix_fmt="gray")
        for frame in np.moveaxis(array, 2, 0).astype(np.uint8, order="C"):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def save_frames(path, array):
    path.mkdir()
    for number, frame in enumerate(np.moveaxis(array, 2, 0).astype(np.uint8)):
        Image.fromarray(frame).save(path / f"{number}.png")


def save_map(path, array):
    layout = {"height": 44, "width": 36, "count": array.shape[2], "tiled": True, "blockxsize": 16, "blockysize": 16}
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 5e6)}
    with rasterio.open(path, "w", dtype="int16", compress="deflate", **layout, **place) as file:
        file.write(np.moveaxis(array, 2, 0).astype(np.int16))


def save_scenes(path, array):
    path.mkdir()
    for number in range(array.shape[2]):
        save_map(path / f"{number}.tif", array[..., [number]])


def save_series(path, array):
    path.mkdir()
    for start in range(0, array.shape[2], 4):
        xarray.DataArray(array[..., start : start + 4], dims=("y", "x", "time")).to_netcdf(path / f"{start}.nc")


OTHERS = {
    "series": save_series,
    "c.fits": fits.writeto,
    "c.avi": save_video,
    "frames": save_frames,
    "raw.tif": lambda path, array: tifffile.imwrite(path, np.moveaxis(array, 2, 0).astype(np.uint16)),
    "zip.tif": lambda path, array: tifffile.imwrite(path, np.moveaxis(array, 2, 0), compression="zlib"),
    "map.tif": save_map,
    "scenes": save_scenes,
}
ARRAYS = [
    "c.npy",
    "fortran.npy",
    "c.npz",
    "v73.mat",
    "c.h5",
    "classic.nc",
    "c.nc",
    "v3.zarr",
    "c.nii.gz",
    "c.sgy",
    "dicom",
]
RESTORE = "mode=restore data=file data.roles=[space,space,time] solver=gp solver.outliers=false memory=1MB"


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr("trpca_cli.config.job._LIBRARIES", 0)
    monkeypatch.setattr("trpca_cli.config.job._DRAWING", 0)
    monkeypatch.setattr("trpca_cli.formats.regions.PIECE_ENTRIES", 2000)


@pytest.mark.parametrize("name", [*ARRAYS, *OTHERS])
def test_the_gaps_are_filled_and_the_rest_comes_back_exactly(run, saved, tmp_path, name):
    OTHERS.get(name, saved)(tmp_path / name, DAMAGED.astype(np.int16))
    np.save("known.npy", KNOWN)
    tiled = run(f"{RESTORE} data.path={name} data.mask=known.npy")
    assert tiled.row["tiles"] > 1
    (path,) = tiled.folder.glob("restored*")
    restored = open_source(path).read()
    np.testing.assert_array_equal(restored[KNOWN], TRUTH[KNOWN])
    assert np.abs(restored - TRUTH).max() < 8


def test_a_survey_sorted_by_crossline_gets_its_missing_traces_in_order(run):
    crosslines, inlines = np.nonzero(KNOWN.T)
    spec = segyio.spec()
    spec.format, spec.samples, spec.tracecount = 5, range(10), len(inlines)
    with segyio.create("holed.sgy", spec) as file:
        for number, (inline, crossline) in enumerate(zip(inlines, crosslines, strict=True)):
            file.header[number] = {189: inline + 1, 193: crossline + 1, 181: 25 * inline + 1000}
            file.trace[number] = TRUTH[inline, crossline].astype(np.float32)
    tiled = run(f"{RESTORE} data.path=holed.sgy")
    assert tiled.row["tiles"] > 1
    with segyio.open(tiled.folder / "restored.sgy") as file:
        assert file.sorting == segyio.TraceSortingFormat.CROSSLINE_SORTING
        np.testing.assert_array_equal(file.attributes(181)[:], 25 * (file.attributes(189)[:] - 1) + 1000)
        assert np.abs(segyio.tools.cube(file).swapaxes(0, 1) - TRUTH).max() < 8
