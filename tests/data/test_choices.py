import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.algebra import tubal_rank
from trpca_cli.data.cropping import region_of
from trpca_cli.data.generators import low_tubal_rank, moving_objects
from trpca_cli.errors import InputError
from trpca_cli.formats.regions import region_shape


@pytest.mark.parametrize("crop", [["2:8", None, "::2"], "2:8,:,::2", [[2, 8], 9, "0:99:2"], ["-8:-2", ":", "::2"]])
def test_spellings_of_a_crop_agree(crop):
    tensor = np.arange(630).reshape(10, 9, 7)
    assert np.array_equal(tensor[region_of(tensor.shape, crop, None)], tensor[2:8, :, ::2])


@pytest.mark.parametrize("crop", [["5:5"], ["::-1"], ["a:b"], ["::0"], [620], [1, 1, 1, 1]])
def test_a_crop_that_cannot_be_meant_is_refused(crop):
    with pytest.raises(InputError, match=r"data\.crop"):
        region_of((10, 9, 7), crop, None)


@given(st.lists(st.integers(1, 30), min_size=6, max_size=6))
def test_max_shape_takes_the_middle(lengths):
    shape, limits = lengths[:3], lengths[3:]
    region = region_of(shape, None, limits)
    assert list(region_shape(region)) == list(map(min, shape, limits))
    assert all(abs(part.start - (length - part.stop)) <= 1 for part, length in zip(region, shape, strict=True))


@pytest.mark.parametrize("depth", [1, 4, 5])
def test_synthetic_data_have_the_tubal_rank_asked_for(depth):
    assert tubal_rank(low_tubal_rank((12, 10, depth), 3, np.dtype(float), np.random.default_rng(0))) == 3


def test_the_generated_video_is_its_background_outside_its_masks():
    video, background, moving = moving_objects((40, 50, 30))
    assert np.abs(video.astype(int) - background[..., None])[~moving].max() <= 6
    assert 0.02 < moving.mean() < 0.2


@pytest.mark.parametrize(
    ("name", "said"),
    [("mri", "MNI152"), ("image", "NASA"), ("hyperspectral", "Indian Pines")]
    + [(name, "generated") for name in ("video", "seismic", "synthetic", "uniform", "omics")],
)
def test_every_built_in_sample_runs_and_says_what_it_is(run, name, said):
    done = run(f"data={name} data.max_shape=[24,24,3] solver=median")
    assert said in done.out
    assert done.array("reference").shape == (24, 24, 3)
    assert np.ptp(done.array("reference")) > 0
