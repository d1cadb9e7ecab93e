"""For every format of pictures: what was read comes back, and a repair changes nothing else."""

import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.transform import Affine

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source


def picture(path, frames):
    Image.fromarray(frames[0]).save(path, lossless=True, dpi=(300, 300))


def animation(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, append_images=rest, duration=70, loop=2)


def stack(**options):
    return lambda path, frames: tifffile.imwrite(path, frames, resolution=(3, 3), photometric="rgb", **options)


def raster(driver, **options):
    def save(path, frames):
        place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500000, 0, -10, 4000000)}
        with rasterio.open(path, "w", driver, 8, 6, 3, dtype="uint8", nodata=255, **place, **options) as dataset:
            dataset.write(np.moveaxis(frames[0], 2, 0))
            dataset.descriptions = list("abc")

    return save


def video(codec, pixel_format):
    def save(path, frames):
        with av.open(str(path), "w") as container:
            stream = container.add_stream(codec, 12, height=6, width=8, pix_fmt=pixel_format)
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            container.mux(stream.encode())

    return save


def folder(save, extension):
    def save_all(path, frames):
        path.mkdir()
        for number in range(len(frames)):
            save(path / f"{number}{extension}", frames[number:])

    return save_all


FORMATS = {
    **dict.fromkeys(["a.png", "a.bmp", "a.webp"], picture),
    "a.gif": animation,
    "a.tif": stack(compression="lzw", predictor=True),
    "a.ome.tif": stack(metadata={"axes": "ZYXS", "PhysicalSizeZ": 2}),
    "imagej.tif": stack(imagej=True, metadata={"axes": "TYXS", "finterval": 2}),
    "map.tif": raster("GTiff", compress="deflate"),
    "a.img": raster("ENVI", interleave="bip"),
    "a.avi": video("mpeg4", "yuv420p"),
    "a.mkv": video("ffv1", "bgr0"),
    **dict.fromkeys(["a.mp4", "a.mov"], video("libx264", "yuv420p")),
    "frames": folder(picture, ".png"),
    "scenes": folder(raster("GTiff"), ".tif"),
}


def saved(folder, name, seed=0):
    FORMATS[name](folder / name, np.random.default_rng(seed).integers(0, 255, (3, 6, 8, 3), dtype=np.uint8))
    return folder / name


def metadata(path):
    if path.is_dir():
        return {each.name: metadata(each) for each in path.iterdir()}
    if path.suffix in (".avi", ".mkv", ".mp4", ".mov"):
        with av.open(str(path)) as container:
            return container.duration, [(frame.time, frame.color_trc) for frame in container.decode(video=0)]
    if path.suffix == ".img":
        return path.with_suffix(".hdr").read_text()
    if path.suffix == ".tif":
        with tifffile.TiffFile(path) as file:
            return {tag.name: tag.value for tag in file.pages.first.tags if not tag.name.startswith("Strip")}
    with Image.open(path) as image:
        return image.size, {
            name: value for name, value in image.info.items() if name not in ("background", "extension")
        }


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=3)
@given(seed=st.integers(0, 99), data=st.data())
def test_only_a_repair_changes_anything(tmp_path_factory, name, seed, data):
    path = saved(tmp_path_factory.mktemp("a"), name, seed)
    source = open_source(path)
    values = source.read().astype(np.float32)
    same = open_source(source.write(values, (), path.parent / "same"))
    assert [each.read_bytes() for each in same.files()] == [each.read_bytes() for each in source.files()]

    values[data.draw(st.tuples(*(st.integers(0, n - 1) for n in source.shape)))] = data.draw(st.integers(0, 254))
    target = source.write(values, (), path.parent / "repaired")
    np.testing.assert_array_equal(open_source(target).read(), values)
    assert metadata(target) == metadata(path)

    starts_and_steps = [(data.draw(st.integers(0, n - 2)), data.draw(st.integers(1, 2))) for n in source.shape[:-1]]
    region = tuple(slice(start, None, step) for start, step in starts_and_steps)
    source.check_writable(region)
    cropped = open_source(source.write(values[region], region, path.parent / "cropped")).read()
    np.testing.assert_array_equal(cropped.squeeze(), values[region].squeeze())


@pytest.mark.parametrize("name", [name for name in FORMATS if "." in name])
def test_a_truncated_or_mislabelled_file_is_named(tmp_path, name):
    path = saved(tmp_path, name)
    content = path.read_bytes()
    for wrong in [content[: len(content) // 2], *[b"no picture" * 99] * (name != "a.img")]:
        path.write_bytes(wrong)
        with pytest.raises(InputError, match=f"^data.path: {path}: .{{10,250}}$"):
            open_source(path).read()


@pytest.mark.parametrize("name, used", [("frames", "PIL"), ("a.tif", "tifffile")])
def test_a_format_imports_only_its_own_library(tmp_path, name, used):
    code = (
        "import sys; from trpca_cli.formats import open_source; open_source(sys.argv[1]);"
        "print(*{'av', 'PIL', 'rasterio', 'tifffile'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code, saved(tmp_path, name)], capture_output=True, text=True)
    assert result.stdout.split() == [used]


@pytest.mark.parametrize("name", FORMATS)
def test_awkward_paths_and_letter_case_and_the_input_is_never_overwritten(tmp_path, load, name):
    folder = tmp_path / "a b,c=[d] é 数据 ~%d:!"
    saved(tmp_path, name)
    made = list(tmp_path.iterdir())
    folder.mkdir()
    for path in made:
        path.rename(folder / path.name.upper())
    source = open_source(folder / name.upper())
    values = source.read()[1:]
    target = source.write(values.astype(float), np.s_[1:, :], folder / "out")
    with pytest.raises(InputError, match="overwrite"):
        open_source(target).write(values * 0.0, (), target.parent)
    np.testing.assert_array_equal(load(target), values)


def test_a_crop_does_not_load_the_whole(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shape=(600, 200, 200), dtype=np.uint8)
    source = open_source(tmp_path / "a.tif")
    tracemalloc.start()
    part = source.read(np.s_[:, :, 590:595])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.shape == (200, 200, 5)
    assert peak < 10**6


REAL = {
    "video/ucsd_test001.avi": (158, 238, 200),
    "video/peds/in": (152, 232, 25),
    "video/ibmtest2/input": (240, 320, 90, 3),
    "video/highway.avi": (240, 320, 1699, 3),
    "image/starfish.jpg": (321, 481, 3),
    "formats/calcium_imaging.tif": (30, 40, 1000),
    "formats/newtonscradle.gif": (150, 200, 36, 3),
    "formats/derived_cave_band16_16bit.png": (256, 256, 1),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_load_and_write_back(shared, tmp_path, load, name):
    source, region = open_source(shared / "data" / name), np.s_[1:99, 1:99, :8]
    assert source.shape == REAL[name]
    values = source.read(region)
    target = source.write(values.astype(np.float32), region, tmp_path)
    np.testing.assert_array_equal(load(next(tmp_path.glob("restored-lossless*"), target)), values)
