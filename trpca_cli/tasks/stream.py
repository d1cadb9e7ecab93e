"""What a task is given to run a whole trial from the file, in order, without ever holding the data."""

from dataclasses import dataclass
from pathlib import Path

from trpca_cli.solvers.driver import Progress


@dataclass(frozen=True)
class Stream:
    #: A path on the disk of the results, for files that are written on the way; None if the trial keeps no arrays.
    scratch: Path | None
    is_pictured: bool
    #: The slices that an experiment wants pictured.
    slices: list[int] | None
    progress: Progress | None
