"""A video's background, tracked frame by frame."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.roles import Role
from trpca_cli.solvers.contract import Count, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.online.cuts import scene_length
from trpca_cli.solvers.online.scene import Scene, read_ahead
from trpca_cli.solvers.problem import Problem


class Online(Solver):
    removes_outliers = True
    keeps_colour = True
    model = "static"

    ahead: Count
    rate: Annotated[float, Field(ge=0, le=0.5)]
    patience: Count

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return [np.logical_not(mask.any(axis=tuple(range(2, mask.ndim)), keepdims=True))]

    def track(self, frames: Iterable[np.ndarray], dtype: np.dtype) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each frame, with its background."""
        source, scene = iter(frames), None
        later: deque[np.ndarray] = deque()

        def upcoming() -> Iterator[np.ndarray]:
            while (frame := later.popleft() if later else next(source, None)) is not None:
                yield frame

        for frame in upcoming():
            if scene is not None:
                background = scene.background(frame)
                if not scene.is_lost:
                    yield frame, background
                    continue
            window = read_ahead(frame, upcoming(), self.ahead)
            beyond_cut = len(window) - scene_length(window)
            later.extendleft(window.pop() for _ in range(beyond_cut))
            scene = Scene(window, dtype, self.rate, self.patience)
            while window:
                frame = window.popleft()
                yield frame, scene.background(frame)
            if beyond_cut:
                scene = None

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        data, mask = problem.stack(), problem.mask_stack()
        if mask is not None:
            data[~mask] = np.nan
        low_rank = np.empty_like(data)
        frames, backgrounds = _as_frames(data, problem), _as_frames(low_rank, problem)
        places = list(np.ndindex(frames.shape[:-3]))
        tracked = self.track((np.ascontiguousarray(frames[place]) for place in places), problem.dtype)
        for number, place in enumerate(places):
            is_late = number > 0 and driver.stops_for_time()
            backgrounds[place] = backgrounds[places[number - 1]] if is_late else next(tracked)[1]
        data -= low_rank
        return Estimate(low_rank, np.nan_to_num(data, copy=False))


def _as_frames(stack: np.ndarray, problem: Problem) -> np.ndarray:
    """A view: one or more axes of frames, then colours × height × width."""
    split, later = stack.reshape(problem.split_shape), problem.roles[2:]
    has_colours = Role.COLOUR in later and len(later) > 1
    return np.moveaxis(split, later.index(Role.COLOUR), -3) if has_colours else split[..., None, :, :]
