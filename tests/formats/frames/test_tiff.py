"""TIFF stacks and hyperstacks, checked with tifffile and against raw bytes."""

import re
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

FRAMES = np.random.default_rng(2).integers(0, 256, (5, 16, 24, 3), dtype=np.uint8)
#: Axes TZCYX.
CELLS = np.random.default_rng(3).integers(0, 4096, (4, 5, 2, 8, 10), dtype=np.uint16)
KINDS = [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {"ome": True, "compression": "lzw"}, {}]


def same(values):
    return values


def save(path, array, axes, metadata=None, **options):
    tifffile.imwrite(path, array, metadata={"axes": axes, **(metadata or {})}, photometric="minisblack", **options)
    return path


def ome_of(path):
    return tifffile.xml2dict(tifffile.tiffcomment(path))["OME"]["Image"]


@pytest.mark.parametrize("options", KINDS)
def test_a_hyperstack_is_read_whole_with_the_roles_of_its_letters(tmp_path, rewrite, options):
    source = open_source(save(tmp_path / "a.tif", CELLS, "TZCYX", **options))
    assert source.roles == ("space", "space", "space", "time", "colour")
    np.testing.assert_array_equal(source.array, CELLS.transpose(3, 4, 1, 0, 2))
    for region, expected in (((), CELLS), (np.s_[1:, ::2, 1:4, ::2], CELLS[::2, 1:4, :, 1:, ::2])):
        with tifffile.TiffFile(rewrite(source.path, lambda values: values + 1, region)) as file:
            assert (file.series[0].axes, len(file.series)) == ("TZCYX", 1)
            np.testing.assert_array_equal(file.asarray(), expected + 1, strict=True)


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("axes, array, picked", [("TCYX", CELLS[:, 0], 1), ("TZYX", CELLS[:, :, 0], 0)])
def test_volume_picks_a_channel_or_else_along_the_first_axis(tmp_path, load, rewrite, options, axes, array, picked):
    path, expected = save(tmp_path / "a.tif", array, axes, **options), array.take(1, picked)
    np.testing.assert_array_equal(load(path, volume=1), np.moveaxis(expected, 0, 2))
    with tifffile.TiffFile(rewrite(path, same, volume=1)) as file:
        assert file.series[0].axes == axes.replace(axes[picked], "")
        np.testing.assert_array_equal(file.asarray(), expected)
    with pytest.raises(InputError, match=rf"data\.volume=9.*{axes}"):
        open_source(path, volume=9)


def test_six_axes_need_a_volume(tmp_path):
    array = np.resize(FRAMES, (2, 4, 5, 8, 10, 3))
    tifffile.imwrite(tmp_path / "a.ome.tif", array, photometric="rgb", metadata={"axes": "TZCYXS"})
    with pytest.raises(InputError, match=r"over 5 axes.*data\.volume"):
        open_source(tmp_path / "a.ome.tif")
    assert open_source(tmp_path / "a.ome.tif", volume=0).shape == (8, 10, 4, 2, 3)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"byteorder": ">", "rowsperstrip": 3}])
def test_only_the_bytes_of_a_repair_differ(tmp_path, rewrite, options):
    path = save(tmp_path / "a.tif", CELLS, "TZCYX", **options)

    def repair(values):
        values[2, 3, 1, 2, 1] += 0x0101
        return values

    before, after = (np.fromfile(each, np.uint8) for each in (path, rewrite(path, repair)))
    assert (before != after).sum() == 2
    assert np.argwhere(tifffile.imread(tmp_path / "out/restored.tif") != CELLS).tolist() == [[2, 1, 1, 2, 3]]


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("region", [(), np.s_[2:, :, 1:3]])
def test_several_series_are_listed_and_the_others_kept(tmp_path, load, rewrite, compression, region):
    path, wells = tmp_path / "wells.ome.tif", {"A1": CELLS[0, :, 0], "B2": CELLS[1, :, 0], "C3": CELLS[2, :, 0]}
    with tifffile.TiffWriter(path) as writer:
        for name, well in wells.items():
            writer.write(well, metadata={"axes": "ZYX", "Name": name}, compression=compression)
    with pytest.raises(InputError, match=r"data\.variable: A1 \(5×8×10\), B2"):
        open_source(path)
    np.testing.assert_array_equal(load(path, variable="1"), np.moveaxis(wells["B2"], 0, 2))
    with tifffile.TiffFile(rewrite(path, lambda values: values + 1, region, variable="B2")) as file:
        found = {series.name: series.asarray() for series in file.series}
    np.testing.assert_equal(found, wells | {"B2": np.moveaxis(np.moveaxis(wells["B2"], 0, 2)[region], 2, 0) + 1})


