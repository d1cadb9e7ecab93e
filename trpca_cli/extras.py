"""Libraries that only some fields need, and the command that installs them."""

import json
import shlex
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from trpca_cli.errors import NotApplicableError

#: For each library, the smallest extra of pyproject.toml that brings it.
EXTRA_OF = {
    "astropy": "astronomy",
    "av": "video",
    "cftime": "geo",
    "distributed": "cluster",
    "hdf5plugin": "hdf5",
    "imagecodecs": "imaging",
    "netCDF4": "geo",
    "optuna": "tuning",
    "pyarrow": "parquet",
    "pydicom": "dicom",
    "rasterio": "geo",
    "segyio": "seismic",
    "submitit": "cluster",
    "torch": "torch",
    "xarray": "geo",
    "zarr": "imaging",
}


def install_command(extra: str) -> str:
    """By the project's path: it is on no package index, where its name could be a stranger's package."""
    from urllib.request import url2pathname  # Slow to import.

    origin = json.loads(metadata.distribution("trpca-run").read_text("direct_url.json") or "{}")
    address = urlsplit(origin.get("url", ""))
    path = Path(url2pathname(address.path))
    if address.scheme != "file" or not path.exists():
        return f"pip install '.[{extra}]', in the project's folder"
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    return shlex.join(["pip", "install", *editable, f"{path}[{extra}]"])


def needs(extra: str) -> str:
    return f"needs the extra '{extra}'. Install it with: {install_command(extra)}"


def extra_for(error: ModuleNotFoundError) -> str:
    """The extra that mends a failed import. An import that no extra mends is raised again."""
    library = (error.name or "").partition(".")[0]
    if library not in EXTRA_OF:
        raise error
    return EXTRA_OF[library]


def require(module: str, extra: str, subject: str = "this") -> None:
    """Refuse `subject`, in one line, unless `module` is installed. The module is not imported."""
    if find_spec(module) is None:
        raise NotApplicableError(f"{subject} {needs(extra)}")
