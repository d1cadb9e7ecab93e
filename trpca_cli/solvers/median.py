"""A median along the tubes: the baseline that any method should beat."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.stacks import tubes
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Count, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


def _median(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without the NaNs, which sort last. `np.nanmedian` loops over tubes in Python."""
    ordered = np.sort(values, axis=-1)
    counts = np.count_nonzero(ordered == ordered, axis=-1, keepdims=True)
    middles = [np.take_along_axis(ordered, index, axis=-1) for index in ((counts - 1) // 2, counts // 2)]
    return (middles[0] + middles[1])[..., 0] / 2


class Median(Solver):
    removes_outliers = True
    model = "static"
    most_axes = 3

    #: An odd number of neighbouring slices. None takes the whole tube, which gives a video's background.
    window: Count | None

    def check(self, shape: tuple[int, ...]) -> None:
        if self.window and not self.window % 2:
            raise InputError(f"solver.window={self.window} must be odd")

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return [np.logical_not(mask.any(axis=2, keepdims=True))]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        data, mask = problem.stack(), problem.mask_stack()
        low_rank = np.empty_like(data)
        reach = min((self.window or 0) // 2, len(data))

        def filter_tubes(part: slice) -> None:
            seen = True if mask is None else tubes(mask)[:, part]
            values = np.where(seen, tubes(data)[:, part], np.nan).T
            result = np.nan_to_num(_median(values))[:, None]
            if self.window:
                # Mirrored, so that the first and last slices have a full window too.
                padded = np.pad(values, ((0, 0), (reach, reach)), mode="reflect")
                local = _median(sliding_window_view(padded, 2 * reach + 1, axis=1))
                result = np.where(np.isnan(local), result, local)
            tubes(low_rank)[:, part] = result.T
            tubes(data)[:, part] = (tubes(data)[:, part] - result.T) * seen

        parallel_map(filter_tubes, blocks(data[0].size, len(data) * (2 * reach + 1)))
        return Estimate(low_rank, data, {"window": self.window or len(data)})
