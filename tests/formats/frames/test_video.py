"""Video, checked by decoding it with PyAV."""

from fractions import Fraction

import av
import numpy as np
import pytest

from trpca_cli.errors import InputError
from trpca_cli.formats import open_source

FRAMES = np.random.default_rng(2).integers(0, 256, (5, 16, 24, 3), dtype=np.uint8)
GREYS = FRAMES[..., [0, 0, 0]]
HLG = {"colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": 18}


def encode(
    path, frames, codec="libx264", pixel_format="yuv420p", sound=0, turn=(), times=None, tags=None, aspect=1, **options
):
    """`times` are in thirtieths of a second, roughly, and `sound` is in seconds."""
    with av.open(str(path), "w", options=options) as container:
        container.metadata["title"] = "Harbour"
        stream = container.add_stream(codec, Fraction(30000, 1001), **(tags or {}))
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pixel_format
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if turn:
            stream.set_display_rotation(*turn)
        if sound:
            track = container.add_stream("aac", 8000, layout="mono")
            wave = np.sin(np.arange(8000 * sound, dtype=np.float32) ** 1.1)[None]
            samples = av.AudioFrame.from_ndarray(wave, format="fltp", layout="mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux(track.encode(samples) + track.encode())
        for pixels, time in zip(frames, times or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24" if pixels.shape[2] == 3 else "rgba")
            frame = frame.reformat(format=pixel_format) if tags else frame
            for name, value in {"pts": time, **(tags or {})}.items():
                setattr(frame, name, value)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def frames_of(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def decode(path, pixel_format="rgb24"):
    return np.stack([frame.to_ndarray(format=pixel_format) for frame in frames_of(path)], axis=2)


def sound_of(path):
    with av.open(str(path)) as container:
        return [(float(each.pts * each.time_base), bytes(each)) for each in container.demux(audio=0) if each.size]


def plane(frame, number):
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    stored = frame.planes[number]
    return np.frombuffer(stored, dtype).reshape(stored.height, -1)[:, : stored.width]


def speck(value):
    def change(values):
        values[3, 5, 1] = value
        return values

    return change


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.avi"])
def test_lossy_colour_video_comes_back_exactly_with_its_rate_and_sound(tmp_path, load, rewrite, losses, name):
    path = encode(tmp_path / name, FRAMES, "mpeg4" if name == "a.avi" else "libx264", sound=name != "a.avi")
    np.testing.assert_array_equal(load(path), decode(path))
    target = rewrite(path, speck([255, 0, 9]))
    np.testing.assert_array_equal(decode(target), speck([255, 0, 9])(decode(path)))
    assert "stored as RGB" in losses(path)
    with av.open(str(target)) as container:
        assert container.streams.video[0].average_rate == pytest.approx(30000 / 1001, rel=1e-6)
        assert container.metadata["title"] == "Harbour"
    if name != "a.avi":
        assert sound_of(target) == sound_of(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_uneven_time_stamps_stay(tmp_path, rewrite, name):
    path = encode(tmp_path / name, FRAMES, "mpeg4" if name == "a.avi" else "libx264", times=[0, 1, 20, 21, 50])
    times = [frame.time for frame in frames_of(path)]
    assert times[2] > 0.6
    assert [frame.time for frame in frames_of(rewrite(path))] == times
    np.testing.assert_allclose(open_source(path).coords["frame"], times)


def test_a_crop_of_frames_takes_its_part_of_the_sound(tmp_path, rewrite):
    path = encode(tmp_path / "a.mp4", FRAMES, sound=2, times=[0, 15, 20, 30, 50])
    target = rewrite(path, region=np.s_[:, :, 1:4])
    start, stop = 15 * 1.001 / 30, 50 * 1.001 / 30
    assert [frame.time for frame in frames_of(target)] == pytest.approx([0, 5 * 1.001 / 30, start])
    wanted = [(pytest.approx(time - start, abs=2e-3), data) for time, data in sound_of(path) if start <= time < stop]
    assert sound_of(target) == wanted


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_are_read_as_shown_and_keep_their_display_matrix(tmp_path, load, rewrite, degrees, mirrored):
    path = encode(tmp_path / "a.mp4", FRAMES, turn=(degrees, mirrored))

    def shown(path):
        return np.rot90(decode(path), degrees // 90)[:, :: -1 if mirrored else 1]

    np.testing.assert_array_equal(load(path), shown(path))
    target = rewrite(path, speck(7), np.s_[1:, 2:9])
    np.testing.assert_array_equal(shown(target), speck(7)(shown(path)[1:, 2:9].copy()))
    matrices = [bytes(frames_of(each)[0].side_data.get("DISPLAYMATRIX") or b"") for each in (path, target)]
    assert matrices[0] == matrices[1]


@pytest.mark.parametrize(
    "name, codec, pixel_format",
    [("a.mp4", "libx264", "yuv420p10le"), ("a.mov", "prores_ks", "yuv422p10le"), ("a.mkv", "ffv1", "yuv420p12le")],
)
def test_deep_colour_keeps_its_depth_tags_and_luma(tmp_path, load, rewrite, name, codec, pixel_format):
    path = encode(tmp_path / name, FRAMES, codec, pixel_format, tags=HLG)
    bits = int(pixel_format[-4:-2])
    assert 2**bits * 0.9 < load(path).max() < 2**bits
    target = rewrite(path, speck([900, 200, 500]))
    old, new = frames_of(path)[1], frames_of(target)[1]
    assert (target.suffix, new.format.components[0].bits) == (path.suffix, bits)
    assert {tag: getattr(new, tag) for tag in HLG} == HLG
    assert np.argwhere(plane(old, 0) != plane(new, 0)).tolist() == [[3, 5]]
    np.testing.assert_allclose(load(target)[3, 5, 1], [900, 200, 500], atol=2 ** (bits - 8))


def test_prores_with_alpha_moves_to_a_container_that_holds_it(tmp_path, rewrite, losses):
    path = encode(tmp_path / "a.mov", FRAMES[..., [0, 1, 2, 1]].copy(), "prores_ks", "yuva444p10le")
    target = rewrite(path)
    assert target.name == "restored.mp4"
    assert "restored.mp4" in losses(path)
    for number in range(4):
        np.testing.assert_array_equal(plane(frames_of(target)[1], number), plane(frames_of(path)[1], number))


def test_twelve_bit_grey_keeps_its_numbers(tmp_path, load, rewrite):
    path = encode(tmp_path / "a.avi", GREYS, "ffv1", "gray12le")
    np.testing.assert_array_equal(load(path), decode(path, "gray12le"))
    target = rewrite(path, speck(9999))
    assert frames_of(target)[0].format.name == "gray12le"
    np.testing.assert_array_equal(decode(target, "gray12le"), speck(4095)(load(path)))


@pytest.mark.parametrize(
    "name, codec, pixel_format",
    [("a.avi", "mpeg4", "yuv420p"), ("a.mp4", "libx264", "yuv420p"), ("a.avi", "mjpeg", "yuvj422p")],
)
def test_a_grey_film_stored_as_yuv_changes_only_in_its_repaired_luma(
    tmp_path, load, rewrite, name, codec, pixel_format
):
    path = encode(tmp_path / name, GREYS // 2 + np.uint8([61, 63, 61]), codec, pixel_format)
    np.testing.assert_array_equal(load(path), decode(path, "gray"))
    target = rewrite(path, speck(240))
    old, new = frames_of(path)[1], frames_of(target)[1]
    assert [np.argwhere(plane(old, n) != plane(new, n)).tolist() for n in range(3)] == [[[3, 5]], [], []]
    np.testing.assert_allclose(load(target), speck(240)(load(path)), atol=1)


def test_a_long_video_that_starts_black_is_colour(tmp_path, monkeypatch):
    monkeypatch.setattr("trpca_cli.formats.frames.video.SAMPLE_PIXELS", 3 * 16 * 24)
    path = encode(tmp_path / "a.avi", [FRAMES[0] * 0] * 30 + [*FRAMES] * 6, "mpeg4")
    assert open_source(path).shape == (16, 24, 60, 3)


@pytest.mark.parametrize("name, options", [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_video_that_was_cut_is_refused(tmp_path, load, name, options):
    path = encode(tmp_path / name, [*FRAMES] * 4, "mpeg4" if name == "a.avi" else "libx264", **options)
    with av.open(str(path)) as container:
        packets = [(packet.pos, packet.pos + packet.size) for packet in container.demux(video=0) if packet.size]
    content = path.read_bytes()
    for length in (*packets[-2], packets[-1][0], packets[-1][0] + 3, *packets[9], 100):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=f"{name}.*truncated"):
            load(path)


def test_a_playlist_is_no_video(tmp_path):
    encode(tmp_path / "real.avi", FRAMES, "mpeg4")
    (tmp_path / "a.mkv").write_text("ffconcat version 1.0\nfile real.avi\n")
    with pytest.raises(InputError, match="not what its extension says"):
        open_source(tmp_path / "a.mkv")


def test_real_masks_give_grey_levels_and_real_grey_video_its_luma(shared, load):
    assert set(np.unique(load(shared / "data/video/ibmtest2/groundtruth"))) <= {0, 1, 170, 255}
    path = shared / "data/video/ucsd_test001.avi"
    np.testing.assert_allclose(load(path), decode(path, "gray"), atol=1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_pixels_that_are_not_square_keep_their_aspect(tmp_path, rewrite, name):
    path = encode(tmp_path / name, FRAMES, "mpeg4", aspect=Fraction(4, 3))
    with av.open(str(rewrite(path, region=np.s_[:, ::2]))) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(8, 3)
