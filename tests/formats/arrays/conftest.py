"""Inputs for the array formats, each made by the format's own library."""

import h5py
import hdf5storage
import nibabel
import numpy as np
import pydicom
import pytest
import scipy.io
import segyio
import xarray
import zarr
from pydicom import uid


def dicom_image(pixels, position=(0, 0, 0), series=1, number=1, **elements):
    """An oblique MR image of a patient whose details must never show."""
    image = pydicom.Dataset()
    image.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 8 * pixels.itemsize)
    image.SOPClassUID, image.SOPInstanceUID = uid.MRImageStorage, f"1.2.3.{series}.{number}"
    image.StudyInstanceUID, image.SeriesInstanceUID = "1.2.3", f"1.2.3.{series}"
    image.PatientName, image.PatientID, image.SeriesDescription = "Quixote^Alonso", "PID77421", f"Quixote {series}"
    image.Modality, image.SeriesNumber, image.InstanceNumber = "MR", series, number
    image.ImageType = ["ORIGINAL", "PRIMARY", "M"]
    image.ImagePositionPatient, image.ImageOrientationPatient = list(position), [0.6, 0.8, 0, -0.8, 0.6, 0]
    image.PixelSpacing = [2, 0.5]
    image.update(elements)
    return image


def save_dicom(folder, array, name="IM{}", series=1, **elements):
    """Neither the names nor the numbers of the files follow the slices' positions."""
    folder.mkdir(exist_ok=True)
    volumes = array.reshape(*array.shape[:3], -1)
    for number, (volume, level) in enumerate(np.ndindex(volumes.shape[3], volumes.shape[2]), 1):
        level = (2 - level) % volumes.shape[2]
        image = dicom_image(volumes[:, :, level, volume], (10, -20, 3 * level), series, number, **elements)
        image.save_as(folder / name.format(number), enforce_file_format=True)


def save_npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


def save_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file.create_dataset("group/cube", data=array).attrs["unit"] = "mV"


def labelled(array):
    dims = ("time", "lat", "lon", "depth", "member")[: array.ndim]
    coords = {dim: np.arange(length) / 2 for dim, length in zip(dims, array.shape, strict=True)}
    return xarray.Dataset({"cube": (dims, array, {"units": "K"})}, coords, {"title": "A test"})


def save_segy(path, array):
    traces = array if array.ndim == 3 else np.moveaxis(array, 2, 3)
    segyio.tools.from_array(str(path), traces.astype(np.float32, order="C"))


WRITERS = {
    "c.npy": save_npy,
    "fortran.npy": lambda path, array: save_npy(path, np.asfortranarray(array, array.dtype.newbyteorder(">"))),
    "c.npz": lambda path, array: np.savez_compressed(path, cube=array, times=np.arange(4)),
    "v5.mat": lambda path, array: scipy.io.savemat(path, {"cube": array, "rate": 2.0}, do_compression=True),
    "v73.mat": lambda path, array: hdf5storage.savemat(str(path), {"cube": array, "note": "text"}),
    "c.h5": save_hdf5,
    "classic.nc": lambda path, array: labelled(array).to_netcdf(path, format="NETCDF3_CLASSIC"),
    "c.nc": lambda path, array: labelled(array).to_netcdf(path, encoding={"cube": {"zlib": True}}),
    "v2.zarr": lambda path, array: labelled(array).to_zarr(path, zarr_format=2),
    "v3.zarr": lambda path, array: labelled(array).to_zarr(path, zarr_format=3, consolidated=False),
    "bare.zarr": lambda path, array: zarr.create_array(path, data=array),
    "c.nii": lambda path, array: nibabel.Nifti1Image(array, np.eye(4)).to_filename(path),
    "c.nii.gz": lambda path, array: nibabel.Nifti2Image(array, np.eye(4)).to_filename(path),
    "c.sgy": save_segy,
    "dicom": save_dicom,
}


@pytest.fixture(scope="session")
def saved():
    """Saves an array in the format that the path's name stands for."""

    def save(path, array):
        WRITERS[path.name](path, array)
        return path

    return save


@pytest.fixture(name="dicom_image")
def _dicom_image():
    return dicom_image


@pytest.fixture(name="save_dicom")
def _save_dicom():
    return save_dicom
