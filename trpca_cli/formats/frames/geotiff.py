"""GeoTIFF, and any other TIFF of one picture with a mask or a no-data value."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio.shutil
from rasterio.enums import ColorInterp

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.rasters import RGB, Raster
from trpca_cli.formats.regions import Region, whole

_LOSSLESS = ("NONE", "LZW", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")


class GeoTiffSource(Raster):
    driver = "GTiff"

    def __init__(self, request: Request) -> None:
        super().__init__(request, request.path)
        with self.open() as dataset:
            self.structure = dataset.tags(ns="IMAGE_STRUCTURE") | dataset.tags(1, "IMAGE_STRUCTURE")
            self.tile = dataset.block_shapes[0] if dataset.profile["tiled"] else None
            self.has_xml = any(domain.startswith("xml:") for domain in dataset.tag_namespaces())
        self.is_lossless = self.structure.get("COMPRESSION", "NONE") in _LOSSLESS
        self.is_converted = "SOURCE_COLOR_SPACE" in self.structure

    def _can_patch(self, region: Region) -> bool:
        """GDAL cannot update colours that it converts as it reads, or keep a cloud-optimised order of the tiles."""
        is_plain = self.is_lossless and not self.is_converted and "LAYOUT" not in self.structure
        is_in_order = self.alphas == list(range(len(self.bands), len(self.meanings)))
        return is_plain and is_in_order and region == whole(self.shape)

    def check_writable(self, region: Region) -> list[str]:
        losses = {
            "A repaired file is compressed with Deflate, which is exact, in place of the input's codec.": (
                not self.is_lossless
            ),
            "A repaired file holds RGB, which is what GDAL makes of the input's colours.": self.is_converted,
            "A repaired or cropped file loses the input's XML metadata.": (
                self.has_xml and not self._can_patch(self._bounded(region))
            ),
        }
        return super().check_writable(region) + [loss for loss, applies in losses.items() if applies]

    @contextmanager
    def writing(self, target: Path, region: Region) -> Iterator[Any]:
        if self._can_patch(region):
            self.copy(target)
            with self.open(target, "r+") as dataset:
                yield dataset
                dataset.clear_stats()
                self.build_overviews(dataset)
            return
        meanings = [self.meanings[band] for band in self.chosen(region) + self.alphas]
        options = self._layout(meanings)
        is_optimised = "LAYOUT" in self.structure
        draft = target.with_name(f".{target.name}") if is_optimised else target
        with self.created(draft, region, **options) as dataset:
            if self.palette is None:
                dataset.colorinterp = meanings
            yield dataset
            self.build_overviews(dataset)
        if is_optimised:
            with self.open(draft) as dataset:
                rasterio.shutil.copy(dataset, target.absolute(), self.driver, copy_src_overviews=True, **options)
            rasterio.shutil.delete(draft.absolute(), self.driver)

    def _layout(self, meanings: list[ColorInterp]) -> dict[str, Any]:
        names = ("INTERLEAVE", "NBITS", *["PREDICTOR"] * self.is_lossless)
        options: dict[str, Any] = {name.lower(): self.structure[name] for name in names if name in self.structure}
        options["compress"] = self.structure.get("COMPRESSION", "NONE") if self.is_lossless else "DEFLATE"
        if self.palette is None:
            grey = "MINISWHITE" if "MINISWHITE" in self.structure else "MINISBLACK"
            options["photometric"] = "RGB" if tuple(meanings[:3]) == RGB else grey
        if self.tile:
            options |= {"tiled": True, "blockysize": self.tile[0], "blockxsize": self.tile[1]}
        return options | {"bigtiff": "IF_SAFER"}
