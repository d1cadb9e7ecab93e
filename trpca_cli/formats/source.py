"""What every file format offers: a header to inspect, a part to read, and a way to write that part back."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal

import numpy as np

Kind = Literal["array", "image", "video", "scan", "survey", "table"]
Region = tuple[slice, slice, slice]


class Source(ABC):
    """An opened file or folder of frames. Opening reads headers only, so that a job's size is known before loading."""

    path: Path
    kind: Kind
    #: n1 × n2 × n3 as `read` returns it: a matrix has n3 = 1, a colour image n3 = 3, a video n3 frames.
    shape: tuple[int, int, int]
    #: 3 for a stack of colour frames, which `read` returns with a fourth axis; otherwise 1.
    channels: int = 1
    #: The type that `read` returns.
    dtype: np.dtype

    @abstractmethod
    def read(self, region: Region) -> np.ndarray:
        """The values in `region`, in the file's units, with NaN where the format itself marks a gap."""

    @abstractmethod
    def write(self, values: np.ndarray, region: Region, folder: Path) -> Path:
        """Save `values`, shaped like `read(region)`, as `restored.<ext>` in `folder`, with this file's metadata."""

    def files(self) -> list[Path]:
        """Every file that `read` may open."""
        return [self.path]
