"""Faults around a restore's files: their names, a domain with NaN, and the folder that they go into."""

import errno
import os
import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray
from PIL import Image

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.store.folder import Folder

RESTORE = "mode=restore data=file solver=gp"
LATIN_1 = os.fsdecode("café".encode("latin-1"))


@pytest.fixture
def holed(run, smooth):
    smooth[3, 4, 5] = np.nan
    np.save("holed.npy", smooth)
    return smooth


def test_a_name_in_latin_1_is_restored_and_reported(run, holed):
    np.save(LATIN_1, holed)
    done = run(RESTORE, f"data.path={LATIN_1}.npy", figures=True)
    assert done.code == 0 and not np.isnan(done.array("restored")).any()
    assert "caf\\xe9.npy" in (done.folder / "results.csv").read_text()


def test_frames_in_latin_1_keep_their_names(run, smooth):
    Path("frames").mkdir()
    for number in range(3):
        Image.fromarray(smooth[..., number].astype(np.uint8)).save(f"frames/{LATIN_1}{number}.png")
    Image.fromarray(np.where(np.eye(24, 20), 0, smooth[..., 3]).astype(np.uint8)).save(f"frames/{LATIN_1}3.png")
    done = run(f"{RESTORE} data.path=frames data.fill=0", into="out")
    assert done.code == 0 and (done.folder / "restored" / f"{LATIN_1}3.png").exists()
    assert "already" in run(f"{RESTORE} data.path=frames data.fill=0", into="out").err


def test_a_library_that_cannot_open_such_a_name_says_so(holed):
    xarray.DataArray(holed).to_netcdf("a.nc")
    Path("a.nc").rename(f"{LATIN_1}.nc")
    with pytest.raises(InputError, match="Rename it"):
        open_source(f"{LATIN_1}.nc")


def test_a_domain_with_nan_is_refused(run, holed):
    np.save("domain.npy", holed * 0 + 1)
    refused = run(f"{RESTORE} data.path=holed.npy data.domain=domain.npy")
    assert refused.code == 2 and re.search(r"data\.domain: .*domain\.npy: it holds NaN", refused.err)


def test_a_domain_of_integers_may_mark_its_outside_as_no_data(run, holed):
    holed[20:] = np.nan
    np.save("holed.npy", holed)
    place = rasterio.Affine(9, 0, 5, 0, -9, 5)
    with rasterio.open("sea.tif", "w", "GTiff", 20, 24, 1, dtype="uint8", nodata=0, transform=place) as file:
        file.write(np.isfinite(holed[..., 0]).astype(np.uint8), 1)
    restored = run(f"{RESTORE} data.path=holed.npy data.domain=sea.tif").array("restored")
    assert np.isnan(restored[20:]).all() and not np.isnan(restored[:20]).any()


def announced(done):
    return Path(re.search("^Restored: (.*)$", done.out, re.MULTILINE)[1])


def test_restores_into_one_folder_each_announce_their_own_file(run, holed, tmp_path):
    np.save("other.npy", holed + 1000)
    with Folder(tmp_path / "out").writing():  # As while the second command has begun.
        first = announced(run(f"{RESTORE} data.path=holed.npy", into="out"))
    second = announced(run(f"{RESTORE} data.path=other.npy", into="out"))
    assert np.load(first).max() < 1000 < np.load(second).min()
    assert announced(run(f"{RESTORE} data.path=holed.npy", into="alone")) == tmp_path / "alone/restored.npy"


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_disk_without_flock_will_do(run, holed, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    assert run(f"{RESTORE} data.path=holed.npy").code == 0
