"""A video's low-rank part is its background, and what departs from that moves."""

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.video import Video
from trpca_cli.reporting.drawing import Plot
from trpca_cli.roles import Role
from trpca_cli.scoring.recovery import colours_last, psnr
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.workbench import Workbench


class Background(Task):
    turn = 20
    needs = "data=video, and a solver that gives a background, such as median or pcp"

    def applies(self, job: Job) -> bool:
        frames = [role for role in job.header.roles if role is not Role.COLOUR]
        # A model that interpolates between frames keeps what moves, so its low-rank part is no background.
        separates = job.solver.removes_outliers and not job.solver.interpolates
        return isinstance(job.data, Video) and len(frames) == 3 and separates

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        from trpca_cli.scoring.foreground import find_foreground, foreground_f1  # Slow to import.

        if not outcome.fit.result.separated:
            return
        dataset, roles = bench.dataset, bench.job.header.roles
        video, background = (colours_last(tensor, roles) for tensor in (dataset.values, outcome.recovered))
        found = find_foreground(video, background)
        still = video[:, :, 0] if dataset.background is None else dataset.background
        outcome.score(background_psnr=psnr(background, np.broadcast_to(np.expand_dims(still, 2), video.shape)))
        if dataset.background is None:
            outcome.notes.append("background_psnr compares with the first frame, since data.background is not given.")
        if dataset.foreground is not None:
            outcome.score(foreground_f1=foreground_f1(found, dataset.foreground))
        outcome.slices["motion"] = np.count_nonzero(found, axis=(0, 1)) / found[..., 0].size
        outcome.foreground = found if video.ndim == 3 else np.expand_dims(found, roles.index(Role.COLOUR))

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.background.figures import film, foreground

        return [foreground, film]
