"""Real data that our dependencies ship, so that every example runs offline."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from trpca_cli.errors import InputError


class Sample(NamedTuple):
    package: str
    file: str
    description: str

    @property
    def path(self) -> Path:
        # Found without importing the package, which would take seconds.
        spec = find_spec(self.package)
        path = Path(spec.origin).parent / self.file if spec and spec.origin else None
        if path is None or not path.is_file():
            raise InputError(f"the installed {self.package} lacks {self.description}; reinstall it, or give data.path")
        return path


SAMPLES = {
    "mri": Sample(
        "nilearn", "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz", "the MNI152 T1 template"
    ),
    "image": Sample("skimage", "data/astronaut.png", "NASA's portrait of Eileen Collins"),
    "hyperspectral": Sample("tensorly", "datasets/data/Indian_pines_corrected.npy", "the Indian Pines scene"),
}
VIDEO_BACKDROP = Sample("skimage", "data/camera.png", "the cameraman photograph")
