"""Valid files of kinds that are not read."""

import nibabel
import numpy as np
import pytest
import rasterio
import segyio
from PIL import Image

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

CUBE = np.ones((4, 5, 6), np.float32)


def raster(driver):
    def save(path):
        place = rasterio.Affine(9, 0, 5, 0, -9, 5)
        with rasterio.open(path, "w", driver, 6, 5, 4, dtype="float32", transform=place) as dataset:
            dataset.write(CUBE)

    return save


def survey(fields):
    def save(path):
        segyio.tools.from_array(str(path), CUBE.copy())
        with segyio.open(path, "r+") as file:
            file.bin.update(fields)

    return save


@pytest.mark.parametrize(
    "name, save, cause",
    [
        ("a.hdr", lambda path: nibabel.AnalyzeImage(CUBE, None).to_filename(path), "Analyze"),
        ("a.hdr", lambda path: raster("EHdr")(path.with_suffix(".bil")), "other kinds of .hdr"),
        ("a.bil", raster("EHdr"), "not read"),
        ("a.img", raster("HFA"), "ENVI"),
        ("a.sgy", survey({segyio.BinField.Format: 4}), "fixed point"),
        ("a.sgy", survey({segyio.BinField.SEGYRevision: 1, segyio.BinField.ExtendedHeaders: -1}), "extended"),
        ("a.jpg", lambda path: Image.new("L", (8, 8)).save(path, "JPEG2000"), "not read"),
    ],
)
def test_they_are_not_called_damaged(tmp_path, name, save, cause):
    save(tmp_path / name)
    with pytest.raises(InputError) as refusal:
        open_source(tmp_path / name).read()
    message = str(refusal.value).replace(str(tmp_path), "")
    assert cause in message and "damaged" not in message
