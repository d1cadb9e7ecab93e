"""In every format, the restored file holds `recovered.npy`, also where the fills lie beyond all that was observed.

The observations span all that their file can store, and a mask hides the top of a hill. Each file is made, and its
restored copy read, by a library and not by the package.
"""

from collections.abc import Callable
from dataclasses import dataclass

import av
import h5py
import hdf5storage
import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
import rasterio
import scipy.io
import segyio
import tifffile
import xarray
import zarr
from astropy.io import fits
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageSequence
from pydicom.pixels import apply_rescale

from trpca_cli.formats import open_source
from trpca_cli.formats.regions import whole

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SHAPE = (16, 18, 3)
SCALE, OFFSET = 0.25, 40.0
PACKING = {"scale_factor": SCALE, "add_offset": OFFSET}


def frames(array):
    return np.ascontiguousarray(np.moveaxis(array, 2, 0))


def save_packed(path, array):
    dataset = xarray.Dataset({"cube": (("y", "x", "time"), array, PACKING)})
    if path.suffix == ".zarr":
        dataset.to_zarr(path, zarr_format=2)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("cube", data=array).attrs.update(PACKING)
    elif path.suffix:
        dataset.to_netcdf(path)
    else:
        path.mkdir()
        for step in range(array.shape[2]):
            dataset.isel(time=[step]).to_netcdf(path / f"{step}.nc")


def read_cf(path):
    if not path.suffix:
        return np.dstack([read_cf(file) for file in sorted(path.iterdir())])
    return xarray.load_dataset(path, engine="zarr" if path.suffix == ".zarr" else "netcdf4")["cube"].values


def save_raster(path, array, scale=SCALE):
    if not path.suffix:
        path.mkdir()
        for band in range(array.shape[2]):
            save_raster(path / f"{band}.tif", array[..., [band]], scale)
        return
    driver, place = "GTiff" if path.suffix == ".tif" else "ENVI", rasterio.Affine(9, 0, 5, 0, -9, 5)
    with rasterio.open(path, "w", driver, 18, 16, array.shape[2], dtype=array.dtype, transform=place) as file:
        file.write(frames(array))
        file.scales = [scale] * array.shape[2]


def read_raster(path):
    if not path.suffix:
        return np.dstack([read_raster(file) for file in sorted(path.iterdir())])
    with rasterio.open(path) as file:
        return np.moveaxis(file.read(), 0, 2) * file.scales + file.offsets


def save_weighted(path, array, exponent=2):
    segyio.tools.from_array(str(path), array.copy(), format=segyio.SegySampleFormat.SIGNED_SHORT_2_BYTE)
    with segyio.open(path, "r+") as file:
        file.header = {segyio.TraceField.TraceWeightingFactor: exponent}


def read_segy(path):
    with segyio.open(path) as file:
        exponents = file.attributes(segyio.TraceField.TraceWeightingFactor)[:].reshape(*SHAPE[:2], 1)
        return segyio.tools.cube(file) * 2.0**-exponents


def read_dicom(path):
    images = sorted(map(pydicom.dcmread, path.iterdir()), key=lambda image: image.ImagePositionPatient[2])
    return np.dstack([apply_rescale(image.pixel_array, image) for image in images])


def save_fits(path, array):
    hdu = fits.PrimaryHDU(array)
    hdu.header.update(BSCALE=SCALE, BZERO=OFFSET)
    hdu.writeto(path)


def save_video(path, array):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, width=18, height=16, pix_fmt="gray")
        for frame in frames(array):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def read_video(path):
    with av.open(path) as container:
        return np.dstack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


def save_pictures(path, array):
    first, *rest = pictures = list(map(Image.fromarray, frames(array)))
    if path.suffix:
        first.save(path, save_all=True, append_images=rest)
        return
    path.mkdir()
    for number, picture in enumerate(pictures):
        picture.save(path / f"{number}.png")


def read_pictures(path):
    pictures = ImageSequence.Iterator(Image.open(path)) if path.suffix else map(Image.open, sorted(path.iterdir()))
    return np.dstack([np.array(picture.convert("L")) for picture in pictures])


