"""The top-level config keys, and the keys of a transform."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import ByteSize, Field

from trpca_cli.config.declared import Texts
from trpca_cli.config.tuning import Select
from trpca_cli.data.dataset import Count
from trpca_cli.data.opening import opened
from trpca_cli.errors import InputError
from trpca_cli.solvers.transform_choice import TransformChoice
from trpca_cli.validation import Schema


class Settings(Schema):
    defaults_file = "config"

    #: The task that leads the trial.
    mode: str
    seed: Annotated[int, Field(ge=0)]
    precision: Literal["single", "double"]
    track_error: bool
    trials: Count
    output_dir: str | None
    threads: Count | None
    jobs: Count | None
    save_arrays: bool | None
    scale: Literal["quick", "paper"]
    scores: Texts | None
    select: Select | None
    search_budget: Count | None
    input_dir: str | None
    export: str | None
    dry_run: bool
    memory: Annotated[ByteSize, Field(gt=0)] | None
    scheduler: str | None

    @property
    def restoring(self) -> bool:
        return self.mode == "restore"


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
