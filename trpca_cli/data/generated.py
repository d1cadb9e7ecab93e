"""`data=synthetic` and `data=uniform`."""

import numpy as np

from trpca_cli.data.dataset import AnyShapeKey, Count, Data, Dataset, Header
from trpca_cli.data.generators import low_tubal_rank
from trpca_cli.errors import InputError
from trpca_cli.formats.regions import region_shape


def _header(data: Data, shape: list[int], description: str) -> Header:
    roles = data.roles_for(shape, (None,) * len(shape))
    return Header(region_shape(data.region(shape)), roles, description, is_random=True, is_matrix=len(shape) == 2)


class Uniform(Data):
    name = "uniform"
    defaults_file = "data/uniform"
    shape: AnyShapeKey

    def header(self, restoring: bool) -> Header:
        return _header(self, self.shape, "generated uniform noise")

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        return Dataset(rng.random(region_shape(self.region(self.shape)), np.float32))


class Synthetic(Data):
    name = "synthetic"
    defaults_file = "data/synthetic"
    shape: AnyShapeKey
    rank: Count

    def header(self, restoring: bool) -> Header:
        n1, n2 = self.shape[:2]
        if self.rank > min(n1, n2):
            raise InputError(f"data.rank={self.rank} does not fit {n1} × {n2} slices: at most {min(n1, n2)}")
        return _header(self, self.shape, f"a generated tensor of tubal rank {self.rank}")

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        # Generated at the size of the part, since cutting the tubes afterwards would raise the tubal rank.
        return Dataset(low_tubal_rank(region_shape(self.region(self.shape)), self.rank, dtype, rng))
