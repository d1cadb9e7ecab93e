"""The top-level config keys, and the keys of an experiment and of a transform."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from trpca_cli.data.dataset import Count
from trpca_cli.data.opening import opened
from trpca_cli.errors import InputError
from trpca_cli.solvers.transform_choice import TransformChoice
from trpca_cli.validation import Schema


class Settings(Schema):
    defaults_file = "config"

    mode: Literal["benchmark", "restore"]
    seed: Annotated[int, Field(ge=0)]
    precision: Literal["single", "double"]
    track_error: bool
    trials: Count
    output_dir: str | None
    threads: Count | None
    jobs: Count | None
    save_arrays: bool | None
    scale: Literal["quick", "paper"]

    @property
    def restoring(self) -> bool:
        return self.mode == "restore"


class Experiment(Schema):
    """A preset. Its overrides are written as on the command line, and apply in the order of these keys."""

    name: str
    title: str
    #: Where the paper's own data are published, and its size.
    source: str = ""
    common: str = ""
    quick: str = ""
    paper: str = ""
    #: Every case is run with every method.
    cases: dict[str, str] = Field(default_factory=dict)
    methods: dict[str, str] = Field(default_factory=dict)
    #: The table's scores, and the key whose values become its columns.
    scores: list[str] | None = None
    columns: str | None = None
    #: The name of a table of published figures that the package carries.
    published: str | None = None
    #: Which slices are pictured, for the cells with which settings, and the magnification of an inset.
    slices: list[Annotated[int, Field(ge=0)]] | None = None
    pictured: dict[str, Any] = Field(default_factory=dict)
    zoom: Annotated[float, Field(gt=1)] | None = None
    #: The RSE up to which a trial counts as a success, for a phase transition.
    success: float | None = None


class NoTransform(Schema):
    def choice(self, name: str) -> TransformChoice | None:
        return None


class NamedTransform(NoTransform):
    defaults_file = "transform/dct"

    p: Count | Literal["auto"] | None

    def choice(self, name: str) -> TransformChoice:
        return TransformChoice(name, self.p)


class MatrixTransform(NamedTransform):
    defaults_file = "transform/matrix"

    path: str | None

    def choice(self, name: str) -> TransformChoice:
        if self.path is None:
            return TransformChoice(name, self.p)
        source = opened(self.path, "transform.path")
        if math.prod(source.shape[2:]) > 1:
            raise InputError(f"transform.path: {self.path} has three axes, but a p × n3 matrix is needed")
        return TransformChoice(name, self.p, source.read().reshape(source.shape[:2]).astype(np.float64))


TRANSFORMS: dict[str, type[NoTransform]] = {
    "none": NoTransform,
    "dft": NamedTransform,
    "dct": NamedTransform,
    "learned": NamedTransform,
    "matrix": MatrixTransform,
}
