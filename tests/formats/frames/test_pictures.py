"""Still pictures, GIF and folders of frames."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

RGBA = np.random.default_rng(0).integers(0, 256, (8, 12, 4), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(0, 2**16, (8, 12, 4), dtype=np.uint16)
FRAMES = np.random.default_rng(2).integers(0, 256, (5, 16, 24, 3), dtype=np.uint8)
#: All but the first column. A crop makes the writer work, where an unchanged file would be copied.
CROP = np.s_[:, 1:]


def same(values):
    return values


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif"])
def test_alpha_is_no_data_but_is_kept(tmp_path, load, rewrite, name):
    Image.fromarray(RGBA).save(tmp_path / name, lossless=True, exact=True)
    np.testing.assert_array_equal(load(tmp_path / name), RGBA[..., :3])
    restored = np.array(Image.open(rewrite(tmp_path / name, lambda values: values * 2 - 100.4)))
    np.testing.assert_array_equal(restored[..., :3], np.clip(RGBA[..., :3] * 2.0 - 100, 0, 255))
    np.testing.assert_array_equal(restored[..., 3], RGBA[..., 3])


@pytest.mark.parametrize("samples, bands", [(1, 1), (2, 1), (3, 3), (4, 3)])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_16_bits_are_kept(tmp_path, load, rewrite, name, samples, bands):
    pixels = DEEP[..., :samples].squeeze().copy()
    if name == "a.png":
        imagecodecs.imwrite(tmp_path / name, pixels)
    else:
        photometric = "rgb" if bands == 3 else "minisblack"
        tifffile.imwrite(tmp_path / name, pixels, photometric=photometric, extrasamples=[2] * (samples - bands))
    np.testing.assert_array_equal(load(tmp_path / name), DEEP[..., :bands], strict=True)
    np.testing.assert_array_equal(imagecodecs.imread(rewrite(tmp_path / name, same, CROP)), pixels[CROP], strict=True)


@pytest.mark.parametrize("pixels", [RGBA[..., :3], DEEP[..., 0]])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_resolution_is_kept(tmp_path, rewrite, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name, dpi=(300, 150))
    assert Image.open(rewrite(tmp_path / name)).info["dpi"] == pytest.approx((300, 150), abs=0.1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_exif_orientation_is_applied_once(tmp_path, load, rewrite, name, orientation):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    Image.fromarray(RGBA[..., :3]).save(tmp_path / name, exif=exif)
    expected = np.array(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_array_equal(load(tmp_path / name), expected)
    restored, expected = Image.open(rewrite(tmp_path / name, same, CROP)), expected[CROP]
    assert restored.getexif()[0x010F] == "Maker"
    np.testing.assert_allclose(np.array(ImageOps.exif_transpose(restored), int), expected, atol=4 * (name == "a.jpg"))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.gif", "a.tif"])
@pytest.mark.parametrize("colours, bands", [([[9, 9, 9], [170, 170, 170]], 1), ([[9, 0, 9], [1, 170, 3]], 3)])
def test_palettes_give_their_colours(tmp_path, load, rewrite, name, colours, bands):
    numbers = RGBA[..., 0] % 2
    image = Image.fromarray(numbers)
    image.putpalette(np.array([*colours, [255, 0, 0]], np.uint8).tobytes())
    image.save(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name), np.array(colours)[numbers][..., :bands])
    restored = Image.open(rewrite(tmp_path / name, same, CROP)).convert("RGB")
    np.testing.assert_array_equal(restored, np.array(colours)[numbers][CROP])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_one_bit_pictures_stay_so(tmp_path, load, rewrite, name):
    Image.fromarray(RGBA[..., 0] > 99).save(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name)[..., 0] > 0, RGBA[..., 0] > 99)
    restored = np.array(Image.open(rewrite(tmp_path / name, same, CROP)))
    np.testing.assert_array_equal(restored, RGBA[:, 1:, 0] > 99, strict=True)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.webp"])
def test_truncated_pictures_are_refused(tmp_path, load, name):
    Image.fromarray(np.vstack(FRAMES)).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(InputError, match="truncated"):
        load(tmp_path / name)


def test_an_animated_png_is_not_cut_to_one_frame(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "a.png", save_all=True, append_images=[Image.fromarray(FRAMES[1])])
    with pytest.raises(InputError, match="animated"):
        open_source(tmp_path / "a.png")


def test_folders_go_in_natural_order_without_system_files(tmp_path, load, rewrite):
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


def test_equal_channels_count_as_grey_unless_one_frame_has_colour(tmp_path, load, rewrite):
    folder = tmp_path / "frames"
    folder.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame[..., 0]).convert("RGB").save(folder / f"{number}.png")
    np.testing.assert_array_equal(load(folder), np.moveaxis(FRAMES[..., 0], 0, 2))
    assert Image.open(rewrite(folder) / "0.png").mode == "RGB"
    Image.fromarray(FRAMES[4]).save(folder / "4.png")
    assert open_source(folder).shape[3] == 3


def test_gif_keeps_equal_frames_durations_and_transparency(tmp_path, rewrite):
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


def test_a_full_gif_palette_favours_unchanged_pixels(tmp_path, load, rewrite):
    first, *rest = (Image.fromarray(frame // 64 * 64) for frame in FRAMES)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest)
    values = load(tmp_path / "a.gif")
    values[3:] = np.moveaxis(FRAMES, 0, 2)[3:]
    restored = load(rewrite(tmp_path / "a.gif", lambda _: values.astype(float)))
    np.testing.assert_array_equal(restored[:3], values[:3])
    assert 0 < np.abs(restored.astype(int) - values).mean() < 10
    np.testing.assert_array_equal(load(tmp_path / "out/restored-lossless.tif"), values)


@pytest.mark.parametrize("name", ["0.tif", "0.png"])
def test_a_grey_file_among_colour_frames_takes_a_repair_in_colour(tmp_path, load, rewrite, name):
    folder = tmp_path / "frames"
    folder.mkdir()
    Image.fromarray(FRAMES[0, ..., 0]).save(folder / name)
    tifffile.imwrite(folder / "1.tif", FRAMES[1])
    assert Image.open(rewrite(folder, same, CROP) / name).mode == "L"
    np.testing.assert_array_equal(Image.open(rewrite(folder, lambda values: values[:, :, ::-1]) / name), FRAMES[1])


def test_a_frame_in_colour_that_the_sample_missed_is_named(tmp_path, load, monkeypatch):
    monkeypatch.setattr("trpca_cli.formats.frames.pixels.SAMPLE_PIXELS", 16 * 24)
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame if number == 1 else frame[..., [0, 0, 0]]).save(tmp_path / f"{number}.png")
    with pytest.raises(InputError, match="frame 1 is in colour"):
        load(tmp_path)


def test_jpeg_frames_get_an_exact_copy_and_untouched_ones_stay_as_they_are(tmp_path, load, rewrite, losses):
    folder = tmp_path / "frames"
    folder.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(folder / f"{number}.jpg")
    values = load(folder)
    values[3, 4, 2] = 9
    target = rewrite(folder, lambda _: values)
    assert [(target / f"{n}.jpg").read_bytes() == (folder / f"{n}.jpg").read_bytes() for n in (1, 2)] == [True, False]
    np.testing.assert_array_equal(load(target.with_name("restored-lossless")), values)
    assert losses(folder).count("restored-lossless") == 1


@pytest.mark.parametrize("pixels", [RGBA, DEEP[..., 0]])
def test_png_keeps_its_other_chunks(tmp_path, rewrite, pixels):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (45455).to_bytes(4))
    chunks.add_itxt("Title", "µm")
    Image.fromarray(pixels).save(tmp_path / "a.png", pnginfo=chunks)
    assert Image.open(rewrite(tmp_path / "a.png")).info == {"gamma": 0.45455, "Title": "µm"}


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif"])
def test_a_crop_of_the_colours(tmp_path, rewrite, losses, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(FRAMES[0]).save(tmp_path / name, lossless=True, icc_profile=profile)
    two = Image.open(rewrite(tmp_path / name, lambda values: values * 0, np.s_[:, :, 1:]))
    np.testing.assert_array_equal(two, FRAMES[0] * [1, 0, 0])
    assert two.info["icc_profile"] == profile
    assert "all three colours" in losses(tmp_path / name, np.s_[:, :, 1:])
    one = Image.open(rewrite(tmp_path / name, same, np.s_[:, :, 1:2]))
    np.testing.assert_array_equal(one.convert("L"), FRAMES[0, ..., 1])
    assert not one.info.get("icc_profile")