def test_ome_metadata_follow_a_crop(tmp_path, rewrite):
    metadata = {"PhysicalSizeX": 0.2, "PhysicalSizeZ": 1.5, "Channel": {"Name": ["DAPI", "GFP µ"]}}
    path = save(tmp_path / "a.ome.tif", CELLS[0], "ZCYX", metadata | {"Plane": {"DeltaT": list(range(10))}})
    pixels = ome_of(rewrite(path, region=np.s_[:, ::2, 1::2], volume=1))["Pixels"]
    assert [pixels[f"Size{letter}"] for letter in "XYZCT"] == [5, 8, 2, 1, 1]
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeZ"], pixels["Channel"]["Name"]) == (0.4, 3, "GFP µ")
    assert [(plane["TheZ"], plane["TheC"], plane["DeltaT"]) for plane in pixels["Plane"]] == [(0, 0, 3), (1, 0, 7)]


@pytest.mark.parametrize("unit", ["µm".encode("latin-1"), "µm".encode()])
def test_imagej_calibration_follows_a_crop(tmp_path, rewrite, unit):
    calibration = {"unit": "?" * len(unit), "spacing": 2.5, "cf": 0, "c0": -32768, "vunit": "HU", "xorigin": 8}
    notes = {"Labels": list("abcde"), "Info": "Stain"}
    path = save(tmp_path / "a.tif", CELLS[0, :, 0], "ZYX", calibration | notes, imagej=True, resolution=(4, 4))
    path.write_bytes(path.read_bytes().replace(b"unit=" + b"?" * len(unit), b"unit=" + unit))
    target = rewrite(path, region=np.s_[:, 2::2, ::2])
    assert b"\nunit=" + unit + b"\n" in target.read_bytes()
    with tifffile.TiffFile(target) as file:
        expected = calibration | notes | {"unit": "µm", "spacing": 5, "xorigin": 3, "Labels": list("ace"), "slices": 3}
        assert {name: file.imagej_metadata[name] for name in expected} == expected
        assert file.pages.first.resolution == (2, 4)
        assert file.series[0].dataoffset is not None


def test_imagej_channels_keep_their_own_ranges(tmp_path, rewrite):
    tables = [np.full((3, 256), value, np.uint8) for value in (5, 6)]
    path = save(tmp_path / "a.tif", CELLS, "TZCYX", {"Ranges": (1.0, 2.0, 3.0, 4.0), "LUTs": tables}, imagej=True)
    with tifffile.TiffFile(rewrite(path, volume=1)) as file:
        assert file.imagej_metadata["Ranges"] == (3, 4)
        assert (np.array(file.imagej_metadata["LUTs"]) == 6).all()


def test_appended_pages_are_one_stack_unless_their_sizes_differ(tmp_path, load, rewrite):
    path = tmp_path / "a.tif"
    for page in FRAMES:
        tifffile.imwrite(path, page, append=True)
    np.testing.assert_array_equal(load(path), np.moveaxis(FRAMES, 0, 2))
    np.testing.assert_array_equal(tifffile.imread(rewrite(path, same, np.s_[1:, :, 2:])), FRAMES[2:, 1:])
    tifffile.imwrite(path, FRAMES[0, :9], append=True)
    with pytest.raises(InputError, match=r"data\.variable: 0 \(16×24×3\).*5 \(9×24×3\)"):
        open_source(path)


def test_each_page_keeps_its_own_tags(tmp_path, rewrite):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for number, page in enumerate(FRAMES):
            writer.write(page, description=f"t={number}", datetime=f"2020:01:0{number + 1} 00:00:00", metadata=None)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif", region=np.s_[:, :, 3:])) as file:
        assert [(page.description, page.datetime.day) for page in file.pages] == [("t=3", 4), ("t=4", 5)]


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_bands_beyond_red_green_and_blue_are_data(tmp_path, load, rewrite, planar):
    cube = np.moveaxis(CELLS[0, :, 0], 0, 2)
    stored = cube if planar == "contig" else CELLS[0, :, 0]
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=planar, extrasamples=[0, 0])
    np.testing.assert_array_equal(load(tmp_path / "a.tif"), cube)
    np.testing.assert_array_equal(tifffile.imread(rewrite(tmp_path / "a.tif", lambda values: values + 1)), stored + 1)
    np.testing.assert_array_equal(load(rewrite(tmp_path / "a.tif", same, np.s_[:, :, 2:])), cube[..., 2:])