def save_paletted(path, array):
    """Of greys from 100 to 163."""
    greys = np.tile(100 + np.arange(256) // 4, (3, 1)).astype(np.uint16) * 257
    tags = [(42113, "s", 0, "-1", True)] * ("map" in path.name)
    pages = frames(array)[0] if tags else frames(array)
    tifffile.imwrite(path, pages, photometric="palette", colormap=greys, extratags=tags)


def save_table(path, array):
    table = pd.DataFrame(array[..., 0]).add_prefix("v")
    getattr(table, {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[path.suffix])(path, index=False)


def read_table(path):
    return {".csv": pd.read_csv, ".xlsx": pd.read_excel, ".parquet": pd.read_parquet}[path.suffix](path).to_numpy()


@dataclass(frozen=True)
class Format:
    dtype: str
    #: None for a writer of conftest.py; keywords for its writer of DICOM.
    save: Callable | dict | None
    read: Callable
    #: The most that one stored step is worth, after any rescaling.
    step: float = 1
    #: The sides on which fills have no room.
    clips: tuple[str, ...] = ("low", "high")
    is_flat: bool = False


def scaled(dtype, save, read, clips=()):
    return Format(dtype, save, read, 2 * SCALE, clips)


def picture(path, array):
    Image.fromarray(array).save(path, lossless=True)


FORMATS = {
    "c.npy": Format("u1", None, np.load),
    "c.npz": Format("i2", None, lambda path: np.load(path)["cube"]),
    "v5.mat": Format("u2", None, lambda path: scipy.io.loadmat(path)["cube"]),
    "v73.mat": Format("i1", None, lambda path: hdf5storage.loadmat(str(path))["cube"]),
    "c.h5": Format("u1", None, lambda path: h5py.File(path)["group/cube"][...]),
    "classic.nc": Format("i1", None, read_cf),
    "bare.zarr": Format("u2", None, lambda path: zarr.open_array(path)[...]),
    "c.nii": Format("i2", None, lambda path: nibabel.load(path).get_fdata(), clips=()),
    "packed.nc": scaled("i2", save_packed, read_cf),
    "packed.h5": scaled("i2", save_packed, read_cf),
    "packed.zarr": scaled("i2", save_packed, read_cf),
    "series": scaled("i2", save_packed, read_cf),
    "mr": Format("u2", {}, read_dicom),
    "ct": scaled("i2", {"RescaleSlope": SCALE, "RescaleIntercept": OFFSET}, read_dicom),
    "pet": scaled("u2", {"RescaleSlope": SCALE, "RescaleIntercept": 0, "Modality": "PT"}, read_dicom, clips=("low",)),
    "weighted.sgy": scaled("i2", save_weighted, read_segy),
    "plain.sgy": Format("i2", lambda path, array: save_weighted(path, array, 0), read_segy),
    "unsigned.fits": Format("u2", fits.writeto, fits.getdata),
    "scaled.fits": scaled("i2", save_fits, fits.getdata),
    "plain.tif": Format("u2", lambda path, array: save_raster(path, array, 1), read_raster),
    "scaled.tif": scaled("u2", save_raster, read_raster),
    "scaled.img": scaled("i2", save_raster, read_raster),
    "scenes": scaled("u2", save_raster, read_raster),
    "stack.tif": Format("u1", save_pictures, read_pictures),
    "palette.tif": Format("u1", save_paletted, read_pictures),
    "palette-map.tif": Format("u1", save_paletted, read_pictures, is_flat=True),
    "c.gif": Format("u1", save_pictures, read_pictures),
    "frames": Format("u1", save_pictures, read_pictures),
    "c.avi": Format("u1", save_video, read_video),
    "c.png": Format("u1", picture, lambda path: np.array(Image.open(path))),
    "c.webp": Format("u1", picture, lambda path: np.array(Image.open(path))),
    "c.jpg": Format("u1", picture, lambda path: np.array(Image.open(path.with_name("restored-lossless.png")))),
    "c.csv": Format("u1", save_table, read_table, clips=(), is_flat=True),
    "c.xlsx": Format("u1", save_table, read_table, clips=(), is_flat=True),
    "c.parquet": Format("u1", save_table, read_table, is_flat=True),
}


def hill(dtype):
    """The stored numbers, and where they are observed: everywhere but on the top."""
    rows, columns = np.ogrid[: SHAPE[0], : SHAPE[1]]
    distance = np.hypot(rows - 7.3, columns - 9.6)
    is_observed, height = distance > 3, np.exp(-((distance / 6) ** 2))
    share = np.clip((height - height.min()) / (height[is_observed].max() - height.min()), 0, 1)
    low, high = np.iinfo(dtype).min + 2, np.iinfo(dtype).max
    stored = np.rint(low + (high - low) * share).astype(dtype)
    return np.repeat(stored[..., None], SHAPE[2], axis=2), is_observed


@pytest.fixture(params=FORMATS)
def case(request, tmp_path, saved, save_dicom):
    """A format, a file in it, and where that is observed."""
    kind, path = FORMATS[request.param], tmp_path / request.param
    stored, is_observed = hill(kind.dtype)
    if isinstance(kind.save, dict):
        save_dicom(path, stored, **kind.save)
    else:
        (kind.save or saved)(path, stored)
    return kind, path, is_observed


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(arrays(float, 6, elements=st.floats(-1, 2), fill=st.nothing()))
@example(np.array([-1, 2, -0.001, 1.001, 0, 1]))
def test_any_fills_are_written_as_they_were_clipped(case, tmp_path_factory, shares):
    """`shares` place each fill between the lowest observation, 0, and the highest, 1."""
    kind, path, _ = case
    source = open_source(path)
    values = source.read().astype(float)
    np.atleast_3d(values)[7, 7:13] = (values.min() + np.ptp(values) * shares)[:, None]
    held = source.storable(values, whole(values.shape))
    if not kind.clips:
        np.testing.assert_array_equal(held, values)
    written = kind.read(source.write(held, (), tmp_path_factory.mktemp("out")))
    np.testing.assert_allclose(np.atleast_3d(written), np.atleast_3d(held), rtol=0, atol=kind.step)


def test_a_restored_file_holds_what_was_recovered(run, case):
    kind, path, is_observed = case
    np.save("observed.npy", is_observed)
    roles = "space,space" + ",band" * (not kind.is_flat)
    keys = f"data.mask=observed.npy data.mask_marks=observed data.roles=[{roles}] solver=gp solver.outliers=false"
    done = run(f"mode=restore data=file data.path={path} {keys}")
    assert done.code == 0, done.err
    recovered, flags = np.atleast_3d(done.array("recovered")), done.array("flags")
    written = np.atleast_3d(kind.read(done.folder / f"restored{path.suffix}"))
    np.testing.assert_allclose(written, recovered, rtol=0, atol=kind.step)
    is_clipped = "high" in kind.clips
    assert (flags == 5).any() == ("are clipped" in " ".join(done.out.split())) == is_clipped
    assert not (flags[is_observed] == 5).any()
    if not is_clipped:
        assert written[~is_observed].max() > written[is_observed].max() + 10 * kind.step


def test_tiles_clip_and_flag_as_a_whole_run_does(run, monkeypatch):
    monkeypatch.setattr("trpca_cli.config.job._LIBRARIES", 0)
    monkeypatch.setattr("trpca_cli.config.job._DRAWING", 0)
    stored, is_observed = (np.tile(each, (4, 4, 3)[: each.ndim]) for each in hill("u1"))
    np.save("hills.npy", stored)
    np.save("observed.npy", is_observed)
    keys = "data.mask=observed.npy solver=gp solver.outliers=false memory=2MB save_arrays=true"
    done = run(f"mode=restore data=video data.path=hills.npy {keys}")
    is_clipped = done.array("flags") == 5
    assert done.row["tiles"] > 1 and is_clipped.any() and (done.array("recovered")[is_clipped] == 255).all()
    assert f"cannot hold: {is_clipped.sum():,}." in " ".join(done.out.split())
    np.testing.assert_allclose(done.array("restored"), done.array("recovered"), rtol=0, atol=0.5)
