"""What a plot hands to the report. Tasks name this type without loading the libraries that draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trpca_cli.reporting.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Drawing:
    #: The file's stem.
    name: str
    caption: str
    figure: "Figure"
    #: Whether it shows settings that were chosen by the truth.
    is_oracle: bool = False


@dataclass(frozen=True)
class Film:
    name: str
    #: Frames × height × width × RGB.
    frames: np.ndarray


Plot = Callable[[Results], Iterator[Drawing | Film]]
