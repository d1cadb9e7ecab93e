"""`solver=online` beside OpenCV's background subtractors: F1 on labelled clips, and the cost of a long video."""

import csv
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from benchmark_runs import Bench

CLIPS = ("peds", "ibmtest2", "highway1", "hall_and_monitor")
PEERS = ("KNN", "MOG2")
_SHORT, _LONG = 500, 5000


def _ours(path: Path, results: Path) -> list[str]:
    keys = ["mode=background", "threads=1", f"data.path={path}", f"output_dir={results}"]
    return [sys.executable, "-m", "trpca_cli", *keys]


def _peer(name: str, path: Path, results: Path) -> list[str]:
    return [sys.executable, __file__, name, str(path), str(results)]


def _spent(command: list[str]) -> tuple[float, int]:
    """CPU seconds and peak bytes of a whole command."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _f1(results: Path) -> float:
    with (results / "results.csv").open() as file:
        return float(next(csv.DictReader(file))["foreground_f1"])


def _endlessly(video: Path) -> Iterator[av.VideoFrame]:
    while True:
        with av.open(video) as container:
            yield from container.decode(video=0)


def _looped(video: Path, count: int, target: Path) -> Path:
    with av.open(target, "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "ultrafast"})
        stream.width, stream.height = 320, 240
        for number, frame in enumerate(islice(_endlessly(video), count)):
            frame.pts, frame.time_base = number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return target


def background(bench: Bench) -> Iterator[list[str]]:
    if "TRPCA_REFERENCE_DIR" not in os.environ:
        return  # No labelled clip is built in.
    videos = Path(os.environ["TRPCA_REFERENCE_DIR"], "data", "video")
    films = [_looped(videos / "highway.avi", count, bench.root / f"{count}.mp4") for count in (_SHORT, _LONG)]
    for name in ("online", *PEERS):
        paths = *(videos / clip for clip in CLIPS), *films
        folders = {path: bench.root / f"{name}-{path.stem}-{time.time_ns()}" for path in paths}
        costs = [_spent(_ours(*job) if name == "online" else _peer(name, *job)) for job in folders.items()]
        scores = [_f1(folder) for folder in list(folders.values())[: len(CLIPS)]]
        (short, short_peak), (long, long_peak) = costs[len(CLIPS) :]
        yield [
            f"`{name}`" if name == "online" else f"OpenCV's {name}",
            *(f"{score:.3f}" for score in (*scores, np.mean(scores))),
            f"{(_LONG - _SHORT) / (long - short):.0f}",
            f"{short_peak / 1e6:.0f} / {long_peak / 1e6:.0f} MB",
        ]


def _run_peer(name: str, path: str, results: Path) -> None:
    """On its defaults, without the shadows that it marks, and with the median filter that its users add."""
    import cv2

    from trpca_cli.data.video import Video
    from trpca_cli.scoring.foreground import Agreement
    from trpca_cli.tasks.background.watch import write_mask

    cv2.setNumThreads(1)
    subtractor = cv2.createBackgroundSubtractorKNN() if name == "KNN" else cv2.createBackgroundSubtractorMOG2()
    video, agreement = Video.configured(path=path, colour="joint"), Agreement()
    labels = video.each_labels() if video.foreground else None
    results.mkdir()
    for number, frame in enumerate(video.each_frame()):
        found = cv2.medianBlur(subtractor.apply(cv2.merge(list(frame))), 3) == 255
        write_mask(results, number, found)
        agreement = agreement.after(found, next(labels)) if labels else agreement
    (results / "results.csv").write_text(f"foreground_f1\n{agreement.f1}\n")


if __name__ == "__main__":
    _run_peer(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
