"""NIfTI-1 and NIfTI-2 scans, with their scaling applied."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.fileholders import FileHolder
from nibabel.openers import ImageOpener

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.source import Region
from trpca_cli.roles import Role, Roles


class NiftiSource(ArraySource):
    kind = "scan"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # nibabel.load respells a mixed-case extension, and then misses the file.
        with ImageOpener(str(self.path)) as file:
            second = nibabel.Nifti2Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
        image_type = nibabel.Nifti2Image if second else nibabel.Nifti1Image
        self.image = image_type.from_file_map({"image": FileHolder(str(self.path))}, mmap=False)
        self.describe(self.image.shape, self.image.get_data_dtype())
        if (self.image.dataobj.slope, self.image.dataobj.inter) != (1, 0):
            self.dtype = np.dtype(np.float64)
        if self.image.header["sform_code"] or self.image.header["qform_code"]:
            self.affine = self.image.affine

    @property
    def roles(self) -> Roles:
        """A fourth axis may be times or diffusion directions, and headers do not tell them apart."""
        return (Role.SPACE, Role.SPACE, Role.SPACE, None, None)[: len(self.shape)]

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.require(self.image.dataobj[index], requirements="W")

    def written_dtype(self) -> np.dtype:
        """Unscaled floats: packing into integers with a new slope would move every value."""
        return np.promote_types(self.dtype, np.float32)

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        header = self.image.header.copy()
        header.set_data_dtype(stored.dtype)
        if stored.shape != self.shape:
            spatial = (*region, slice(0, 1, 1))[:3]
            steps = [part.step for part in spatial]
            to_input_voxels = nibabel.affines.from_matvec(np.diag(steps), [part.start for part in spatial])
            sform, qform = header.get_sform() @ to_input_voxels, header.get_qform() @ to_input_voxels
            if not (header["sform_code"] or header["qform_code"]):
                # Without a stated affine, readers centre the grid, which would misplace a crop.
                header.set_sform(self.image.affine @ to_input_voxels, code="aligned")
            elif header["sform_code"]:
                header.set_sform(sform, code=int(header["sform_code"]))
            header.set_qform(qform, code=int(header["qform_code"]))
        type(self.image)(self.with_stored_axes(stored), None, header).to_filename(target)
