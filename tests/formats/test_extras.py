import re
import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image

from trpca_cli.errors import InputError
from trpca_cli.extras import EXTRA_OF, install_command
from trpca_cli.formats import open_source

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


@pytest.fixture
def without(monkeypatch):
    """Makes a library fail to import, and our readers import theirs again."""

    def hide(library, reader):
        for name in [name for name in sys.modules if name.partition(".")[0] == library]:
            monkeypatch.setitem(sys.modules, name, None)
        monkeypatch.setitem(sys.modules, library, None)
        monkeypatch.delitem(sys.modules, f"trpca_cli.formats.{reader}", raising=False)

    return hide


@pytest.mark.parametrize("library", EXTRA_OF)
def test_each_library_is_in_the_extra_that_is_named_for_it(library):
    assert library.lower() in " ".join(EXTRAS[EXTRA_OF[library]])
    assert library.lower() not in [re.split("[>=<]", each)[0] for each in PROJECT["dependencies"]]


def test_all_has_every_extra_of_a_field_but_torch():
    named = EXTRAS["all"][0].removeprefix("trpca-run[").removesuffix("]").split(",")
    assert set(named) == set(EXTRAS) - {"all", "torch", "benchmark", "docs", "lint", "test"}


def test_the_command_installs_from_the_projects_folder():
    *start, target = shlex.split(install_command("video"))
    assert start[:2] == ["pip", "install"] and target.endswith("[video]")
    assert Path(target.removesuffix("[video]"), "pyproject.toml").is_file()


def test_a_project_that_has_moved_is_still_not_asked_for_by_name(monkeypatch):
    installed = SimpleNamespace(read_text=lambda _: '{"url": "file:///no/such/folder"}')
    monkeypatch.setattr(metadata, "distribution", lambda _: installed)
    assert install_command("geo") == "pip install '.[geo]', in the project's folder"


@pytest.mark.parametrize(
    ("name", "library", "reader", "extra"),
    [
        ("a.nc", "netCDF4", "arrays.netcdf", "geo"),
        ("a.dcm", "pydicom", "arrays.dicom.source", "dicom"),
        ("a.sgy", "segyio", "arrays.segy.source", "seismic"),
        ("a.fits", "astropy", "arrays.fits", "astronomy"),
        ("a.parquet", "pyarrow", "tables.sheet_parquet", "parquet"),
    ],
)
def test_a_file_that_needs_an_extra_gets_its_command(tmp_path, without, name, library, reader, extra):
    (tmp_path / name).write_bytes(bytes(200))
    without(library, reader)
    with pytest.raises(InputError, match=rf"{name}: it needs the extra '{extra}'. Install it with: pip install .*\]'$"):
        open_source(tmp_path / name)


def test_only_a_rare_codec_needs_an_extra(tmp_path, without):
    pixels = np.arange(120, dtype=np.uint16).reshape(10, 12) * 500
    Image.fromarray(pixels).save(tmp_path / "grey.png")
    tifffile.imwrite(tmp_path / "plain.tif", pixels)
    tifffile.imwrite(tmp_path / "lzw.tif", pixels, compression="lzw")
    without("imagecodecs", "none")
    for name in ("grey.png", "plain.tif"):
        assert np.array_equal(open_source(tmp_path / name).read()[..., 0], pixels)
    with pytest.raises(InputError, match="needs the extra 'imaging'"):
        open_source(tmp_path / "lzw.tif")


def test_a_launcher_that_needs_an_extra_gets_its_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    done = run("-m hydra/launcher=submitit_local")
    assert done.code == 2 and install_command("cluster") in done.err
