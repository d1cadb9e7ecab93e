"""`data=synthetic` and `data=uniform`."""

import numpy as np

from trpca_cli.data.cropping import region_shape
from trpca_cli.data.dataset import Count, Data, Dataset, Header, ShapeKey
from trpca_cli.data.generators import low_tubal_rank
from trpca_cli.errors import InputError


class Uniform(Data):
    name = "uniform"
    defaults_file = "data/uniform"
    shape: ShapeKey

    def header(self, restoring: bool) -> Header:
        return Header(region_shape(self.region(self.shape)), "generated uniform noise", is_random=True)

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        return Dataset(rng.random(region_shape(self.region(self.shape)), np.float32))


class Synthetic(Data):
    name = "synthetic"
    defaults_file = "data/synthetic"
    shape: ShapeKey
    rank: Count

    def header(self, restoring: bool) -> Header:
        n1, n2, _ = self.shape
        if self.rank > min(n1, n2):
            raise InputError(f"data.rank={self.rank} does not fit {n1} × {n2} slices: at most {min(n1, n2)}")
        description = f"a generated tensor of tubal rank {self.rank}"
        return Header(region_shape(self.region(self.shape)), description, is_random=True)

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        # Generated at the size of the part, since cutting the tubes afterwards would raise the tubal rank.
        return Dataset(low_tubal_rank(region_shape(self.region(self.shape)), self.rank, dtype, rng))
