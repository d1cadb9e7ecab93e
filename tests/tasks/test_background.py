"""Background subtraction, on scenes whose moving objects are planted."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from trpca_cli.algebra.masks import grown, neighbours, regions_of
from trpca_cli.scoring.foreground import Agreement, Detector
from trpca_cli.solvers.online.cuts import scene_length
from trpca_cli.solvers.online.online import Online

SINGLE = np.dtype(np.float32)
RED = np.array([220, 30, 40])[:, None, None]


def scene(seed=0, texture=25):
    pattern = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(48, 64)), 1)
    return np.array([120, 130, 110])[:, None, None] + texture * pattern / pattern.std()


def film(count, speed=1.0, colour=RED, **keys):
    """Frames without noise, and the masks of a square that crosses them."""
    frames, masks = np.repeat(scene(**keys)[None], count, axis=0), np.zeros((count, 48, 64), bool)
    for number in range(count):
        left = int(4 + speed * number) % 52
        frames[number, :, 10:22, left : left + 12], masks[number, 10:22, left : left + 12] = colour, True
    return frames, masks


def filmed(frames, noise=2):
    return (frames + noise * np.random.default_rng(1).normal(size=frames.shape)).round().clip(0, 255).astype(np.uint8)


def found_in(frames, **keys):
    detector = Detector(frames[:200], SINGLE)
    return np.array([detector.moving(*pair) for pair in Online(**keys).track(frames, SINGLE)])


def f1(found, masks):
    return Agreement().after(found, masks).f1


def masks_in(folder):
    return np.array([Image.open(path) for path in sorted((folder / "foreground").iterdir())])


def test_f1_leaves_out_unknown_pixels():
    assert f1(np.array([1, 1, 0, 1, 0], bool), np.array([1, 0, 1, -1, 0])) == 0.5


@given(st.integers(0, 99), st.integers(0, 3), st.integers(1, 9))
def test_morphology_agrees_with_scipy(seed, reach, height):
    mask = np.random.default_rng(seed).random((height, 11)) < seed / 200
    assert np.array_equal(grown(mask, reach), ndimage.maximum_filter(mask, 2 * reach + 1))
    assert np.array_equal(neighbours(mask), ndimage.correlate(mask.astype(int), np.ones((3, 3)), mode="nearest"))
    regions, count = ndimage.label(mask)
    assert np.array_equal(regions_of(mask)[0], regions[mask]) and regions_of(mask)[1] == count


@pytest.mark.parametrize("noise", [0, 3, np.where(np.arange(64) < 32, 1, 14)])
def test_nothing_moves_in_a_still_scene_whatever_each_pixels_noise(noise):
    assert not found_in(filmed(np.repeat(scene()[None], 60, axis=0), noise)).any()


@pytest.mark.parametrize("lengths", [(40, 40), (12, 60), (25, 20, 25)])
def test_each_scene_among_the_frames_read_ahead_has_its_own_background(lengths):
    films = [film(count, speed=3, seed=seed) for seed, count in enumerate(lengths)]
    frames, masks = map(np.concatenate, zip(*films, strict=True))
    assert f1(found_in(filmed(frames)), masks) > 0.9


def test_garbled_and_black_frames_are_no_cut():
    frames = filmed(film(40)[0])
    frames[10], frames[20:23] = 0, np.random.default_rng(0).integers(256, size=frames[:3].shape)
    assert scene_length(frames) == 40


def test_three_frames_show_what_moves():
    frames, masks = film(3, speed=15)
    assert f1(found_in(filmed(frames)), masks) > 0.9


def test_noise_that_a_codec_holds_for_many_frames_is_still_noise():
    held = np.repeat(filmed(np.repeat(scene()[None, :1], 15, axis=0), 3), 8, axis=0)
    assert found_in(held).mean() < 0.001


@pytest.mark.parametrize("change", ["fade", "switch", "sideways", "flicker", "glare"])
def test_changes_of_light_are_background(change):
    frames, masks = film(120)
    time, across = np.arange(120)[:, None, None, None], np.linspace(-1, 1, 64)
    gain = {
        "fade": 1 - time / 200,
        "switch": np.where(time < 70, 1, np.array([0.5, 0.55, 0.7])[:, None, None]),
        "sideways": 1 + 0.4 * across * (time > 60),
        "flicker": 1 + 0.2 * np.sin(2 * time),
        "glare": np.where(time < 70, 1, 1.7),
    }[change]
    assert f1(found_in(filmed(frames * gain), ahead=40), masks) > 0.95


def test_a_cut_starts_a_new_background():
    (first, masks), (second, _) = film(60), film(60, seed=5)
    assert f1(found_in(filmed(np.concatenate([first, second])), ahead=50)[60:], masks) > 0.95


def test_a_slow_walker_is_kept():
    frames, masks = film(400, speed=0.1)
    frames[:50], masks[:50] = scene(), False
    assert f1(found_in(filmed(frames), ahead=50), masks) > 0.95


def test_what_stays_becomes_background_and_what_leaves_leaves_no_ghost():
    frames, _ = film(200, speed=0)
    frames[:30] = frames[130:] = scene()
    motion = found_in(filmed(frames), ahead=20, patience=80).mean(axis=(1, 2))
    assert motion[30:105].min() > 0.04 and not motion[115:130].any() and not motion[165:].any()


@pytest.mark.parametrize(("texture", "colours"), [(25, 3), (0, 3), (25, 1)])
def test_a_shadow_is_not_foreground(texture, colours):
    frames, masks = film(60, texture=texture)
    frames *= np.where(np.roll(masks, 12, axis=1), 0.6, 1)[:, None]
    assert f1(found_in(filmed(frames[:, :colours])), masks) > 0.9


@pytest.mark.parametrize(("texture", "colours"), [(8, 3), (0, 3), (0, 1)])
def test_an_object_of_a_shadows_colour_is_foreground(texture, colours):
    frames, masks = film(60, colour=0.6 * scene(texture=0)[:, :1, :1], texture=texture)
    assert f1(found_in(filmed(frames[:, :colours])), masks) > 0.95


@pytest.mark.parametrize("solver", ["online", "median", "pcp"])
def test_a_still_scene_moves_only_while_something_crosses_it(run, shared, solver):
    done = run(f"data=video solver={solver} noise=none", f"data.path={shared}/cases/damage/still_scene.npy")
    motion = pd.read_csv(done.folder / "slices.csv")["motion"].to_numpy()
    assert motion[40:46] == pytest.approx(0.004, abs=0.0015) and np.delete(motion, range(40, 46)).max() < 0.001
    assert (masks_in(done.folder) == 255).mean(axis=(1, 2)) == pytest.approx(motion, abs=1e-6)


def test_a_sweep_writes_masks_only_if_it_saves_arrays(run):
    line = "-m data=video data.shape=[20,24,12] solver=online,median noise=none"
    assert not list(run(line).folder.rglob("foreground"))
    assert len(list(run(f"{line} save_arrays=true").folder.glob("files/*/foreground/*.png"))) == 24


def save_clip(count):
    frames, masks = film(count)
    for name, pictures in (("input", filmed(frames).transpose(0, 2, 3, 1)), ("groundtruth", masks * np.uint8(255))):
        Path("clip", name).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(f"clip/{name}/{number}.png")


@pytest.mark.parametrize("keys", ["", "data.colour=grey data.crop=[4:40,::2,3:60:2]"])
def test_a_streamed_video_gives_what_a_held_one_gives(run, monkeypatch, keys):
    save_clip(70)
    line = f"data=video data.path=clip solver=online {keys}"
    held = run(line)
    monkeypatch.setattr("trpca_cli.tasks.background.task._MOST_HELD", 0)
    monkeypatch.setattr("trpca_cli.formats.frames.frame_stack.FrameStack.load", None)
    streamed = run(line, into="streamed")
    for score in ("foreground_f1", "background_psnr"):
        assert streamed.row[score] == pytest.approx(held.row[score], rel=1e-3)
    assert held.row["foreground_f1"] > 0.85 and held.array("recovered").ndim == (3 if keys else 4)
    assert np.mean(masks_in(streamed.folder) != masks_in(held.folder)) < 1e-4
    assert (streamed.folder / "foreground" / "000000.png").exists() and not list(streamed.folder.rglob("*.npy"))
    assert "already" in run(line, into="streamed").err


def test_memory_does_not_grow_with_the_frames():
    frames = filmed(film(52)[0])

    def peak(count):
        tracemalloc.start()
        detector = Detector(frames[:10], SINGLE)
        for pair in Online(ahead=10).track((frames[number % 52].copy() for number in range(count)), SINGLE):
            detector.moving(*pair)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(300) < 1.1 * peak(30)


def test_a_constant_video_has_empty_masks(run):
    np.save("flat.npy", np.full((20, 24, 8), 7, np.uint8))
    masks = masks_in(run("mode=background data.path=flat.npy").folder)
    assert len(masks) == 8 and not np.any(masks)
