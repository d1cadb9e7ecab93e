"""Roles and four or five axes, from the command line to the files."""

import imageio.v3 as iio
import nibabel
import numpy as np
import pytest

from trpca_cli.store.previews import Slices


@pytest.fixture
def film(smooth):
    """Height × width × frames × colours."""
    np.save("film.npy", film := smooth[..., None] * [1, 0.6, 0.3])
    return film


def test_roles_come_from_the_key_the_choice_or_the_file(run, smooth, film):
    iio.imwrite("grey.png", smooth[..., 0].astype(np.uint8))
    for line, roles in {
        "data=file data.path=smooth.npy": "inferred inferred inferred",
        "data=hyperspectral data.path=smooth.npy": "space space band",
        "data=mri data.path=smooth.npy data.roles=[item,time,time]": "item time time",
        "data=file data.path=grey.png": "space space",
        "data=video data.path=film.npy data.colour=joint": "space space time colour",
        "data=video data.path=film.npy": "space space time",
    }.items():
        assert run(f"{line} solver=tnn solver.max_iter=2").row["data.roles"] == str(roles.split()).replace(
            " ", ""
        ).replace("'", '"')
    assert "each of the 3 axes" in run("data=file data.path=smooth.npy data.roles=[space,time]").err
    assert "depth is not a role" in run("data=file data.path=smooth.npy data.roles=[space,space,depth]").err


def test_colour_frames_are_solved_whole_in_either_order_and_drawn_in_colour(run, film):
    np.save("matlab.npy", film.swapaxes(2, 3))
    for name, truth in (("film", film), ("matlab", film.swapaxes(2, 3))):
        done = run(
            f"data=video data.path={name}.npy data.colour=joint solver=tnn sampling.rate=0.6", figures=name == "film"
        )
        assert done.row["rse"] == pytest.approx(np.linalg.norm(done.array("recovered") - truth) / np.linalg.norm(truth))
        assert done.row["rse"] < 0.03 and len((done.folder / "slices.csv").read_text().splitlines()) == 1 + 12
        with np.load(*done.folder.glob("trials/*.npz")) as members:
            assert Slices.read(members).featured.recovered.shape == (3, 24, 20, 3)


def test_a_solver_of_three_axes_takes_colours_one_by_one_or_is_refused_by_name(run, film):
    line = "data=video data.path=film.npy solver=bcpf solver.max_iter=3 solver.rank=2"
    assert "one by one" in run(f"mode=restore {line}").out
    refused = run(f"{line} data.colour=joint")
    assert refused.code == 2 and "solver=bcpf takes at most 3 axes" in refused.err
    gaps = np.isnan(run(f"{line} data.colour=channels").array("observed"))
    assert gaps.any() and (gaps == gaps[..., :1]).all()


@pytest.mark.parametrize("sampling", ["bernoulli", "tubes", "blocks sampling.size=2", "slices sampling.axis=4", "tccs"])
def test_every_sampling_takes_five_axes(run, sampling):
    done = run(f"data=synthetic data.shape=[20,20,4,3,5] data.rank=1 solver=tnn solver.max_iter=2 sampling={sampling}")
    assert done.array("observed").shape == (20, 20, 4, 3, 5)
    assert done.row["observed_fraction"] == pytest.approx(done.row["sampling.rate"], abs=0.05)


def test_a_series_of_scans_is_restored_whole_under_one_volumes_mask(run, smooth):
    series, seen = smooth[..., None] * [1, 0.8, 0.5, 0.7, 0.9], np.random.default_rng(0).random(smooth.shape) < 0.7
    nibabel.save(nibabel.Nifti1Image(series * seen[..., None], np.eye(4)), "series.nii.gz")
    np.save("seen.npy", seen)
    line = "mode=restore data=mri data.path=series.nii.gz data.mask=seen.npy solver=gp"
    restored = nibabel.load(run(line).folder / "restored.nii.gz").get_fdata()
    assert np.array_equal(restored[seen], series[seen]) and np.abs(restored - series).mean() < 1
    one = run(f"{line} data.volume=2")
    assert nibabel.load(one.folder / "restored.nii.gz").shape == smooth.shape and "(only volume 2)" in one.out
