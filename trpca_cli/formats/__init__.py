"""Readers and writers. A file's extension picks the module, and only that module's library is imported."""

from importlib import import_module
from pathlib import Path

from trpca_cli.formats.file_request import Hints, Request
from trpca_cli.formats.recognition import (
    DICOM_EXTENSIONS,
    NETCDF_EXTENSIONS,
    has_envi_header,
    holds_dicom,
    is_dicom,
    is_zarr,
    medical_header,
    netcdf_series,
)
from trpca_cli.formats.regions import Region
from trpca_cli.formats.source import Source

__all__ = ["Hints", "Region", "Source", "open_source"]

_COMPRESSED_TABLES = [text + codec for text in (".csv", ".tsv", ".txt") for codec in (".gz", ".bz2", ".xz")]
_ENVI = (".hdr", ".bsq", ".bil", ".bip", ".img")
_FITS = (".fits", ".fit", ".fts")
_NIFTI = (".nii", ".nii.gz")
_READERS = {
    (".npy",): ("arrays.numpy_files", "NpySource"),
    (".npz",): ("arrays.numpy_files", "NpzSource"),
    (".mat",): ("arrays.matlab", "open_matlab"),
    (".h5", ".hdf5", ".hdf", ".he5"): ("arrays.hdf5", "open_hdf5"),
    NETCDF_EXTENSIONS: ("arrays.netcdf", "NetcdfSource"),
    DICOM_EXTENSIONS: ("arrays.dicom.source", "DicomSource"),
    _NIFTI: ("arrays.nifti", "NiftiSource"),
    (*_FITS, *(name + ".gz" for name in _FITS), ".fz"): ("arrays.fits", "FitsSource"),
    (".sgy", ".segy"): ("arrays.segy.source", "SegySource"),
    (".png", ".jpg", ".jpeg", ".bmp", ".webp"): ("frames.pictures", "PictureSource"),
    (".tif", ".tiff"): ("frames.tiff", "open_tiff"),
    _ENVI: ("frames.envi", "EnviSource"),
    (".gif",): ("frames.gif", "open_gif"),
    (".avi", ".mp4", ".m4v", ".mov", ".mkv"): ("frames.video", "VideoSource"),
    (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".pq", ".zip", *_COMPRESSED_TABLES): (
        "tables.table_source",
        "TableSource",
    ),
}


def open_source(
    path: Path | str,
    variable: str | None = None,
    volume: int | None = None,
    key: str = "data.path",
    hints: Hints | None = None,
) -> Source:
    """Open a file or a folder of frames. The result's `array` is a lazy `xarray.DataArray`.

    `variable` and `volume` act as `data.variable` and `data.volume`. Errors name `key`, the key that gave the path.
    """
    request = Request(Path(path).expanduser(), variable, volume, key, hints=hints or Hints())
    with request.reading():
        module, opener = _reader(request)
        source: Source = getattr(import_module(f"{__name__}.{module}"), opener)(request)
    request.refuse_unused_choices()
    for name, value, kind, what in (
        ("index", request.hints.index, "table", "a table"),
        ("values", request.hints.values, "table", "a table"),
        ("line_bytes", request.hints.line_bytes, "survey", "SEG-Y"),
    ):
        if value is not None and source.kind != kind:
            raise request.error(f"data.{name} is set, but this is not {what}")
    return source


def _reader(request: Request) -> tuple[str, str]:
    if is_zarr(request.path):
        return "arrays.zarr_store", "ZarrSource"
    if holds_dicom(request.path):
        return _READERS[DICOM_EXTENSIONS]
    if netcdf_series(request.path):
        return "arrays.netcdf_series", "NetcdfSeries"
    if request.path.is_dir():
        return "frames.folders", "open_folder"
    request.require_file()
    if medical_header(request.path):
        return _READERS[_NIFTI]
    for extensions, reader in _READERS.items():
        if request.extension.lower() in extensions:
            return reader
    if is_dicom(request.path):
        return _READERS[DICOM_EXTENSIONS]
    if has_envi_header(request.path):
        return _READERS[_ENVI]
    known = " ".join(extension for extensions in _READERS for extension in extensions)
    raise request.error(
        f"this type of file is not supported. Use a folder (frames, DICOM, NetCDF, Zarr) or one of {known}"
    )