def test_ycbcr_stays_so(tmp_path, rewrite):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES[0], photometric="ycbcr", compression="lzw")
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as file:
        assert (file.pages.first.photometric.name, file.pages.first.compression.name) == ("YCBCR", "LZW")
        np.testing.assert_array_equal(file.asarray()[1:], FRAMES[0, 1:])


def test_jpeg_and_pyramids_are_named_losses(tmp_path, load, rewrite, losses):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(FRAMES[0], compression="jpeg", subifds=1, tile=(16, 16))
        writer.write(FRAMES[0, ::2, ::2], compression="jpeg", subfiletype=1, tile=(16, 16))
    assert all(loss in losses(tmp_path / "a.ome.tif") for loss in ("smaller copies", "Deflate"))
    np.testing.assert_array_equal(
        tifffile.imread(rewrite(tmp_path / "a.ome.tif"))[1:], load(tmp_path / "a.ome.tif")[1:]
    )


@pytest.mark.parametrize("options", KINDS)
def test_a_stack_that_was_cut_is_refused_or_whole(tmp_path, load, options):
    path = save(tmp_path / "a.tif", CELLS[0], "ZCYX", **options)
    content, whole, refusals = path.read_bytes(), load(path), 0
    for length in range(1, len(content), len(content) // 30):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(load(path), whole)
        except InputError as error:
            refusals += "a.tif" in str(error) and "truncated" in str(error)
    assert refusals >= 29


@pytest.mark.parametrize("extratags", [[], [(42113, "s", 0, "0")]])
def test_an_impossible_size_opens_from_the_header(tmp_path, extratags):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, FRAMES[0], compression="zlib", metadata=None, extratags=extratags)
    with tifffile.TiffFile(path) as file:
        places = [file.pages.first.tags[name].valueoffset for name in ("ImageWidth", "ImageLength", "RowsPerStrip")]
    content = bytearray(path.read_bytes())
    for place in places:
        struct.pack_into("<I", content, place, 10**6)
    path.write_bytes(content)
    assert open_source(path).shape == (10**6, 10**6, 3)


@pytest.mark.parametrize("options", KINDS)
def test_an_impossible_number_of_pages_is_refused_from_the_header(tmp_path, options):
    path = save(tmp_path / "a.tif", CELLS[0, :, 0], "ZYX", **options)
    tifffile.tiffcomment(path, re.sub(r'(SizeZ="|slices=|\[)5', r"\g<1>2000000000", tifffile.tiffcomment(path)))
    with pytest.raises(InputError, match="truncated"):
        open_source(path)


def test_each_page_has_its_own_palette(tmp_path, load, rewrite):
    pages = [Image.fromarray(frame).quantize(99) for frame in FRAMES]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    expected = np.stack([page.convert("RGB") for page in pages], axis=2)
    np.testing.assert_array_equal(load(tmp_path / "a.tif"), expected)
    restored = ImageSequence.Iterator(
        Image.open(rewrite(tmp_path / "a.tif", lambda values: values[::-1], np.s_[1:, :]))
    )
    np.testing.assert_array_equal(np.stack([page.convert("RGB") for page in restored], axis=2), expected[:0:-1])


def test_a_stack_of_maps_keeps_its_no_data_and_its_place_unless_that_moves(tmp_path, load, rewrite, losses):
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0)), (42113, "s", 0, "0")]
    path = save(tmp_path / "a.tif", CELLS[0, :, 0] % 9, "TYX", extratags=tags)
    np.testing.assert_array_equal(np.isnan(load(path)), np.moveaxis(CELLS[0, :, 0] % 9 == 0, 0, 2))
    with tifffile.TiffFile(rewrite(path, np.nan_to_num, np.s_[:, :, 1:])) as file:
        assert (file.pages.first.tags[33550].value, file.pages.first.tags[42113].value) == ((30, 30, 0), "0")
        assert file.asarray().min() == 1
    assert "ModelPixelScaleTag" in losses(path, np.s_[1:, :])
