"""ENVI cubes: raw bands in any interleave, with a header beside them. Either file may be named."""

import glob
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.frames.rasters import Raster
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.recognition import has_envi_header
from trpca_cli.formats.regions import Region, whole

_DATA_ENDINGS = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi")
#: GDAL's spelling of the fields that list something for each band.
_BAND_LISTS: tuple[str, ...] = ("wavelength", "fwhm", "bbl", "band_names", "data_gain_values", "data_offset_values")
_BAND_LISTS += ("data_reflectance_gain_values", "data_reflectance_offset_values", "solar_irradiance")
#: Fields that are not true of a cube that GDAL writes anew.
_LAYOUT = ("file_compression", "header_offset", "byte_order", "default_bands")


def _data_file(request: Request) -> Path:
    """For `cube.hdr`, `cube.img` or its like; for `cube.img.hdr`, `cube.img`."""
    path = request.path
    if path.suffix.lower() != ".hdr":
        if not has_envi_header(path):
            raise request.error(f"an ENVI cube needs its header beside it, as {path.stem}.hdr")
        return path
    named = sorted(path.parent.glob(f"{glob.escape(path.stem)}*"))
    found = [each for each in named if each.name[len(path.stem) :].lower() in _DATA_ENDINGS and each.is_file()]
    if len(found) != 1:
        cause = (
            f"several data files go with it: {listing(each.name for each in found)}" if found else "it has no data file"
        )
        raise request.error(f"{cause}. Name the data file itself")
    return found[0]


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.strip("{} ").split(",")]


def _moved(header: Mapping[str, str], rows: slice, columns: slice) -> dict[str, str]:
    """The fields that count pixels, for a crop. GDAL moves only `map info`."""
    starts = {"y_start": rows.start, "x_start": columns.start}
    moved = {name: f"{float(header[name]) + start:.15g}" for name, start in starts.items() if name in header}
    lists = {name: np.array(_items(header[name]), float) for name in ("geo_points", "rpc_info") if name in header}
    for axis, part in enumerate((rows, columns)):
        if (points := lists.get("geo_points")) is not None:
            # Each is x, y, latitude and longitude, and the first pixel's centre is at 1.5.
            points[1 - axis :: 4] = (points[1 - axis :: 4] - 1.5 - part.start) / part.step + 1.5
        if (terms := lists.get("rpc_info")) is not None:
            # Five offsets and then five scales, which both start with the line's and the sample's.
            terms[axis] -= part.start
            terms[[axis, 5 + axis]] /= part.step
    return moved | {name: "{" + ", ".join(map(repr, numbers.tolist())) + "}" for name, numbers in lists.items()}


class EnviSource(Raster):
    driver = "ENVI"

    def __init__(self, request: Request) -> None:
        if request.path.suffix.lower() == ".hdr":
            with request.path.open("rb") as file:
                if file.read(4).upper() != b"ENVI":
                    raise request.error("it is no header of ENVI or NIfTI, and other kinds of .hdr are not read")
        super().__init__(request, _data_file(request))
        with self.open() as dataset:
            self.header = {name.lower(): text for name, text in dataset.tags(ns="ENVI").items()}
            size = dataset.height * dataset.width * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        self.is_compressed = self.header.get("file_compression", "0") != "0"
        if not self.is_compressed:
            # GDAL reads zeros past the end.
            request.require_bytes(int(self.header.get("header_offset", 0)) + size, self.data_path.stat().st_size)

    @property
    def coords(self) -> Mapping[str, Any]:
        wavelengths = _items(self.header.get("wavelength", ""))
        has_all = len(wavelengths) == self.shape[2] and all(
            text.replace(".", "", 1).isdecimal() for text in wavelengths
        )
        return {**super().coords, **({"band": np.array(wavelengths, float)} if has_all else {})}

    @property
    def meaning(self) -> Meaning:
        own = super().meaning
        return replace(own, label_units={**own.label_units, "band": self.header.get("wavelength_units", "")})

    def prepare(self, target: Path) -> Path:
        data = target.with_name(target.stem + self.data_path.name[len(self.path.stem) :]) if self._is_header else target
        if any(data.exists() and data.samefile(path) for path in self.files()):
            raise self.request.error("the result would overwrite it. Choose another output_dir")
        return data

    @property
    def _is_header(self) -> bool:
        return self.path.suffix.lower() == ".hdr"

    @contextmanager
    def writing(self, target: Path, region: Region) -> Iterator[Any]:
        if region == whole(self.shape) and not self.is_compressed:
            self.copy(target)
            with self.open(target, "r+") as dataset:
                yield dataset
                dataset.clear_stats()
                self.build_overviews(dataset)
            return
        bands = self.chosen(region)
        header = {name: text for name, text in self.header.items() if name not in _LAYOUT}
        for name in _BAND_LISTS:
            if len(items := _items(header.pop(name, ""))) == len(self.meanings) and any(items):
                header[name] = "{" + ", ".join(items[band] for band in bands) + "}"
        shown = [int(item) - 1 for item in _items(self.header.get("default_bands", "")) if item.isdecimal()]
        if shown and set(shown) <= set(bands):
            header["default_bands"] = "{" + ", ".join(str(bands.index(band) + 1) for band in shown) + "}"
        header |= _moved(header, *region[:2])
        with self.created(target, region, interleave=self.header.get("interleave", "bsq")) as dataset:
            # GDAL's own descriptions join each name to its wavelength.
            dataset.descriptions = _items(header["band_names"]) if "band_names" in header else [""] * len(bands)
            dataset.update_tags(ns="ENVI", **header)
            yield dataset
            self.build_overviews(dataset)
        if not any(path.name.endswith(".aux.xml") for path in self.files()):
            Path(f"{target}.aux.xml").unlink(missing_ok=True)  # It only repeats the header.
        # GDAL describes a cube by its path.
        written = target.with_suffix(".hdr")
        description = f"description = {self.header.get('description', '{}')}\n".encode()
        written.write_bytes(
            re.sub(rb"(?s)description = \{\n.*?\}\n", lambda _: description, written.read_bytes(), count=1)
        )
