"""NIfTI-1 and NIfTI-2 scans, in one file or as a pair of .hdr and .img, with their scaling applied."""

import math
from functools import cached_property
from pathlib import Path

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.nifti1 import Nifti1PairHeader
from nibabel.nifti2 import Nifti2PairHeader
from nibabel.openers import ImageOpener

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request, quiet
from trpca_cli.formats.meaning import Meaning, upright
from trpca_cli.formats.recognition import medical_header, partner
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
        self.header_path = medical_header(self.path) or self.path
        self.is_pair = request.extension.lower().startswith((".hdr", ".img"))
        self.data_path = partner(self.header_path) if self.is_pair else self.path
        if not self.data_path.is_file():
            raise request.error(f"its voxels are in {self.data_path.name}, which is missing")
        self.header = header = self._read_header()
        self.describe(header.get_data_shape(), header.get_data_dtype())
        self.start = header.get_data_offset() or (0 if self.is_pair else header.single_vox_offset)
        needed, size = self.start + math.prod(self.stored_shape) * self.dtype.itemsize, self.data_path.stat().st_size
        if self.path.suffix.lower() != ".gz" or needed > size * _BEST_COMPRESSION:
            request.require_bytes(needed, size)
        slope, intercept = header.get_slope_inter()
        self.declare_encoding(Encoding(self.dtype, slope or 1, intercept or 0))
        if header["sform_code"] or header["qform_code"]:
            self.affine = header.get_best_affine()

    def _read_header(self) -> nibabel.Nifti1Header:
        """nibabel.load respells a mixed-case extension, and its images forget the header's scaling."""
        first, second = nibabel.Nifti1Header, nibabel.Nifti2Header
        with ImageOpener(str(self.header_path)) as file:
            start = file.read(second.sizeof_hdr)
            is_second = second.may_contain_header(start)
            if self.is_pair and len(start) >= first.sizeof_hdr and not (is_second or first.may_contain_header(start)):
                raise self.request.error("it is an Analyze 7.5 pair, which is not read. Convert it to NIfTI")
            file.seek(0)
            if self.is_pair:
                return (Nifti2PairHeader if is_second else Nifti1PairHeader).from_fileobj(file)
            return (second if is_second else first).from_fileobj(file)

    def files(self) -> list[Path]:
        return list(dict.fromkeys((self.header_path, self.data_path)))

    @property
    def meaning(self) -> Meaning:
        return Meaning(directions=upright(self.affine, self.dims))

    @property
    def roles(self) -> Roles:
        """A fourth axis may be times or diffusion directions. Headers do not tell them apart, but b-values do."""
        is_diffusion = self.path.with_name(self.path.name.removesuffix(self.request.extension) + ".bval").exists()
        return (Role.SPACE, Role.SPACE, Role.SPACE, Role.ITEM if is_diffusion else None, None)[: len(self.shape)]

    @cached_property
    def _voxels(self) -> ArrayProxy:
        """A compressed file stays open, since opening it again would unpack it from its start for every piece."""
        layout = self.stored_shape, self.header.get_data_dtype(), self.start
        return ArrayProxy(str(self.data_path), layout, mmap=False, keep_file_open=self.path.suffix.lower() == ".gz")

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
        with ImageOpener(str(self.header_path)) as original:
            start = header.binaryblock + original.read(-1 if self.is_pair else self.start)[header.sizeof_hdr :]
        if self.is_pair:
            header_target, target = (target, partner(target))[:: 1 if self.path == self.header_path else -1]
            with ImageOpener(str(header_target), "wb") as file:
                file.write(start)
            start = bytes(self.start)
        with ImageOpener(str(target), "wb") as file:
            file.write(start)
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
