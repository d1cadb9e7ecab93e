"""`data=traffic`: counts of sensor × day × time of day."""

from collections.abc import Sequence

import numpy as np

from trpca_cli.data.dataset import Dataset
from trpca_cli.data.imagery import FileOrGenerated
from trpca_cli.roles import Role, Roles


class Traffic(FileOrGenerated):
    name = "traffic"
    defaults_file = "data/traffic"
    look = "slices"
    description = "generated passenger counts"

    def usual_roles(self, shape: Sequence[int]) -> Roles:
        return (Role.ITEM, *[Role.TIME] * (len(shape) - 1))

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        if self.path is not None:
            return super().load(restoring, dtype, rng)
        return Dataset(_passengers(*self.shape)[self.region(self.shape)])


def _passengers(stations: int, days: int, times: int) -> np.ndarray:
    """Poisson counts. Each station has its own mix of two weekday rush hours and a midday that weekends favour."""
    rng = np.random.default_rng(0)
    hours = np.linspace(6, 24, times)[:, None]
    profiles = np.exp(-(((hours - [8, 18, 14]) / [1, 1.5, 6]) ** 2))
    is_weekend = np.arange(days)[:, None] % 7 > 4
    weeks = np.where(is_weekend, [0.2, 0.4, 1.4], 1) * rng.lognormal(0, 0.08, (days, 3))
    sizes = rng.lognormal(np.log([300, 250, 120]), 0.6, (stations, 3))
    return rng.poisson(5 + np.einsum("sr,dr,tr->sdt", sizes, weeks, profiles)).astype(np.float32)
