"""Find, count and score what moves, one frame at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trpca_cli.scoring.foreground import Agreement, Detector
from trpca_cli.tasks.outcome import Outcome

MASKS = "foreground"
#: The frames from which the noise is first measured.
FIRST_FRAMES = 200


class Watch:
    def __init__(self, first_frames: Sequence[np.ndarray], dtype: np.dtype) -> None:
        self._detector = Detector(first_frames, dtype)
        self._agreement: Agreement | None = None
        self.motion: list[float] = []

    def see(self, frame: np.ndarray, background: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
        found = self._detector.moving(frame, background)
        self.motion.append(np.count_nonzero(found) / found.size)
        if labels is not None:
            self._agreement = (self._agreement or Agreement()).after(found, labels)
        return found

    def report(self, outcome: Outcome, knows_background: bool) -> None:
        outcome.slices["motion"] = np.array(self.motion)
        if self._agreement is not None:
            outcome.score(foreground_f1=self._agreement.f1)
        if not knows_background:
            outcome.notes.append("background_psnr compares with the first frame, since data.background is not given.")


def write_mask(folder: Path, number: int, found: np.ndarray) -> None:
    from trpca_cli.formats.frames.pictures import write_png

    write_png(np.atleast_3d(found * np.uint8(255)), folder / f"{number:06d}.png", compression=1)
