"""Restore large generated files in tiles, and print the peak memory over all processes, the time and the error.

TRPCA_REFERENCE_DIR=<folder with data/> python scripts/check_large_files.py FOLDER [case ...] [key=value ...]

The cases are `video`, all of highway.avi with 1% impulses, and `segy` and `zarr`, a volume of 4 GB that lacks 10% of
its traces. They need about 25 GB in FOLDER. Keys go to trpca-run, after `memory=2GB`.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil
import segyio
import zarr

from trpca_cli.formats import open_source

_FRAMES, _SIDE, _CHUNK = 1699, 1000, 50
#: The truth, a frame or an inline at a time.
Truth = Callable[[], Iterator[np.ndarray]]


def make_video(path: Path, size: float, damaged: float) -> Truth:
    count = round(size * _FRAMES)

    def truth() -> Iterator[np.ndarray]:
        with av.open(Path(os.environ["TRPCA_REFERENCE_DIR"], "data/video/highway.avi")) as container:
            yield from (frame.to_ndarray(format="rgb24") for frame in itertools.islice(container.decode(), count))

    rng = np.random.default_rng(0)
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, width=320, height=240, pix_fmt="bgr0")
        for number, frame in enumerate(truth()):
            hit = rng.random(frame.shape, np.float32) < 0.01 * (number < damaged * count)
            frame[hit] = rng.integers(256, size=np.count_nonzero(hit))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return truth


def make_volume(path: Path, size: float, damaged: float) -> Truth:
    """Folded layers. The first `damaged` of the places, by area, lose traces."""
    side = round(_SIDE * size**0.5)

    def truth() -> Iterator[np.ndarray]:
        times, crosslines = np.arange(_SIDE, dtype=np.float32), np.arange(side, dtype=np.float32)[:, None]
        for inline in range(side):
            depth = times + 30 * np.sin(crosslines / 90 + inline / 140) + inline / 8
            yield np.sin(depth / 3) * np.cos(depth / 47) + 0.5 * np.sin(depth / 7 + crosslines / 60)

    lost = np.random.default_rng(0).random((side, side)) < 0.1
    lost[round(side * damaged**0.5) :] = lost[:, round(side * damaged**0.5) :] = False
    inlines = truth()
    if path.suffix == ".zarr":
        store = zarr.create_array(path, shape=(side, side, _SIDE), chunks=(_CHUNK, _CHUNK, 250), dtype="f4")
        for start in range(0, side, _CHUNK):
            slab = np.stack(list(itertools.islice(inlines, _CHUNK)))
            slab[lost[start : start + _CHUNK]] = np.nan
            store[start : start + _CHUNK] = slab
        return truth
    spec = segyio.spec()
    spec.format, spec.samples, spec.tracecount = 5, range(_SIDE), 1
    with segyio.create(path, spec) as file:
        file.trace[0] = np.zeros(_SIDE, np.float32)
    os.truncate(path, 3600)
    record = np.dtype({"names": ["lines", "samples"], "formats": ["2>i4", f"{_SIDE}>f4"], "offsets": [188, 240]})
    with path.open("ab") as file:
        for inline, samples in enumerate(inlines):
            traces = np.zeros(side, record)
            traces["lines"], traces["samples"] = [(inline + 1, at + 1) for at in range(side)], samples
            file.write(traces.view(np.uint8).reshape(side, -1)[~lost[inline]].tobytes())
    return truth


def watch(words: list[str]) -> tuple[float, float]:
    """The peak bytes and the CPU seconds of a command and its children."""
    # The child's own high-water mark catches what falls between two looks. Linux starts it at this process's.
    Path("/proc/self/clear_refs").write_text("5")
    process, peak = psutil.Popen(words, stdout=subprocess.DEVNULL), 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.2)
    _, status, usage = ended
    if status:
        sys.exit("the restore failed")
    return max(peak, usage.ru_maxrss * 1024), usage.ru_utime + usage.ru_stime


def rms_error(path: Path, truth: Truth) -> float:
    source, expected = open_source(path), truth()
    axis, squares = 2 if source.kind == "video" else 0, 0.0
    with source.kept_open():
        for start in range(0, source.shape[axis], _CHUNK):
            slab = np.moveaxis(source.read((*[slice(None)] * axis, slice(start, start + _CHUNK))), axis, 0)
            squares += sum(float(np.square(one.astype(np.float32) - next(expected)).sum()) for one in slab)
    return float(np.sqrt(squares / np.prod(source.shape)))


CASES = {"video": (".avi", "video", make_video), "segy": (".sgy", "seismic", make_volume)}
CASES["zarr"] = ".zarr", "seismic", make_volume


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--size", type=float, default=1, help="the share of the full size")
    parser.add_argument("--damaged", type=float, default=1, help="the share of the data that holds the damage")
    options = parser.parse_intermixed_args()
    keys = [word for word in options.words if "=" in word]
    for case in [word for word in options.words if "=" not in word] or CASES:
        extension, data, make = CASES[case]
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            path, results = Path(name, f"input{extension}"), Path(name, "results")
            truth = make(path, options.size, options.damaged)
            line = ["mode=restore", f"data={data}", f"data.path={path}", f"output_dir={results}", "memory=2GB", *keys]
            started = time.monotonic()
            peak, seconds = watch([sys.executable, "-m", "trpca_cli", *line])
            figures = f"peak {peak / 1e6:,.0f} MB, {seconds:,.0f} s of CPU, {time.monotonic() - started:,.0f} s in all"
            print(f"{case}: {figures}, RMS error {rms_error(results / f'restored{extension}', truth):.3g}", flush=True)


if __name__ == "__main__":
    main()
