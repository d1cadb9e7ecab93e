"""Record how well the installed release restores, and compare two such records.

    TRPCA_REFERENCE_DIR=<folder with data/> python scripts/benchmark_restoration.py record new.csv [suite ...]
    python scripts/benchmark_restoration.py compare old.csv new.csv

To record another release, put its folder on PYTHONPATH. Times are CPU seconds on one thread, without figures.
"""

import argparse
import contextlib
import io
import os
import runpy
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from compare_auto import DAMAGE, DATA, LATER, load, psnr_of
from scipy import ndimage

from trpca_cli import recover
from trpca_cli.cli import main
from trpca_cli.formats import Hints, open_source

Scores = dict[str, float]
Cases = Iterator[tuple[str, int, Callable[[], Scores]]]

FILLED, REPLACED = 1, 2
PICTURE, COLOUR = "space,space", "space,space,colour"
FILM, SCAN, CUBE = "space,space,time", "space,space,space", "space,space,band"

#: Real data without known damage: the file, its roles, and the shape of a crop.
REAL: dict[str, tuple[str, str, tuple[int, ...]]] = {
    "heart": ("mri/heart_la_030.nii.gz", SCAN, (56, 56, 20)),
    "Test001": ("video/ucsd_test001.avi", FILM, (56, 56, 20)),
    "starfish": ("image/starfish.jpg", COLOUR, (128, 128, 3)),
    "street": ("image/street.jpg", COLOUR, (128, 128, 3)),
    "Penobscot": ("seismic/penobscot.mat", FILM, (48, 48, 24)),
    "Jasper": ("hyperspectral/jasper.npy", CUBE, (48, 48, 24)),
    "2MASS": ("more/twomass_k.tif", PICTURE, (160, 160, 1)),
    "hall": ("video/hall.mat", FILM, (56, 56, 20)),
    "cityscape": ("image/cityscape.jpg", COLOUR, (128, 128, 3)),
    "calcium": ("formats/calcium_imaging.tif", FILM, (30, 40, 60)),
}
TABLES: dict[str, tuple[str, str, tuple[int, ...]]] = {
    "flux tower": ("tables/flux_tower.txt", "time,variable", (2000, 99, 1)),
    "Hangzhou": ("traffic/hangzhou.mat", "item,time,time", (40, 14, 108)),
}
#: These shaped no rule of the validation or of the intervals.
SET_ASIDE: dict[str, tuple[str, str, tuple[int, ...]]] = {
    "lighthouse": ("../samples/files/kodak_lighthouse.png", COLOUR, (128, 128, 3)),
    "suzie": ("../samples/files/suzie.mat", FILM, (56, 56, 20)),
    "water surface": ("../samples/files/water_surface.mat", FILM, (56, 56, 20)),
    "cloth": ("../samples/files/cave_cloth.mat", CUBE, (48, 48, 24)),
    "F3": ("seismic/f3.sgy", FILM, (48, 48, 48)),
    "house": ("image/set12/02.png", PICTURE, (160, 160, 1)),
}


@dataclass
class Restored:
    values: np.ndarray
    flags: np.ndarray
    half_widths: np.ndarray | None
    stated_error: float


