"""The choices of `data` that say what a file's axes mean, and have a built-in sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from trpca_cli.data.dataset import Data, Dataset, Header, ShapeKey, as_shape, float_type
from trpca_cli.data.files import File
from trpca_cli.data.generators import reflectors
from trpca_cli.errors import InputError
from trpca_cli.formats.regions import region_shape
from trpca_cli.roles import Role, Roles

#: Red, green, blue and one more.
MOST_COLOURS = 4


def pictures_along(third: Role | None, shape: Sequence[int]) -> Roles:
    return (Role.SPACE, Role.SPACE, third, None, None)[: len(shape)]


class MRI(File):
    name = "mri"
    defaults_file = "data/mri"
    look = "scan"

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        return pictures_along(Role.SPACE, shape)


class Picture(File):
    name = "image"
    defaults_file = "data/image"
    look = "picture"

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        if Role.VARIABLE in self.source().roles:  # `image` is the default, but named columns are no picture.
            return (None,) * len(shape)
        return pictures_along(Role.COLOUR if max(shape[2:3], default=0) <= MOST_COLOURS else None, shape)


class Hyperspectral(File):
    name = "hyperspectral"
    defaults_file = "data/hyperspectral"
    look = "slices"

    unit_bands: bool

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        return pictures_along(Role.BAND, shape)

    def header(self, restoring: bool) -> Header:
        header = super().header(restoring)
        if self.unit_bands and (restoring or self.truth or Role.BAND not in header.roles):
            raise InputError("data.unit_bands is for a benchmark of a cube with bands, and without data.truth")
        if self.unit_bands:
            return replace(header, description=f"{header.description}, each band on [0, 1]", unit="")
        return header

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        dataset = super().load(restoring, dtype, rng)
        if not self.unit_bands:
            return dataset
        values = dataset.values.astype(float_type(dataset.values))
        others = tuple(axis for axis, role in enumerate(self.header(restoring).roles) if role is not Role.BAND)
        values -= np.fmin.reduce(values, others, keepdims=True)
        ranges = np.fmax.reduce(values, others, keepdims=True)
        return replace(dataset, values=np.divide(values, ranges, out=values, where=ranges > 0))


class FileOrGenerated(File):
    """Generates its sample when it has no path."""

    description: ClassVar[str]
    shape: ShapeKey

    def header(self, restoring: bool) -> Header:
        if self.path is not None:
            return super().header(restoring)
        for key, default in self.defaults().items():
            if key not in {*Data.model_fields, "shape", "colour"} and dict(self)[key] != default:
                raise InputError(f"data.{key} needs data.path")
        shape, roles = region_shape(self.region(self.shape)), self.roles_for(self.shape, self.usual_roles(self.shape))
        return Header(shape, roles, self.description, self.look if self.look and shape[2] > 1 else "slices")


class Seismic(FileOrGenerated):
    name = "seismic"
    defaults_file = "data/seismic"
    look = "survey"
    description = "a generated survey"

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        return (*[Role.SPACE] * (len(shape) - 1), Role.TIME)

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        if self.path is not None:
            return super().load(restoring, dtype, rng)
        return Dataset(reflectors(as_shape(self.shape))[self.region(self.shape)])
