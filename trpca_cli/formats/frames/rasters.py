"""What GDAL's formats share: rows × columns × bands with a place on a map, and their ways of marking gaps."""

import os
import shutil
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.rpc import RPC
from rasterio.transform import Affine
from rasterio.windows import Window

from trpca_cli.formats.conversion import Encoding, value_range
from trpca_cli.formats.file_request import Request, quiet
from trpca_cli.formats.frames.frame_stack import OTHER_COLOURS
from trpca_cli.formats.frames.pixels import NEAREST_COLOUR, has_colour, nearest
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Region, Values, indices, region_shape, whole, within
from trpca_cli.formats.source import RESCALED, Source
from trpca_cli.roles import Role, Roles

RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
#: Metadata that GDAL derives from the file's structure, or that `_describe` sets by other means.
_DERIVED_DOMAINS = ("IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "RPC", "OVERVIEWS", "ENVI", "xml:")
#: Beside a raster, what GDAL takes as a part of it.
_SIDECARS = (".aux.xml", ".msk", ".ovr")
#: GDAL would take a twentieth of the machine's memory.
_CACHE_BYTES = 1 << 25


def _require_self_contained(request: Request, path: Path, driver: str) -> None:
    """GDAL opens a raster's masks and overviews with any driver, and some drivers fetch what a file names."""
    with rasterio.open(path, driver=driver) as dataset:
        if any(name.upper() == "OVERVIEW_FILE" for name in dataset.tags(ns="OVERVIEWS")):
            raise request.error("its metadata name another file to open. Remove the item OVERVIEW_FILE")
    names = {f"{path.name}.{ending}".lower() for ending in ("msk", "ovr", "aux")} | {f"{path.stem}.aux".lower()}
    for sidecar in (path.with_name(entry.name) for entry in os.scandir(path.parent) if entry.name.lower() in names):
        with sidecar.open("rb") as file:
            start = file.read(16)
        if sidecar.suffix.lower() != ".aux" and start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            _require_self_contained(request, sidecar, "GTiff")
        elif sidecar.suffix.lower() != ".aux" or (start.upper().startswith(b"EHFA_HEADER_TAG") and start[15:] != b"\0"):
            raise request.error(f"{sidecar.name} beside it is no plain mask or overview. Move that file away")


def _resampling_of(dataset: Any) -> Resampling:
    """As GDAL or rasterio recorded it for the overviews; or else GDAL's default, which invents no class."""
    stated = dataset.get_tag_item("RESAMPLING", None, 1, 0) or dataset.tags(ns="rio_overview").get("resampling", "")
    return Resampling.__members__.get(stated.lower().replace("cubicspline", "cubic_spline"), Resampling.nearest)


def _differ(values: np.ndarray, old: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (values != old.astype(np.result_type(values.dtype, np.float32))) & ~(np.isnan(values) & np.isnan(old))


class Raster(Source):
    """`load` gives values, not stored numbers, since each band has its own encoding."""

    kind = "image"
    dims = ("row", "column", "band")
    driver: ClassVar[str]

    def __init__(self, request: Request, data_path: Path) -> None:
        super().__init__(request)
        self.data_path = data_path.absolute()
        with rasterio.Env():
            _require_self_contained(request, self.data_path, self.driver)
        with self.open() as dataset:
            stored = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
            request.require_real(stored)
            self.meanings: tuple[ColorInterp, ...] = dataset.colorinterp
            self.alphas = [n for n, meaning in enumerate(self.meanings) if n and meaning == ColorInterp.alpha]
            #: The bands that are data, counted from 0.
            self.bands = [n for n in range(dataset.count) if n not in self.alphas]
            bits = int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 0)) if stored.kind == "u" else 0
            self.encodings = [
                Encoding(stored, scale, offset, storable=(0, 2**bits - 1) if bits else (-np.inf, np.inf)).with_gaps(
                    *[gap] * (gap is not None)
                )
                for scale, offset, gap in zip(dataset.scales, dataset.offsets, dataset.nodatavals, strict=True)
            ]
            self.encodings = [
                replace(each, adjustable="scale and offset") if each.is_scaled else each for each in self.encodings
            ]
            flags = set(dataset.mask_flag_enums[0])
            self.has_mask = (
                MaskFlags.alpha not in flags and not flags & {MaskFlags.all_valid} and flags != {MaskFlags.nodata}
            )
            self.owns_mask = self.has_mask and MaskFlags.nodata not in flags
            self.palette = None
            if self.meanings[0] == ColorInterp.palette and len(self.bands) == 1 and stored.kind == "u":
                self.palette = np.array([colour[:3] for colour in dataset.colormap(1).values()], np.uint8)
            self.overviews = dataset.overviews(1)
            self.resampling = _resampling_of(dataset) if self.overviews and self.palette is None else Resampling.nearest
            self.names = [dataset.descriptions[n] for n in self.bands]
            self.units = [dataset.units[n] or "" for n in self.bands]
            self.crs, self.transform = dataset.crs, dataset.transform
            self._files = [Path(name) for name in dataset.files]
            channels = len(self.bands) if self.palette is None else 3 if has_colour(self.palette) else 1
            self.shape = (dataset.height, dataset.width, channels)
            # A map of classes is taken whole, since its fills must come from the entries that it uses anywhere.
            self.grain = (*dataset.block_shapes[0], channels) if self.palette is None else None
        self.dtype = np.result_type(*(self.encodings[n].dtype for n in self.bands))
        if self.has_mask or self.alphas:
            self.dtype = np.promote_types(self.dtype, np.float32)
        if self.alphas:
            self.notes.append(f"Band {self.alphas[0] + 1} is marked as alpha, so it is no data, and 0 in it is a gap.")
        if not self.transform.is_identity:
            a, b, x, d, e, y = (self.transform @ Affine.translation(0.5, 0.5))[:6]
            self.affine = np.array([[b, a, 0, x], [e, d, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])

    @contextmanager
    def open(self, path: Path | None = None, mode: str = "r", **options: Any) -> Iterator[Any]:
        with (
            quiet(),
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=_CACHE_BYTES),
            rasterio.open((path or self.data_path).absolute(), mode, driver=self.driver, **options) as dataset,
        ):
            yield dataset

    @property
    def roles(self) -> Roles:
        is_picture = self.palette is not None or tuple(self.meanings[n] for n in self.bands) == RGB
        return Role.SPACE, Role.SPACE, Role.COLOUR if is_picture else Role.BAND

    @property
    def coords(self) -> Mapping[str, Any]:
        coords: dict[str, Any] = {"band": self.names} if all(self.names) and self.palette is None else {}
        if self.affine is not None and self.affine[0, 0] == self.affine[1, 1] == 0:
            coords["row"] = self.affine[1, 3] + self.affine[1, 0] * np.arange(self.shape[0])
            coords["column"] = self.affine[0, 3] + self.affine[0, 1] * np.arange(self.shape[1])
        return coords

    @property
    def meaning(self) -> Meaning:
        name, unit = (texts[0] or "" if len(set(texts)) == 1 else "" for texts in (self.names, self.units))
        if "row" not in self.coords:
            return Meaning(name, unit)
        length = self.crs.linear_units if self.crs else ""
        is_geographic = bool(self.crs and self.crs.is_geographic)
        units = {"row": "°N", "column": "°E"} if is_geographic else {"row": length, "column": length}
        names = (
            {"row": "latitude", "column": "longitude"} if is_geographic else {"row": "northing", "column": "easting"}
        )
        return Meaning(name, unit, units, {"row": "y", "column": "x"}, names)

    @property
    def holds_integers(self) -> bool:
        return all(each.stored.kind != "f" and not each.is_scaled for each in self.encodings)

    def files(self) -> list[Path]:
        return self._files

    def chosen(self, region: Region) -> list[int]:
        """The file's bands that hold the region's values."""
        return self.bands[region[2]] if self.palette is None else self.bands

    def _read(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The stored numbers of the chosen bands and of any alpha, band first; and which pixels are masked."""
        rows, columns = region[:2]
        window = Window.from_slices((rows.start, rows.stop), (columns.start, columns.stop))
        # Asking GDAL for a smaller picture would give it from the overviews.
        steps = (..., slice(None, None, rows.step), slice(None, None, columns.step))
        count = len(self.chosen(region))
        with self.request.reading(), self.open() as dataset:
            stored = dataset.read([n + 1 for n in self.chosen(region) + self.alphas], window=window)[steps]
            masked = (stored[count:] == 0).any(axis=0)
            if self.has_mask:
                masked |= dataset.read_masks(1, window=window)[steps] == 0
        return stored, masked

    def _decode(self, stored: np.ndarray, masked: np.ndarray, region: Region) -> np.ndarray:
        values = np.empty((region_shape(region)[2], *masked.shape), self.dtype)
        for place, band in enumerate(self.chosen(region)):
            encoding, fill = self.encodings[band], self.request.hints.fill
            if self.palette is not None:
                values[...] = np.moveaxis(self.palette.take(stored[0], axis=0, mode="clip")[..., region[2]], 2, 0)
                masked = masked | np.isin(stored[0], encoding.gaps)
                continue
            values[place] = encoding.decode(stored[place])
            if encoding.is_scaled and fill is not None:
                # Users know a scene's gaps by the number that is stored.
                values[place][stored[place] == fill] = fill
        if masked.any():
            values[:, masked] = np.nan
        return np.moveaxis(values, 0, 2)

    def load(self, region: Region) -> np.ndarray:
        return self._decode(*self._read(region), region)

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        if self.palette is not None:
            return [NEAREST_COLOUR] + [OTHER_COLOURS] * (len(indices(region[2])) < self.shape[2])
        return []

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        if self.palette is not None:
            held, known = values.copy(), ~np.isnan(values).any(axis=2)
            held[known] = self._colours_of(self._nearest_entries(values[known], region))[:, region[2]]
            return np.where(np.abs(held - values) > 0.5, held, values)
        bands = [
            self.encodings[band].clip(values[..., place], self.request.hints.fill)
            for place, band in enumerate(self.chosen(region))
        ]
        return np.stack(bands, axis=2)

    def _colours_of(self, entries: np.ndarray) -> np.ndarray:
        assert self.palette is not None
        return self.palette.take(entries, axis=0, mode="clip")

    @cached_property
    def _used_entries(self) -> np.ndarray:
        """Of the palette, so that a map of classes gains no class."""
        assert self.palette is not None
        numbers, masked = self._read(whole(self.shape))
        is_fill = (self.palette == self.request.hints.fill).all(axis=1)
        gaps = [*self.encodings[0].gaps, *np.flatnonzero(is_fill)]
        used = np.setdiff1d(numbers[0][~masked], gaps)
        return used if used.size else np.setdiff1d(np.arange(len(self.palette)), gaps)

    def _nearest_entries(self, colours: np.ndarray, region: Region) -> np.ndarray:
        return self._used_entries[nearest(self._colours_of(self._used_entries)[:, region[2]], colours)]

    def _rescaled(self, values: Values, region: Region) -> list[tuple[Encoding, Encoding]]:
        """For each of the chosen bands, its encoding and one that holds its values."""
        fill, olds = self.request.hints.fill, [self.encodings[band] for band in self.chosen(region)]
        if self.palette is not None or not any(old.can_rescale for old in olds):
            return [(old, old) for old in olds]
        parts = (np.moveaxis(values[piece], 2, 0) for piece in self.pieces(values.shape))
        extremes = np.array([[value_range([band], fill) for band in part] for part in parts])
        pairs = []
        for place, old in enumerate(olds):
            # The user's mark is a stored number too, and must stay one.
            marked = old if fill is None else old.with_gaps(fill)
            new = marked.holding(*value_range([extremes[:, place]]))
            pairs.append((old, old) if new is marked else (marked, new))
        return pairs

    def save_values(self, values: Values, region: Region, target: Path) -> None:
        self.save(values, self._bounded(region), target)

    def save(self, stored: Values, region: Region, target: Path) -> None:
        target, parts = self.prepare(target), [(piece, within(region, piece)) for piece in self.pieces(stored.shape)]
        for ending in _SIDECARS:
            Path(f"{target}{ending}").unlink(missing_ok=True)  # Those of an earlier result would describe this one.
        changes = (_differ(stored[piece], self.load(part)).any() for piece, part in parts)
        if region == whole(self.shape) and not any(changes):
            self.copy(target)
            return
        alphas = (self._read(part)[0][-len(self.alphas) :].max(axis=(1, 2)) for _, part in parts)
        opaque = np.max(list(alphas), axis=0) if self.alphas else np.empty(0)
        encodings = self._rescaled(stored, region)
        with self.writing(target, region) as dataset:
            if any(new is not old for old, new in encodings):
                scales, offsets = list(dataset.scales), list(dataset.offsets)
                for place, (_, new) in enumerate(encodings):
                    scales[place], offsets[place] = float(new.scale), float(new.offset)
                dataset.scales, dataset.offsets = scales, offsets
                self.writing_notes = [RESCALED]
            for piece, part in parts:
                numbers, masked = self._repaired(stored[piece], part, opaque, encodings)
                window = Window.from_slices(*((each.start, each.stop) for each in piece[:2]))
                dataset.write(numbers, window=window)
                if self.owns_mask:
                    dataset.write_mask(~masked, window=window)

    def _repaired(
        self, values: np.ndarray, region: Region, opaque: np.ndarray, encodings: list[tuple[Encoding, Encoding]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `_read` is to give from now on. `opaque` has the largest value of each alpha."""
        numbers, masked = self._read(region)
        changed = _differ(values, self._decode(numbers, masked, region))
        if self.palette is None:
            self._encode_bands(values, changed, numbers, encodings)
        else:
            self._encode_colours(values, np.asarray(changed.any(axis=2)), numbers[0], region)
        # One mask serves all bands, so a pixel shows once it has a value in each.
        is_empty = np.isnan(values)
        now_masked = np.where(masked, is_empty.any(axis=2), is_empty.all(axis=2) & changed.any(axis=2))
        for alpha, largest in zip(numbers[len(numbers) - len(self.alphas) :], opaque, strict=True):
            alpha[now_masked & ~masked] = 0
            alpha[(alpha == 0) & ~now_masked] = largest or 255
        return numbers, now_masked

    def _encode_bands(
        self, values: np.ndarray, changed: np.ndarray, numbers: np.ndarray, encodings: list[tuple[Encoding, Encoding]]
    ) -> None:
        fill = self.request.hints.fill
        for place, (old, new) in enumerate(encodings):
            where, repacked = changed[..., place], new.repack(numbers[place], old)
            if where.any():
                mark = fill if fill is None or not new.is_scaled else float(fill * new.scale + new.offset)
                repacked[where] = new.encode(values[..., place][where], numbers[place][where], mark, old)
            numbers[place] = repacked

    def _encode_colours(self, values: np.ndarray, changed: np.ndarray, numbers: np.ndarray, region: Region) -> None:
        gaps, is_empty = self.encodings[0].gaps, np.isnan(values).any(axis=2)
        numbers[changed & ~is_empty] = self._nearest_entries(values[changed & ~is_empty], region)
        if gaps:
            numbers[changed & is_empty] = gaps[0]

    def build_overviews(self, dataset: Any) -> None:
        """The input's would still show the gaps."""
        if factors := [factor for factor in self.overviews if factor <= max(dataset.shape)]:
            dataset.build_overviews(factors, self.resampling)

    def prepare(self, target: Path) -> Path:
        """The file that will hold the pixels."""
        return target

    def copy(self, target: Path) -> None:
        """The raster and the files beside it, which are named after it."""
        for path in self._files:
            start = self.data_path.name if path.name.startswith(self.data_path.name) else self.data_path.stem
            if path.name.lower().startswith(start.lower()) and path.parent == self.data_path.parent:
                new_start = target.name if start == self.data_path.name else target.stem
                shutil.copyfile(path, target.with_name(new_start + path.name[len(start) :]))

    @abstractmethod
    def writing(self, target: Path, region: Region) -> AbstractContextManager[Any]:
        """A dataset with the metadata of the region, to take the chosen bands and any alpha."""

    @contextmanager
    def created(self, target: Path, region: Region, **options: Any) -> Iterator[Any]:
        bands = self.chosen(region) + self.alphas
        height, width, _ = region_shape(region)
        with self.open() as old:
            options |= {"height": height, "width": width, "count": len(bands), "dtype": old.dtypes[0]}
            with self.open(target, "w", nodata=old.nodatavals[bands[0]], **options) as new:
                _place(old, new, *region[:2])
                _describe(old, new, bands)
                if self.palette is not None:
                    new.write_colormap(1, old.colormap(1))
                yield new


def _describe(old: Any, new: Any, bands: list[int]) -> None:
    for before, after in ((0, 0), *((band + 1, place + 1) for place, band in enumerate(bands))):
        for domain in (None, *old.tag_namespaces(before)):
            if not (domain or "").startswith(_DERIVED_DOMAINS):
                tags = {
                    name: text for name, text in old.tags(before, domain).items() if not name.startswith("STATISTICS_")
                }
                new.update_tags(
                    after, domain, **{name: text for name, text in tags.items() if name not in ("ns", "bidx")}
                )
    new.descriptions = [old.descriptions[band] or "" for band in bands]
    new.units = [old.units[band] or "" for band in bands]
    if set(old.scales) != {1} or any(old.offsets):
        new.scales, new.offsets = [old.scales[band] for band in bands], [old.offsets[band] for band in bands]


def _place(old: Any, new: Any, rows: slice, columns: slice) -> None:
    """Each pixel that a crop keeps has its centre where it was."""
    corner = Affine.translation(columns.start + (1 - columns.step) / 2, rows.start + (1 - rows.step) / 2)
    to_old = corner @ Affine.scale(columns.step, rows.step)
    if old.crs:
        new.crs = old.crs
    if not old.transform.is_identity:
        new.transform = old.transform @ to_old
    points, crs = old.gcps
    if points:
        moved = [(~to_old @ (point.col, point.row), point) for point in points]
        points = [GroundControlPoint(row, column, p.x, p.y, p.z, p.id, p.info) for (column, row), p in moved]
        new.gcps = (points, crs or rasterio.CRS())
    if old.rpcs:
        # These count from the centre of the first pixel.
        terms = old.rpcs.to_dict()
        for name, part in (("line", rows), ("samp", columns)):
            terms[f"{name}_off"] = (terms[f"{name}_off"] - part.start) / part.step
            terms[f"{name}_scale"] /= part.step
        new.rpcs = RPC(**terms)
