"""A video's low-rank part is its background, and what departs from that moves."""

import functools
import math
from pathlib import Path

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.video import Video
from trpca_cli.reporting.drawing import Plot
from trpca_cli.roles import Role
from trpca_cli.scoring.recovery import colours_last, psnr
from trpca_cli.solvers.online.online import Online
from trpca_cli.tasks.background.streaming import stream_video
from trpca_cli.tasks.background.watch import FIRST_FRAMES, MASKS, Watch, write_mask
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.stream import Stream
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.workbench import Workbench

#: A video of more entries is streamed if it can be. One of this many takes about 500 MB when held, with its arrays.
_MOST_HELD = 1 << 24


class Background(Task):
    turn = 20
    needs = "data=video, and a solver that gives a background, such as online, median or pcp"
    products = (MASKS,)
    announced = ("Masks", MASKS)
    against_validation = (
        "rewards a background that keeps what moves; use select=oracle with data.foreground or data.background, "
        "or sweep without select and compare the masks"
    )

    def applies(self, job: Job) -> bool:
        frames = [role for role in job.header.roles if role is not Role.COLOUR]
        # A model that interpolates between frames keeps what moves, so its low-rank part is no background.
        separates = job.solver.removes_outliers and not job.solver.interpolates
        return isinstance(job.data, Video) and len(frames) == 3 and separates

    def streams(self, job: Job) -> bool:
        is_plain = not (job.damages or job.settings.restoring or job.settings.export) and job.split_axis is None
        is_long = math.prod(job.header.shape) > _MOST_HELD and job.axes == sorted(job.axes)
        is_tracked = isinstance(job.solver, Online) and isinstance(job.data, Video) and job.data.can_stream()
        return is_plain and is_long and is_tracked

    def run_stream(self, job: Job, stream: Stream) -> Outcome:
        assert isinstance(job.data, Video) and isinstance(job.solver, Online)
        return stream_video(job, job.data, job.solver, stream)

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        is_still = np.array_equal(outcome.recovered, outcome.observed) and np.ptp(outcome.recovered) == 0
        if not (outcome.fit.result.separated or is_still):
            return
        dataset, roles = bench.dataset, bench.job.header.roles
        video, background = (colours_last(tensor, roles) for tensor in (dataset.values, outcome.recovered))
        still = video[:, :, 0] if dataset.background is None else dataset.background
        outcome.score(background_psnr=psnr(background, np.broadcast_to(np.expand_dims(still, 2), video.shape)))
        frames, backgrounds = (each.reshape(*each.shape[:3], -1).transpose(2, 3, 0, 1) for each in (video, background))
        # Squares of very large or small units would leave single precision.
        is_extreme = not 1e-12 < max(abs(float(edge.reduce(video, axis=None))) for edge in (np.fmin, np.fmax)) < 1e12
        watch = Watch(list(frames[:FIRST_FRAMES]), np.dtype(np.float64) if is_extreme else background.dtype)
        found = np.empty((len(frames), *video.shape[:2]), bool)
        for number, pair in enumerate(zip(frames, backgrounds, strict=True)):
            labels = None if dataset.foreground is None else dataset.foreground[:, :, number]
            found[number] = watch.see(np.ascontiguousarray(pair[0]), np.ascontiguousarray(pair[1]), labels)
        watch.report(outcome, dataset.background is not None)
        outcome.array_writers.append(functools.partial(_write_masks, found))
        masks = np.moveaxis(found, 0, 2)
        outcome.foreground = masks if video.ndim == 3 else np.expand_dims(masks, roles.index(Role.COLOUR))

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.background.figures import film, foreground

        return [foreground, film]


def _write_masks(found: np.ndarray, folder: Path) -> None:
    (folder / MASKS).mkdir()
    for number, mask in enumerate(found):
        write_mask(folder / MASKS, number, mask)
