"""Run one contender in a process of its own, so that its peak memory is its own too."""

import functools
import hashlib
import json
import math
import multiprocessing
import re
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import textbook
from benchmark_inputs import Input
from threadpoolctl import threadpool_limits

Outcome = TypeVar("Outcome")

PEERS = ("textbook.lu", "textbook.tctv", "textbook.itcurc", "tensorly", "pyrpca")
_KERNEL_FRAME = re.compile(r"openblas|lapack|mkl|pocketfft|duccfft", re.IGNORECASE)


@dataclass(frozen=True)
class Contender:
    """One of `PEERS`, or one of our solvers on its defaults apart from `options`."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        options = (
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in self.options.items()
        )
        return " ".join([self.name, *options])


@dataclass(frozen=True)
class Run:
    seconds: float
    #: The process's peak, with the interpreter and the input.
    peak_bytes: int
    input_bytes: int
    psnr: float
    rse: float
    #: Of our solvers only.
    seconds_per_iteration: float | None
    estimate_path: str


class Bench:
    """Holds inputs and results in `root`. What it finds there of the inputs and of the peers, it does not redo."""

    def __init__(self, root: Path, threads: int) -> None:
        self.root, self.threads = root, threads

    def run(self, contender: Contender, given: Input, threads: int | None = None) -> Run:
        folder, threads = given.folder(self.root), threads or self.threads
        if not (folder / "observed.npy").exists():
            apart(given.write, self.root)
        record = folder / f"{hashlib.sha256(f'{contender} {threads}'.encode()).hexdigest()[:12]}.json"
        if contender.name not in PEERS or not record.exists():
            record.write_text(json.dumps(asdict(apart(_measure, contender, record.with_suffix(".npy"), threads))))
        return Run(**json.loads(record.read_text()))

    def distance(self, ours: Run, peer: Run) -> float:
        """‖ours − peer‖/‖peer‖."""
        return apart(_errors, Path(ours.estimate_path), Path(peer.estimate_path))[1]

    def kernel_share(self, contender: Contender, given: Input) -> float | None:
        """The share of a further run on one thread that py-spy finds in BLAS, LAPACK or the FFT; None without it."""
        spy, stacks = (
            shutil.which("py-spy") or shutil.which("py-spy", path=Path(sys.executable).parent),
            self.root / "stacks.txt",
        )
        if spy is None:
            return None
        stacks.write_text("")
        run = [sys.executable, __file__, json.dumps(asdict(contender)), str(given.folder(self.root))]
        subprocess.run(
            [spy, "record", "--native", "--format=raw", f"--output={stacks}", "--", *run], capture_output=True
        )
        samples = [line.rsplit(" ", 1) for line in stacks.read_text().splitlines() if ";run_solver (" in line]
        inside = sum(int(count) for stack, count in samples if _KERNEL_FRAME.search(stack.rpartition(".py:")[2]))
        return inside / sum(int(count) for _, count in samples) if samples else None


def apart(function: Callable[..., Outcome], *arguments: Any) -> Outcome:
    # A child starts with its parent's peak memory, so the parent must never hold a tensor.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _call(contender: Contender, observed: np.ndarray, threads: int) -> Callable[[], Any]:
    """The call to time, with its imports and conversions done."""
    name, options = contender.name, contender.options
    if name not in PEERS:
        from trpca_cli import recover
        from trpca_cli.solvers.registry import solver_class

        return functools.partial(recover, observed, solver_class(name), threads=threads, **options)
    if name == "textbook.itcurc":  # It converts only the three blocks.
        return functools.partial(textbook.itcurc, observed, **options)
    data = observed.astype(np.float64)
    if name == "tensorly":
        from tensorly.decomposition import robust_pca

        return lambda: robust_pca(data, verbose=0, **options)[0]
    if name == "pyrpca":
        from pyrpca import rpca_pcp_ialm

        matrix = data.reshape(-1, data.shape[2])
        return lambda: rpca_pcp_ialm(matrix, max(matrix.shape) ** -0.5, verbose=False)[0].reshape(data.shape)
    return functools.partial(getattr(textbook, name.removeprefix("textbook.")), data)


def _measure(contender: Contender, path: Path, threads: int) -> Run:
    observed = np.load(path.with_name("observed.npy"))
    call = _call(contender, observed, threads)
    with threadpool_limits(threads):
        started = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    is_peer = contender.name in PEERS
    np.save(path, (result if is_peer else result.low_rank).astype(np.float32, copy=False))
    per_iteration = None if is_peer else float(np.diff(result.history.seconds).mean())
    return Run(seconds, peak, observed.nbytes, *_errors(path, path.with_name("clean.npy")), per_iteration, str(path))


def _errors(estimate_path: Path, reference_path: Path) -> tuple[float, float]:
    """PSNR and RSE. An entry that was not recovered counts as 0."""
    estimate, reference = np.load(estimate_path, mmap_mode="r"), np.load(reference_path, mmap_mode="r")
    error = size = peak = 0.0
    for ours, row in zip(estimate, reference, strict=True):
        row = row.astype(np.float64)
        error, size, peak = (
            error + np.sum((np.nan_to_num(ours) - row) ** 2),
            size + np.sum(row**2),
            max(peak, np.abs(row).max()),
        )
    return 10 * math.log10(peak**2 * reference.size / error), math.sqrt(error / size)


if __name__ == "__main__":  # The run that py-spy watches.
    _call(Contender(**json.loads(sys.argv[1])), np.load(Path(sys.argv[2], "observed.npy")), threads=1)()
