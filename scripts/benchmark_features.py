"""Time each feature through the command and through Python, at one and at ten times its size.

Run as a script with one feature's name and a folder, it is the Python side of one measurement.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmark_inputs import Input
from benchmark_runs import Bench, apart
from scipy.signal import lfilter

HEADER = (
    "Feature",
    "Input at ten times the size",
    "Command, s",
    "Python, s",
    "Growth",
    "Seconds for each million entries",
    "Peak memory",
)
Shape = tuple[int, int, int]


def _series(shape: Shape, root: Path) -> np.ndarray:
    """Along the longest axis: a few shared random walks, a daily cycle of 144 steps, and noise."""
    rng, length = np.random.default_rng(0), max(shape)
    count = np.prod(shape) // length
    walks = lfilter([1], [1, -0.97], rng.normal(size=(length, 4)), axis=0) @ rng.normal(0, 0.3, (4, count))
    cycles = 2 * np.sin(2 * np.pi * (np.arange(length)[:, None] / 144 + rng.random(count)))
    values = (walks + cycles + rng.normal(10, 0.2, walks.shape)).round(3)
    return values.reshape(shape[:2]) if length == shape[0] else values.T.reshape(shape)


def _real(name: str) -> Callable[[Shape, Path], np.ndarray]:
    def crop(shape: Shape, root: Path) -> np.ndarray:
        given = Input(name, shape, "impulse")
        given.write(root)
        return np.load(given.folder(root) / "clean.npy")

    return crop


@dataclass(frozen=True)
class Feature:
    make: Callable[[Shape, Path], np.ndarray]
    shapes: tuple[Shape, Shape]
    #: The shares that are missing and that are impulses, and the deviation of dense noise.
    missing: float = 0
    impulses: float = 0
    noise: float = 0
    #: The command's keys, and the call of Python that does the same.
    keys: str = "mode=restore"
    call: Callable[[Any, Any], object] = lambda package, data: package.restore(data, threads=1)

    def write(self, shape: Shape, folder: Path) -> Path:
        values, rng = self.make(shape, folder), np.random.default_rng(1)
        values = np.where(rng.random(values.shape) < self.impulses, rng.random(values.shape), values)
        values += rng.normal(0, self.noise, values.shape)
        values[rng.random(values.shape) < self.missing] = np.nan
        if values.ndim == 3:
            np.save(folder / "input.npy", values.astype(np.float32))
            return folder / "input.npy"
        times = pd.date_range("2020", periods=len(values), freq="10min", name="time")
        pd.DataFrame(values, times).add_prefix("sensor ").to_csv(folder / "input.csv")
        return folder / "input.csv"


def _solver(name: str, **damage: float) -> Feature:
    def call(package: Any, data: np.ndarray) -> object:
        return package.recover(data, name, threads=1)

    return Feature(_real("Test001"), _FILMS, **damage, keys=f"mode=restore solver={name}", call=call)


def _denoise(package: Any, data: np.ndarray) -> object:
    return package.restore(data, denoise=True, threads=1)


_FILMS, _TABLES = ((50, 75, 40), (158, 238, 40)), ((10_000, 20, 1), (100_000, 20, 1))
FEATURES = {
    "scan with gaps": Feature(_real("heart"), ((40, 44, 90), (130, 130, 90)), missing=0.8),
    "video with gaps": Feature(_real("Test001"), _FILMS, missing=0.5),
    "video with impulses": Feature(
        _real("Test001"),
        _FILMS,
        impulses=0.05,
        keys="mode=restore data.roles=[space,space,time]",
        call=lambda package, data: package.restore(data, ["space", "space", "time"], threads=1),
    ),
    "photograph with gaps": Feature(_real("street"), ((190, 190, 3), (600, 600, 3)), missing=0.7),
    "video with noise": Feature(
        _real("Test001"), _FILMS, noise=0.05, keys="mode=restore solver.denoise=true", call=_denoise
    ),
    "table": Feature(_series, _TABLES, missing=0.05),
    "Imputer": Feature(
        _series, _TABLES, missing=0.05, keys="", call=lambda package, data: package.Imputer().fit_transform(data)
    ),
    "one series": Feature(_series, ((1, 1, 100_000), (1, 1, 1_000_000)), missing=0.2),
    "thin array": Feature(_series, ((3, 3, 10_000), (3, 3, 100_000)), missing=0.2),
    "trpca": _solver("trpca", impulses=0.1),
    "tnn": _solver("tnn", missing=0.5),
}


def _measured(command: list[str]) -> tuple[float, int, str]:
    """CPU seconds, peak bytes, and what the process printed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(printed[-500:])
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), printed


def _write(name: str, shape: Shape, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return FEATURES[name].write(shape, folder)


def features(bench: Bench) -> Iterator[list[str]]:
    """On one thread, in CPU seconds. Python's are those of the call alone, and the growth is theirs."""
    for name, feature in FEATURES.items():
        commands, calls, peak = [], [], 0
        for size, shape in enumerate(feature.shapes):
            path = apart(_write, name, shape, bench.root / f"{name.replace(' ', '-')}-{size}")
            _, peak, printed = _measured([sys.executable, __file__, name, str(path)])
            calls.append(float(printed.split()[-1]))
            if feature.keys:
                keys = ["data=file", f"data.path={path}", *feature.keys.split(), f"output_dir={path.parent}/out"]
                seconds, peak, _ = _measured([sys.executable, "-m", "trpca_cli", *keys, "threads=1"])
                commands.append(seconds)
        yield [
            name,
            " × ".join(map(str, shape)),
            *(" / ".join(f"{seconds:.1f}" for seconds in both) or "–" for both in (commands, calls)),
            f"{calls[1] / calls[0]:.1f}×",
            f"{calls[1] / np.prod(shape) * 1e6:.1f}",
            f"{peak / 1e6:,.0f} MB",
        ]


if __name__ == "__main__":
    import trpca_cli

    _, feature_name, file = sys.argv
    given = np.load(file) if file.endswith(".npy") else pd.read_csv(file, index_col=0, parse_dates=True)
    started = time.process_time()
    FEATURES[feature_name].call(trpca_cli, given)
    print(time.process_time() - started)
