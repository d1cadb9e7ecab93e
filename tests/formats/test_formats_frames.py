"""Pictures, TIFF stacks, GIF, video and folders of frames."""

from fractions import Fraction

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, ImageSequence

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source, video
from trpca_cli.formats.source import whole

RGBA = np.random.default_rng(0).integers(0, 256, (8, 12, 4), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(0, 2**16, (8, 12, 4), dtype=np.uint16)
FRAMES = np.random.default_rng(2).integers(0, 256, (5, 16, 24, 3), dtype=np.uint8)


def load(path, **choices):
    source = open_source(path, **choices)
    return source.read(whole(source.shape))


def rewrite(path, change=lambda values: values, region=None, **choices):
    source = open_source(path, **choices)
    region = region or whole(source.shape)
    return source.write(change(source.read(region).astype(float)), region, path.parent / "out")


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif"])
def test_alpha_is_no_data_but_is_kept(tmp_path, name):
    Image.fromarray(RGBA).save(tmp_path / name, lossless=True, exact=True)
    np.testing.assert_array_equal(load(tmp_path / name), RGBA[..., :3])
    restored = np.array(Image.open(rewrite(tmp_path / name, lambda values: values * 2 - 100.4)))
    np.testing.assert_array_equal(restored[..., :3], np.clip(RGBA[..., :3] * 2.0 - 100, 0, 255))
    np.testing.assert_array_equal(restored[..., 3], RGBA[..., 3])


@pytest.mark.parametrize("samples, bands", [(1, 1), (2, 1), (3, 3), (4, 3)])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_16_bits_are_kept(tmp_path, name, samples, bands):
    pixels = DEEP[..., :samples].squeeze().copy()
    if name == "a.png":
        imagecodecs.imwrite(tmp_path / name, pixels)
    else:
        photometric = "rgb" if bands == 3 else "minisblack"
        tifffile.imwrite(tmp_path / name, pixels, photometric=photometric, extrasamples=[2] * (samples - bands))
    np.testing.assert_array_equal(load(tmp_path / name), DEEP[..., :bands], strict=True)
    np.testing.assert_array_equal(imagecodecs.imread(rewrite(tmp_path / name)), pixels, strict=True)


@pytest.mark.parametrize("pixels", [RGBA[..., :3], DEEP[..., 0]])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_resolution_is_kept(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name, dpi=(300, 150))
    assert Image.open(rewrite(tmp_path / name)).info["dpi"] == pytest.approx((300, 150), abs=0.1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_exif_orientation_is_applied_once(tmp_path, name, orientation):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    Image.fromarray(RGBA[..., :3]).save(tmp_path / name, exif=exif)
    expected = np.array(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_array_equal(load(tmp_path / name), expected)
    restored = Image.open(rewrite(tmp_path / name))
    assert restored.getexif()[0x010F] == "Maker"
    np.testing.assert_allclose(np.array(ImageOps.exif_transpose(restored), int), expected, atol=4 * (name == "a.jpg"))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.gif", "a.tif"])
@pytest.mark.parametrize("colours, bands", [([[9, 9, 9], [170, 170, 170]], 1), ([[9, 0, 9], [1, 170, 3]], 3)])
def test_palettes_give_their_colours(tmp_path, name, colours, bands):
    numbers = RGBA[..., 0] % 2
    image = Image.fromarray(numbers)
    image.putpalette(np.array([*colours, [255, 0, 0]], np.uint8).tobytes())
    image.save(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name), np.array(colours)[numbers][..., :bands])
    np.testing.assert_array_equal(Image.open(rewrite(tmp_path / name)).convert("RGB"), np.array(colours)[numbers])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_one_bit_pictures_stay_so(tmp_path, name):
    Image.fromarray(RGBA[..., 0] > 99).save(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name)[..., 0] > 0, RGBA[..., 0] > 99)
    np.testing.assert_array_equal(np.array(Image.open(rewrite(tmp_path / name))), RGBA[..., 0] > 99, strict=True)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.webp"])
def test_truncated_pictures_are_refused(tmp_path, name):
    Image.fromarray(np.vstack(FRAMES)).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(InputError, match="truncated"):
        load(tmp_path / name)


def test_an_animated_png_is_not_cut_to_one_frame(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "a.png", save_all=True, append_images=[Image.fromarray(FRAMES[1])])
    with pytest.raises(InputError, match="animated"):
        open_source(tmp_path / "a.png")


def test_folders_go_in_natural_order_without_system_files(tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    names = ["f1.png", "F2.PNG", "f9.bmp", "f10.tif", "f100.png"]
    for name, frame in zip(names, FRAMES, strict=True):
        Image.fromarray(frame).save(folder / name)
    for name in ("._f1.png", ".DS_Store", "Thumbs.db", "Folder.jpg", "notes.txt"):
        (folder / name).write_text("no picture")
    np.testing.assert_array_equal(load(folder), np.moveaxis(FRAMES, 0, 2))
    assert {path.name for path in rewrite(folder).iterdir()} == set(names)
    Image.fromarray(FRAMES[0, :9]).save(folder / "f3.png")
    with pytest.raises(InputError, match=r"mixed sizes: f3\.png is 9×24"):
        open_source(folder)
    with pytest.raises(InputError, match=r"no frames.*: frames, out"):
        open_source(tmp_path)


def test_equal_channels_count_as_grey_unless_one_frame_has_colour(tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame[..., 0]).convert("RGB").save(folder / f"{number}.png")
    np.testing.assert_array_equal(load(folder), np.moveaxis(FRAMES[..., 0], 0, 2))
    assert Image.open(rewrite(folder) / "0.png").mode == "RGB"
    Image.fromarray(FRAMES[4]).save(folder / "4.png")
    assert open_source(folder).channels == 3


def test_a_grey_tiff_among_colour_frames_is_written_back(tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    tifffile.imwrite(folder / "0.tif", FRAMES[0, ..., 0])
    tifffile.imwrite(folder / "1.tif", FRAMES[1])
    np.testing.assert_array_equal(load(rewrite(folder)), load(folder))


def test_tiff_pages_of_mixed_sizes_are_refused(tmp_path):
    for page in (FRAMES[0], FRAMES[1]):
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    np.testing.assert_array_equal(load(tmp_path / "a.tif"), np.moveaxis(FRAMES[:2], 0, 2))
    tifffile.imwrite(tmp_path / "a.tif", FRAMES[0, :9], append=True)
    with pytest.raises(InputError, match="mixed sizes"):
        open_source(tmp_path / "a.tif")


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_tiff_bands_and_map_position(tmp_path, planar):
    cube = np.dstack([DEEP, DEEP // 2])
    stored = cube if planar == "contig" else np.moveaxis(cube, 2, 0)
    scale = (33550, "d", 3, (30.0, 30.0, 0.0))
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", planarconfig=planar, extratags=[scale])
    np.testing.assert_array_equal(load(tmp_path / "a.tif"), cube)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as file:
        np.testing.assert_array_equal(file.asarray(), stored)
        assert file.pages.first.tags[33550].value == (30, 30, 0)


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}])
def test_tiff_hyperstacks(tmp_path, options):
    stack = np.moveaxis(FRAMES, 3, 1)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TCYX"}, photometric="minisblack", **options)
    with pytest.raises(InputError, match=r"TCYX.*data\.volume, from 0 to 2"):
        open_source(tmp_path / "a.tif")
    np.testing.assert_array_equal(load(tmp_path / "a.tif", volume=2), np.moveaxis(stack[:, 2], 0, 2))
    np.testing.assert_array_equal(tifffile.imread(rewrite(tmp_path / "a.tif", volume=2)), stack[:, 2])


def test_tiff_calibration_is_kept(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", FRAMES[..., 0], imagej=True, metadata=metadata)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as file:
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"], file.series[0].axes) == (
            2.5,
            "um",
            "ZYX",
        )
    tifffile.imwrite(tmp_path / "b.tif", FRAMES[..., 0], ome=True, metadata={"axes": "ZYX", "PhysicalSizeZ": 2.5})
    with tifffile.TiffFile(rewrite(tmp_path / "b.tif")) as file:
        assert 'PhysicalSizeZ="2.5"' in file.ome_metadata
        np.testing.assert_array_equal(file.asarray(), FRAMES[..., 0])


def test_gif_keeps_equal_frames_durations_and_transparency(tmp_path):
    first, *rest = (
        Image.fromarray(np.dstack([frame // 64 * 64, 255 * (frame[..., 0] > 9)]).astype(np.uint8)) for frame in FRAMES
    )
    durations = [10, 20, 30, 40, 50]
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=durations, loop=3, disposal=2)
    restored = Image.open(rewrite(tmp_path / "a.gif", lambda values: values * 0 + 7))
    assert restored.info["loop"] == 3
    for frame, original, duration in zip(ImageSequence.Iterator(restored), FRAMES, durations, strict=True):
        pixels = np.array(frame.convert("RGBA"))
        assert frame.info["duration"] == duration
        np.testing.assert_array_equal(pixels[..., 3] > 0, original[..., 0] > 9)
        assert (pixels[pixels[..., 3] > 0, :3] == 7).all()


def test_a_full_gif_palette_favours_unchanged_pixels(tmp_path):
    first, *rest = (Image.fromarray(frame // 64 * 64) for frame in FRAMES)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest)
    values = load(tmp_path / "a.gif")
    values[3:] = np.moveaxis(FRAMES, 0, 2)[3:]
    restored = load(rewrite(tmp_path / "a.gif", lambda _: values.astype(float)))
    np.testing.assert_array_equal(restored[:3], values[:3])
    assert 0 < np.abs(restored.astype(int) - values).mean() < 10
    np.testing.assert_array_equal(load(tmp_path / "out/restored-lossless.tif"), values)


def encode(path, frames, codec="libx264", pixel_format="yuv420p", sound=False, rotation=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, Fraction(30000, 1001))
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pixel_format
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            track = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), format="fltp", layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(track.encode(silence) + track.encode())
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def decode(path, pixel_format="rgb24"):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format=pixel_format) for frame in container.decode(video=0)], axis=2)


@pytest.mark.parametrize("name, codec", [("a.mp4", "libx264"), ("a.mov", "libx264"), ("a.avi", "mpeg4")])
def test_lossy_colour_video_comes_back_exactly_with_its_rate_and_sound(tmp_path, name, codec):
    path = encode(tmp_path / name, FRAMES, codec, sound=name != "a.avi")
    np.testing.assert_array_equal(load(path), decode(path))
    target = rewrite(path)
    np.testing.assert_array_equal(decode(target), decode(path))
    with av.open(str(target)) as container:
        assert container.streams.video[0].average_rate == Fraction(30000, 1001)
        assert len(container.streams.audio) == (name != "a.avi")


@pytest.mark.parametrize("name, codec", [("a.mp4", "libx264"), ("a.avi", "ffv1")])
def test_deep_video_keeps_16_bits(tmp_path, name, codec):
    path = encode(tmp_path / name, FRAMES, codec, "yuv420p10le")
    assert load(path).dtype == np.uint16
    np.testing.assert_array_equal(decode(rewrite(path), "rgb48le"), load(path))


def test_a_phone_video_is_turned_upright(tmp_path):
    path = encode(tmp_path / "a.mp4", FRAMES, rotation=90)
    np.testing.assert_array_equal(load(path), np.rot90(decode(path)))
    np.testing.assert_array_equal(load(rewrite(path)), load(path))


def test_a_long_video_that_starts_black_is_colour(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "PROBE_PIXELS", 3 * 16 * 24)
    path = encode(tmp_path / "a.avi", [FRAMES[0] * 0] * 30 + [*FRAMES] * 6, "mpeg4")
    assert open_source(path).channels == 3


def test_a_streamable_mp4_that_was_cut_is_refused(tmp_path):
    path = encode(tmp_path / "a.mp4", [*FRAMES] * 4, movflags="faststart")
    with av.open(str(path)) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    content = path.read_bytes()
    for length in (starts[-1], starts[-1] + 3, starts[9]):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            load(path)


def test_real_masks_give_grey_levels_and_real_grey_video_its_luma(shared):
    assert set(np.unique(load(shared / "data/video/ibmtest2/groundtruth"))) <= {0, 1, 170, 255}
    path = shared / "data/video/ucsd_test001.avi"
    assert np.abs(load(path) - decode(path).mean(axis=3)).max() < 2
