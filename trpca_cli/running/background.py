"""Background subtraction: a video's low-rank part is its background, and what departs from that moves."""

import numpy as np

from trpca_cli.data.dataset import Dataset
from trpca_cli.running.outcome import Outcome
from trpca_cli.scoring.foreground import find_foreground, foreground_f1
from trpca_cli.scoring.recovery import psnr


def subtract_background(outcome: Outcome, dataset: Dataset) -> np.ndarray:
    """Add the scores to an outcome whose `recovered` is still the low-rank part, and return the foreground."""
    video = dataset.values
    found = find_foreground(video, outcome.recovered)
    still = video[:, :, 0] if dataset.background is None else dataset.background
    outcome.row["background_psnr"] = psnr(outcome.recovered, np.broadcast_to(np.expand_dims(still, 2), video.shape))
    if dataset.background is None:
        outcome.notes.append("background_psnr compares with the first frame, since data.background is not given.")
    if dataset.foreground is not None:
        outcome.row["foreground_f1"] = foreground_f1(found, dataset.foreground)
    outcome.slices["motion"] = np.count_nonzero(found, axis=(0, 1)) / found[..., 0].size
    return found
