"""What a file holds of itself a second time: pyramids, overviews, thumbnails and its own name."""

import io
import struct

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from PIL import ExifTags, Image, IptcImagePlugin
from rasterio.enums import Resampling

from trpca_cli.formats import open_source

PICTURE = np.random.default_rng(0).integers(1, 250, (2, 16, 24), dtype=np.uint8)
HOLED = PICTURE.copy()
HOLED[:, 4:8, 8:12] = 0
SHRINK = {
    "picked": lambda array: array[:, ::2, ::2],
    "averaged": lambda array: array.reshape(2, -1, 2, array.shape[2] // 2, 2).mean(axis=(2, 4)).round(),
}


def restore(path, change=lambda values: np.where(values > 0, values, 77.0), region=()):
    source = open_source(path)
    source.check_writable(region)
    return source.write(change(source.read(region)), region, path.parent / "out")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("method", SHRINK)
@pytest.mark.parametrize("region", [(), np.s_[:, 2:14, 4:20:2]], ids=["whole", "crop"])
def test_every_level_of_an_ome_zarr_follows(tmp_path, version, method, region):
    group = zarr.open_group(tmp_path / "a.ome.zarr", zarr_format=version)
    datasets = []
    for level, array in enumerate((HOLED, SHRINK[method](HOLED).astype(np.uint8))):
        group.create_array(str(level), data=array, chunks=(1, 5, 5))
        scale = [1, 0.5 * 2**level, 0.5 * 2**level]
        datasets.append({"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]})
    ome = {"multiscales": [{"datasets": datasets}]}
    group.attrs.put(ome if version == 2 else {"ome": ome})
    restored = zarr.open_group(restore(tmp_path / "a.ome.zarr", region=region))
    expected = np.where(HOLED > 0, HOLED, 77)[region]
    np.testing.assert_array_equal(restored["0"], expected)
    np.testing.assert_array_equal(restored["1"], SHRINK[method](expected))
    if region:
        datasets = restored.attrs.get("ome", restored.attrs)["multiscales"][0]["datasets"]
        scale, translation = datasets[1]["coordinateTransformations"]
        assert (scale["scale"], translation["translation"]) == ([1, 1, 2], [0, 1, 2])


@pytest.mark.parametrize("driver, name", [("GTiff", "a.tif"), ("ENVI", "a.img")])
@pytest.mark.parametrize("method", [Resampling.nearest, Resampling.mode, Resampling.average])
def test_overviews_are_rebuilt_by_their_own_method(tmp_path, driver, name, method):
    classes = np.array([0, 10, 50, 80], np.uint8)[np.where(HOLED[:1] > 0, 1 + HOLED[:1] % 3, 0)]
    profile = {"count": 1, "dtype": "uint8", "nodata": 0, "transform": rasterio.Affine(9, 0, 5, 0, -9, 5)}
    with rasterio.open(tmp_path / name, "w", driver, 24, 16, **profile) as dataset:
        dataset.write(classes)
        dataset.build_overviews([2], method)
    with rasterio.open(restore(tmp_path / name, lambda values: np.nan_to_num(values, nan=50)), overview_level=0) as new:
        overview = new.read(1)
    assert (overview[2:4, 4:6] == 50).all()
    assert (set(overview.flat) == {10, 50, 80}) == (method != Resampling.average)


@pytest.mark.parametrize("stack", [HOLED, PICTURE], ids=["patched", "copied"])
def test_an_ome_header_does_not_name_the_input(tmp_path, stack):
    planes = "".join(
        f'<TiffData IFD="{n}" FirstZ="{n % 2}" FirstT="{n // 2}" PlaneCount="1">'
        '<UUID FileName="a.ome.tif">urn:uuid:0</UUID></TiffData>'
        for n in range(6)
    )
    sizes = 'SizeX="24" SizeY="16" SizeZ="2" SizeC="1" SizeT="3"'
    header = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        f'<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" {sizes}>{planes}</Pixels></Image></OME>'
    )
    tifffile.imwrite(tmp_path / "a.ome.tif", np.tile(stack, (3, 1, 1)), description=header, metadata=None)
    target = restore(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(tifffile.imread(target), np.stack([np.where(stack > 0, stack, 77)] * 3))
    assert "a.ome.tif" not in tifffile.tiffcomment(target)


def test_a_tiff_loses_its_thumbnail(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(HOLED[0], metadata=None)
        writer.write(HOLED[0, ::5, ::5], subfiletype=1, metadata=None)
    assert "smaller copies" in open_source(tmp_path / "a.tif").check_writable(())[0]
    with tifffile.TiffFile(restore(tmp_path / "a.tif")) as file:
        assert all(page.asarray().all() for page in file.pages)


def exif_with(thumbnail):
    """A first directory with the orientation, and a second that points to the thumbnail."""
    first = struct.pack("<HHHIII", 1, ExifTags.Base.Orientation, 3, 1, 1, 26)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_a_picture_loses_its_thumbnails_and_keeps_its_credits(tmp_path, name):
    Image.fromarray(HOLED[1]).save(small := io.BytesIO(), "JPEG")
    notice = b"\x1c\x02\x74\0\x05Owner"
    resources = b"Photoshop 3.0\0" + b"".join(
        b"8BIM" + struct.pack(">HHI", code, 0, len(content)) + content
        for code, content in ((0x0404, notice), (0x040C, small.getvalue()))
    )
    xmp = b'<x xmlns:xmp="http://ns.adobe.com/xap/1.0/"><xmp:Thumbnails>old</xmp:Thumbnails><xmp:Rating/></x>'
    extra = b"\xff\xed" + struct.pack(">H", len(resources) + 2) + resources
    Image.fromarray(HOLED[0]).save(tmp_path / name, exif=exif_with(small.getvalue()), xmp=xmp, extra=extra)
    assert small.getvalue() in (tmp_path / name).read_bytes()
    target = restore(tmp_path / name, region=np.s_[:9, :12])
    assert not any(small.getvalue() in path.read_bytes() for path in target.parent.iterdir())
    with Image.open(target) as image:
        assert image.getexif()[ExifTags.Base.Orientation] == 1
        if name != "a.png":
            assert b"Rating" in image.info["xmp"] and b"Thumbnails" not in image.info["xmp"]
        if name == "a.jpg":
            assert IptcImagePlugin.getiptcinfo(image) == {(2, 116): b"Owner"}
