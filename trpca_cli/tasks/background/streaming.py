"""A long video goes from its file, through the tracker, to its masks. Only a few frames are kept, for the pictures."""

import math
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from trpca_cli.api import PRECISIONS
from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Axis
from trpca_cli.data.video import Video
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.engine import Result
from trpca_cli.solvers.online.online import Online
from trpca_cli.solvers.online.scene import read_ahead
from trpca_cli.store.previews import Layers
from trpca_cli.tasks.background.watch import FIRST_FRAMES, MASKS, Watch, write_mask
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.slice_previews import slices_of
from trpca_cli.tasks.stream import Stream
from trpca_cli.tasks.workbench import Fit

_KEPT_FRAMES, _KEPT_SIDE = 50, 400


def stream_video(job: Job, video: Video, solver: Online, stream: Stream) -> Outcome:
    dtype, length, driver = PRECISIONS[job.settings.precision], job.header.shape[2], Driver(solver.time_limit)
    frames = video.each_frame()
    first = read_ahead(next(frames), frames, FIRST_FRAMES)
    watch, still = Watch(first, dtype), video.true_background(len(first[0]))
    still = (first[0] if still is None else still).astype(dtype)
    wanted = [number for number in stream.slices or () if number < length]
    pictured = sorted({*np.linspace(0, length - 1, _KEPT_FRAMES).astype(int).tolist(), *wanted})
    step = -(-max(job.header.shape[:2]) // _KEPT_SIDE)
    if stream.scratch:
        stream.scratch.mkdir()
    kept: list[list[np.ndarray]] = []
    squared_error = 0.0
    tracked = solver.track(chain((first.popleft() for _ in range(len(first))), frames), dtype)
    labels = video.each_labels() if video.foreground else repeat(None)
    for number, ((frame, background), truth) in enumerate(zip(tracked, labels, strict=False)):
        found = watch.see(frame, background, truth)
        if stream.scratch:
            write_mask(stream.scratch, number, found)
        error = (background - still).ravel()
        squared_error += float(error @ error) / error.size
        if number == pictured[len(kept)]:
            kept.append([each[:, ::step, ::step].copy() for each in (frame, background, found[None])])
        if stream.progress:
            stream.progress(f"tracking {length:,} frames", number + 1, length, math.nan)
        if number + 1 < length and driver.stops_for_time():
            break
    done, peak = len(watch.motion), float(np.abs(still).max())
    outcome = _outcome(job, kept, driver)
    ratio = peak**2 * done / squared_error if squared_error else math.inf
    outcome.score(background_psnr=10 * math.log10(ratio) if peak else math.nan)
    outcome.notes.append(f"{done:,} of {length:,} frames were streamed. A video this long gets masks, but no arrays.")
    watch.report(outcome, video.background is not None)
    if masks := stream.scratch:
        outcome.writers.append(lambda folder: masks.rename(folder / MASKS))
    if stream.is_pictured:
        _add_pictures(job, outcome, np.array(pictured), step, [pictured.index(n) for n in wanted if n < done])
    return outcome


def _outcome(job: Job, kept: list[list[np.ndarray]], driver: Driver) -> Outcome:
    stacks = (np.transpose(layer, (2, 3, 0, 1)) for layer in zip(*kept, strict=True))
    observed, recovered, found = (stack if len(job.header.shape) > 3 else stack[..., 0] for stack in stacks)
    sparse, parameters = np.broadcast_to(0.0, observed.shape), job.solver.model_dump()
    result = Result(recovered, sparse, driver.status, parameters, 0, driver.seconds, driver.history, None, True, None)
    outcome = Outcome(Fit(result, observed, result), observed, recovered, sparse, None, found, is_sample=True)
    outcome.used |= {f"solver.{key}": value for key, value in parameters.items()}
    outcome.used["data.roles"] = [str(role) for role in job.header.roles]
    outcome.score(observed_fraction=1.0, runtime_s=result.runtime_s, iterations=0)
    return outcome


def _add_pictures(job: Job, outcome: Outcome, numbers: np.ndarray, step: int, wanted: list[int]) -> None:
    def renumbered(layers: Layers) -> Layers:
        own = numbers[layers.numbers]
        return replace(layers, numbers=own, places=own[:, None], titles=None)

    # The frames were thinned by this step as they were kept.
    sides = [Axis(f"axis_{n}", np.arange(0, length, step)) for n, length in enumerate(job.header.shape[:2])]
    slices = slices_of(outcome, job.header, wanted, sides)
    slices = replace(slices, featured=renumbered(slices.featured), slider=renumbered(slices.slider))
    outcome.previews.append(replace(slices, count=np.array(job.header.shape[2])))
