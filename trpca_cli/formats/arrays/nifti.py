"""NIfTI-1 and NIfTI-2 scans, with their scaling applied."""

import math
from functools import cached_property
from pathlib import Path

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request, quiet
from trpca_cli.formats.regions import Deferred, Region, Values, indices, within
from trpca_cli.roles import Role, Roles

#: Deflate cannot shrink anything by more.
_BEST_COMPRESSION = 1032
_SLICE_TIMING = ("slice_code", "slice_start", "slice_end")


class NiftiSource(ArraySource):
    kind = "scan"
    encoding: Encoding
    storage_order, grain = (4, 3, 2, 1, 0), ()

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # nibabel.load respells a mixed-case extension, and its images forget the header's scaling.
        with ImageOpener(str(self.path)) as file:
            is_second = nibabel.Nifti2Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
            file.seek(0)
            self.header = header = (nibabel.Nifti2Header if is_second else nibabel.Nifti1Header).from_fileobj(file)
        self.describe(header.get_data_shape(), header.get_data_dtype())
        self.start = header.get_data_offset() or header.single_vox_offset
        needed, size = self.start + math.prod(self.stored_shape) * self.dtype.itemsize, self.path.stat().st_size
        if self.path.suffix.lower() != ".gz" or needed > size * _BEST_COMPRESSION:
            request.require_bytes(needed, size)
        slope, intercept = header.get_slope_inter()
        self.declare_encoding(Encoding(self.dtype, slope or 1, intercept or 0))
        if header["sform_code"] or header["qform_code"]:
            self.affine = header.get_best_affine()

    @property
    def roles(self) -> Roles:
        """A fourth axis may be times or diffusion directions. Headers do not tell them apart, but b-values do."""
        is_diffusion = self.path.with_name(self.path.name.removesuffix(self.request.extension) + ".bval").exists()
        return (Role.SPACE, Role.SPACE, Role.SPACE, Role.ITEM if is_diffusion else None, None)[: len(self.shape)]

    @cached_property
    def _voxels(self) -> ArrayProxy:
        """A compressed file stays open, since opening it again would unpack it from its start for every piece."""
        layout = self.stored_shape, self.header.get_data_dtype(), self.start
        return ArrayProxy(str(self.path), layout, mmap=False, keep_file_open=self.path.suffix.lower() == ".gz")

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.require(self._voxels[index], requirements="W")

    def check_writable(self, region: Region) -> list[str]:
        return ["The crop cuts slices, so the header's order of slices is cleared."] * self._loses_timing(region)

    def _loses_timing(self, region: Region) -> bool:
        axis, index = self.header.get_dim_info()[2], self.stored_index(region)
        is_cut = axis is not None and axis < len(index) and len(indices(index[axis])) < self.stored_shape[axis]
        return bool(self.header["slice_code"]) and is_cut

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        return super().storable(values, region) if self.encoding.stored.kind == "f" else values

    def save_values(self, values: Values, region: Region, target: Path) -> None:
        """Values past the range of the input's integers are saved as floats: a new slope would move every value."""
        if self.encoding.stored.kind == "f" or self.encoding.holds(*self.range_of(values)):
            super().save_values(values, region, target)
            return
        floats, region = Encoding(np.promote_types(self.dtype, np.float32)), self._bounded(region)

        def encoded(part: Region) -> np.ndarray:
            return floats.encode(values[part], self.read(within(region, part)), self.fill)

        with quiet():
            self.save(Deferred(values.shape, floats.stored, encoded), region, target)
        self.writing_notes.append("Some restored values lie beyond the input's integers, so the file holds floats.")

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        header = self.header.copy()
        if stored.dtype != self.encoding.stored:
            header.set_data_dtype(stored.dtype)
            header.set_slope_inter(1, 0)
        if self.is_part(region):
            self._move(header, region)
            header.set_data_shape(self.with_stored_axes(stored.shape))
        with ImageOpener(str(self.path)) as original, ImageOpener(str(target), "wb") as file:
            file.write(header.binaryblock + original.read(self.start)[header.sizeof_hdr :])
            for piece in self.pieces(stored.shape):
                file.write(stored[piece].astype(header.get_data_dtype()).tobytes("F"))

    def _move(self, header: nibabel.Nifti1Header, region: Region) -> None:
        """Make the header describe the region's place and times."""
        index = (*self.stored_index(region), slice(0, 1, 1), slice(0, 1, 1))
        steps, starts = [part.step for part in index[:3]], [part.start for part in index[:3]]
        to_input_voxels = nibabel.affines.from_matvec(np.diag(steps), starts)
        if self.affine is None:
            # Without a stated affine, readers centre the grid, which would misplace a crop.
            header.set_sform(header.get_base_affine() @ to_input_voxels, code="aligned")
        elif header["sform_code"]:
            header.set_sform(header.get_sform() @ to_input_voxels, code=int(header["sform_code"]))
        header.set_qform(header.get_qform() @ to_input_voxels, code=int(header["qform_code"]))
        header["toffset"] += index[3].start * header["pixdim"][4]
        header["pixdim"][4] *= index[3].step
        for field in _SLICE_TIMING * self._loses_timing(region):
            header[field] = 0
