"""FITS images and cubes through Astropy, with their axes as NumPy has them: NAXIS1 last."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from trpca_cli.formats.arrays import fits_wcs
from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.conversion import Encoding, value_range
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Region, region_shape
from trpca_cli.roles import Role, Roles

_TYPES = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
#: By how Astropy's physical types of axes start.
_ROLES = {"pos.": Role.SPACE, "em.": Role.BAND, "spect.": Role.BAND, "time": Role.TIME, "phys.polarization": Role.ITEM}


def _open(path: Path) -> Any:
    return fits.open(path.absolute(), do_not_scale_image_data=True, uint=False, memmap=False, lazy_load_hdus=False)


def _is_image(hdu: Any) -> bool:
    return isinstance(hdu, fits.PrimaryHDU | fits.ImageHDU | fits.CompImageHDU) and not isinstance(hdu, fits.GroupsHDU)


def _encoding_of(header: Any) -> Encoding:
    stored, scale, offset = np.dtype(_TYPES[header["BITPIX"]]), header.get("BSCALE", 1), header.get("BZERO", 0)
    if scale == 1 and offset in (0, -128, 2 ** (8 * stored.itemsize - 1)):
        # That is how the format says unsigned, or signed for bytes: a type, and no packing.
        encoding = Encoding(stored, np.float32(1), np.float32(offset))
    else:
        encoding = Encoding(stored, float(scale), float(offset), adjustable="scale and offset")
    return encoding.with_gaps(header["BLANK"]) if "BLANK" in header and stored.kind != "f" else encoding


def _roles_of(header: Any) -> Roles:
    """The first two axes of FITS are those of a picture, unless the header says otherwise."""
    roles: list[Role | None] = [Role.SPACE, Role.SPACE, *[None] * (header["NAXIS"] - 2)]
    with suppress(Exception):  # wcslib refuses many headers, whose pixels are sound all the same.
        for axis, kind in enumerate(WCS(header).world_axis_physical_types[: len(roles)]):
            roles[axis] = next((role for key, role in _ROLES.items() if (kind or "").startswith(key)), roles[axis])
    return tuple(roles[::-1])


class FitsSource(ArraySource):
    encoding: Encoding

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with _open(self.path) as file:
            self.number = self._pick(file)
            hdu = file[self.number]
            self.header, self.is_compressed = hdu.header.copy(), isinstance(hdu, fits.CompImageHDU)
            self.describe(hdu.shape, np.dtype(_TYPES[self.header["BITPIX"]]))
            if not self.is_compressed and self.path.suffix.lower() != ".gz":
                request.require_bytes(hdu.fileinfo()["datLoc"] + hdu.size, self.path.stat().st_size)
            #: Such as errors and quality flags, which a crop cuts too.
            self.alike = [n for n, other in enumerate(file) if _is_image(other) and other.shape == hdu.shape]
        self.declare_encoding(_encoding_of(self.header))
        self._roles = _roles_of(self.header)

    def _pick(self, file: Any) -> int:
        """By the unit's name, in any letter case, or by its number."""
        names = [hdu.name for hdu in file]
        names = [name if name and names.count(name) == 1 else str(number) for number, name in enumerate(names)]
        shapes = {name: hdu.shape for name, hdu in zip(names, file, strict=True) if _is_image(hdu) and hdu.shape}
        if (wanted := self.request.wanted_variable()) is not None:
            by_number = names[int(wanted)] if wanted.isdecimal() and int(wanted) < len(names) else wanted
            if (name := wanted.upper() if wanted.upper() in names else by_number) in shapes:
                return names.index(name)
        return names.index(self.request.pick_variable(shapes, [name for name in names if name not in shapes]))

    @property
    def meaning(self) -> Meaning:
        """The first pixel of FITS is drawn at the lower left."""
        return Meaning(unit=str(self.header.get("BUNIT") or ""), directions={"NAXIS1": "x", "NAXIS2": "y"})

    @property
    def roles(self) -> Roles:
        return self._roles[: len(self.shape)]

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(f"NAXIS{len(self.stored_shape) - axis}" for axis in range(len(self.shape)))

    @property
    def holds_integers(self) -> bool:
        return self.encoding.stored.kind != "f" and not self.encoding.can_rescale

    def target_name(self) -> str:
        return "restored.fits.fz" if self.path.suffix.lower() == ".fz" else super().target_name()

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        # Astropy reads a section entry by entry where its last axis has a step.
        box = tuple(slice(part.start, part.stop, 1) for part in index)
        with _open(self.path) as file:
            part = file[self.number].section[box].reshape(region_shape(box))
        return part[tuple(slice(None, None, each.step) for each in index)].astype(self.encoding.stored)

    def check_writable(self, region: Region) -> list[str]:
        losses = []
        if self.is_compressed and self.encoding.stored.kind == "f":
            losses.append("The restored image is compressed without quantising, which is exact, and may be larger.")
        if self.is_part(region):
            if "A_ORDER" in self.header and any(part.step > 1 for part in self.stored_index(region)[-2:]):
                raise self.request.error("its SIP distortion cannot follow a step in data.crop")
            if stale := fits_wcs.uncropped_keywords(self.header):
                losses.append(f"These keywords still describe the uncropped data: {listing(stale, 4)}.")
        return losses

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        self.save_encoded(stored, self.encoding, region, target)

    def save_encoded(self, stored: np.ndarray, encoding: Encoding, region: Region, target: Path) -> None:
        index, is_part = self.stored_index(region), self.is_part(region)
        with _open(self.path) as file:
            units = list(file)
            for number in self.alike if is_part else [self.number]:
                old, header = file[number], file[number].header.copy()
                pixels = stored.reshape(region_shape(index)) if number == self.number else old.data[index]
                if number == self.number and encoding is not self.encoding:
                    header["BSCALE"], header["BZERO"] = float(encoding.scale), float(encoding.offset)
                if is_part:
                    fits_wcs.crop(header, index)
                units[number] = _unit_like(old, pixels, header)
            fits.HDUList(units).writeto(target.absolute(), output_verify="ignore", overwrite=True)


def _unit_like(old: Any, pixels: np.ndarray, header: Any) -> Any:
    """With these stored numbers, which Astropy is not to scale."""
    options: dict[str, Any] = {}
    if isinstance(old, fits.CompImageHDU):
        is_exact = pixels.dtype.kind != "f" and old.compression_type == "RICE_1"
        options = {"compression_type": "RICE_1" if is_exact else "GZIP_2", "quantize_level": 0}
    new = type(old)(np.ascontiguousarray(pixels), header, do_not_scale_image_data=True, uint=False, **options)
    for key in ("EXTEND", "BSCALE", "BZERO", "BLANK"):
        if key in header:
            new.header[key] = header[key], header.comments[key]
    if "DATAMIN" in header or "DATAMAX" in header:
        extremes = zip(("DATAMIN", "DATAMAX"), value_range([_encoding_of(header).decode(pixels)]), strict=True)
        new.header.update({key: value for key, value in extremes if key in header and np.isfinite(value)})
    sums = [new.header.pop(key, None) for key in ("CHECKSUM", "DATASUM")]
    if any(sums) and not options:
        new.add_checksum()
    return new