def restore(values: np.ndarray, roles: str, *keys: str, kind: str = "file") -> Restored:
    """Run the command in this process."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/input.npy", values)
        words = ["mode=restore", f"data={kind}", f"data.path={folder}/input.npy", f"data.roles=[{roles}]", *keys]
        with (
            mock.patch("sys.argv", ["trpca-run", *words, "threads=1", f"output_dir={folder}/out"]),
            mock.patch("trpca_cli.reporting.report._write_figures", return_value=[]),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()) as errors,
        ):
            try:
                main()
            except SystemExit as ended:
                if ended.code:
                    raise RuntimeError(errors.getvalue().strip()[-200:]) from None
        found = {path.stem: np.load(path).reshape(values.shape) for path in Path(folder, "out").glob("*.npy")}
        stated = pd.read_csv(f"{folder}/out/results.csv").get("holdout_rmse", [np.nan])[0]
    return Restored(found["restored"], found["flags"], found.get("uncertainty"), stated)


def reference(*parts: str) -> Path:
    return Path(os.environ["TRPCA_REFERENCE_DIR"], *parts)


@cache
def whole(path: str) -> np.ndarray:
    values = open_source(reference("data", path), hints=Hints(fill=-9999)).read().astype(np.float32)
    return np.atleast_3d(np.where(values == -9999, np.nan, values))


def crop(name: str, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    path, roles, shape = (REAL | TABLES | SET_ASIDE)[name]
    values = whole(path)
    starts = [rng.integers(max(length - wanted, 0) + 1) for length, wanted in zip(values.shape, shape, strict=True)]
    part = values[tuple(slice(start, start + wanted) for start, wanted in zip(starts, shape, strict=True))]
    return part.reshape(part.shape[: roles.count(",") + 1]), roles


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))


def score_clean(values: np.ndarray, roles: str) -> Scores:
    result = restore(values, roles)
    return {"changed": np.sum(result.values != values), "listed": np.sum(result.flags > REPLACED)}


def score_damaged(truth: np.ndarray, observed: np.ndarray, roles: list[str]) -> Scores:
    hit = observed != truth
    result, asked = (restore(observed, ",".join(roles), *keys) for keys in ([], ["solver.outliers=true"]))
    return {
        "found": np.mean(result.flags[hit] >= REPLACED),
        "changed": np.sum((result.values != truth) & ~hit & (truth != 0)),
        "error left": rms(asked.values - truth) / rms(observed - truth),
    }


def scenes(seeds: int) -> Cases:
    made = runpy.run_path(str(Path(__file__).parents[1] / "tests/restoration/scenes.py"))
    for seed in range(seeds):
        for name, (scene, roles) in made["CLEAN"].items():
            yield f"clean {name}", seed, partial(score_clean, scene(np.random.default_rng(seed)), ",".join(roles))
        for name in made["DAMAGED"]:
            yield name, seed, partial(score_damaged, *made["damaged"](name, seed))


def crops(seeds: int) -> Cases:
    for seed in range(7 * seeds):
        for name in REAL:
            yield name, seed, partial(score_clean, *crop(name, np.random.default_rng(seed)))


def score_documented(truth: np.ndarray, damage: str, seed: int) -> Scores:
    (sampling, noise), rng, observed = DAMAGE[damage], np.random.default_rng(seed), truth.copy()
    if (mask := sampling.mask(truth.shape, rng)) is not None:
        observed[~mask] = np.nan
    noise.corrupt(observed, rng)
    return {"psnr": psnr_of(recover(observed, "auto", threads=1).low_rank, truth)}


def documented(seeds: int) -> Cases:
    for name, source in (DATA | LATER).items():
        truth = load(*source)
        for damage in DAMAGE:
            for seed in range(1, seeds + 1):
                yield f"{name}, {damage}", seed, partial(score_documented, truth, damage, seed)


def gaps_of(shape: tuple[int, ...], roles: list[str], kind: str, rng: np.random.Generator) -> np.ndarray:
    if kind == "scattered":
        return rng.random(shape) < 0.3
    ordered = [axis for axis, role in enumerate(roles) if role in ("space", "time", "band")]
    if kind == "planes":
        axis = ordered[-1]
        lost = ndimage.binary_dilation(rng.permutation(shape[axis]) < max(shape[axis] // 14, 1), [1, 1, 0])
        return np.broadcast_to(np.expand_dims(lost, [other for other in range(len(shape)) if other != axis]), shape)
    width, share = {"blobs": (2.5, 0.12), "clouds": (7.0, 0.45)}[kind]
    widths = [{"space": width, "colour": 9, "band": 9, "time": 0.5}.get(role, 0) for role in roles]
    if "space" not in roles:
        widths[ordered[-1]] = 2 * width
    field = ndimage.gaussian_filter(rng.standard_normal(shape), widths, mode="wrap")
    return field > np.quantile(field, 1 - share)


def lines_along(values: np.ndarray, axis: int) -> np.ndarray:
    moved = np.moveaxis(values, axis, 0)
    filled = pd.DataFrame(moved.reshape(len(moved), -1)).interpolate(limit_direction="both").to_numpy()
    return np.moveaxis(np.nan_to_num(filled, nan=np.nanmean(values)).reshape(moved.shape), 0, axis)


def score_gaps(name: str, kind: str, seed: int) -> Scores:
    rng = np.random.default_rng(seed)
    truth, roles = crop(name, rng)
    gaps = gaps_of(truth.shape, roles.split(","), kind, rng) | np.isnan(truth)
    observed = np.where(gaps, np.nan, truth)
    result = restore(observed, roles, "data.domain=all")
    # In each variable's own deviations, so that differences of unit do not pass for skill.
    units = np.nanstd(observed, axis=0) if roles.endswith("variable") else np.float32(1)
    scored = gaps & ~np.isnan(truth / units)
    errors = ((result.values - truth) / units)[scored]
    ordered = [axis for axis, role in enumerate(roles.split(",")) if role in ("space", "time", "band")]
    plain = min(rms(((lines_along(observed, axis) - truth) / units)[scored]) for axis in ordered)
    scores = {"psnr": 20 * np.log10(np.ptp((truth / units)[scored]) / rms(errors)), "over lines": rms(errors) / plain}
    if result.half_widths is None:
        return scores
    inside = np.abs(errors) <= (result.half_widths / units)[scored]
    steps = [1 if axis in ordered else 1e3 for axis in range(truth.ndim)]
    depth = ndimage.distance_transform_edt(gaps, steps)[scored]
    for label, part in (("", depth > 0), (" at depth 1", depth < 2), (" deeper", depth >= 2)):
        if part.sum() >= 200:
            scores[f"coverage{label}"] = inside[part].mean()
    return scores | ({} if np.ndim(units) else {"stated over true": result.stated_error / rms(errors)})


def gaps(seeds: int) -> Cases:
    for name in [*REAL, *TABLES, *SET_ASIDE]:
        for kind in ("scattered", "blobs", "clouds", "planes"):
            label = f"{name}, {kind}" + (" (set aside)" if name in SET_ASIDE else "")
            for seed in range(seeds):
                yield label, seed, partial(score_gaps, name, kind, seed)


def score_challenge(build: Callable[[], Any]) -> Scores:
    challenge = build()
    keys = ["solver.denoise=true"] if challenge.denoise else []
    return challenge.score(restore(challenge.damaged, challenge.roles, *keys, kind=challenge.kind).values)


def challenges(seeds: int) -> Cases:
    """Each has one fixed damage, whatever the seeds."""
    sys.path.append(str(reference("challenges")))
    for name, build in runpy.run_path(str(reference("challenges/challenges.py")))["CHALLENGES"].items():
        yield name, 0, partial(score_challenge, build)


SUITES = {suite.__name__: suite for suite in (scenes, crops, gaps, documented, challenges)}


def record(path: Path, suites: list[str], seeds: int, words: list[str]) -> None:
    rows = []
    for suite in suites or SUITES:
        for case, seed, measure in SUITES[suite](seeds):
            if words and not any(word in case for word in words):
                continue
            start = time.process_time()
            try:
                scores = measure()
            except RuntimeError as error:
                print(f"{case}: {error}", file=sys.stderr)
                scores = {"failed": 1}
            scores["cpu_s"] = time.process_time() - start
            rows += [(suite, case, seed, name, float(value)) for name, value in scores.items()]
            pd.DataFrame(rows, columns=["suite", "case", "seed", "score", "value"]).to_csv(path, index=False)


def compare(old: Path, new: Path) -> None:
    keys = ["suite", "score", "case", "seed"]
    both = pd.concat({path: pd.read_csv(path, index_col=keys).value for path in (old, new)}, axis=1, join="inner")
    cases = both.set_axis(["old", "new"], axis=1).groupby(keys[:3]).mean().eval("change = new - old")
    print(cases.groupby(keys[:2]).mean().round(3).to_string())
    for (suite, score), some in cases.groupby(keys[:2]):
        ranked = some.droplevel(keys[:2]).query("abs(change) > 1e-3").sort_values("change")
        ends = ranked if len(ranked) <= 10 else pd.concat([ranked.head(5), ranked.tail(5)])
        if score != "cpu_s" and len(ends):
            print(f"\n{suite}, {score}: the largest changes\n{ends.round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    recording, comparing = commands.add_parser("record"), commands.add_parser("compare")
    recording.add_argument("path", type=Path)
    recording.add_argument("suites", nargs="*", metavar="suite", help=", ".join(SUITES))
    recording.add_argument("--seeds", type=int, default=3)
    recording.add_argument("--words", nargs="*", default=[], help="only the cases whose names contain one")
    recording.set_defaults(command=record)
    comparing.add_argument("old", type=Path)
    comparing.add_argument("new", type=Path)
    comparing.set_defaults(command=compare)
    arguments = vars(parser.parse_args())
    arguments.pop("command")(**arguments)
