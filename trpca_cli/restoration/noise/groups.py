"""Low-rank groups of similar patches, for gaps or dense noise, started from `patches`.

The patches of each tile fall into groups of one size. Each is filtered under its group's covariance, and L is their
consensus. For gaps that is repeated, with L = X on the observations.
"""

from trpca_cli.restoration.axes import Tubes, find_axes, with_faint_order
from trpca_cli.restoration.gaussian.kriging import Kriging, keeping_observations
from trpca_cli.restoration.gaussian.patches import Patches
from trpca_cli.restoration.noise.completing import completed
from trpca_cli.restoration.noise.layout import find_layout
from trpca_cli.restoration.noise.noise import Noise
from trpca_cli.restoration.noise.stated import Stated
from trpca_cli.solvers.contract import Auto, Count, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem, observations


class Groups(Solver):
    interpolates = (0, 1, 2)
    finds_units = True
    model = "smooth"
    memory = 14
    memory_in_slices = 8

    #: Whether to remove dense noise. `auto` does so when nothing is missing, and only completes otherwise.
    denoise: bool | Auto
    steps: Count

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        denoise = not problem.has_gaps if self.denoise == "auto" else self.denoise
        axes = find_axes(with_faint_order(problem))
        arranged = axes.arrange(problem)
        stack, mask = observations(arranged)
        if arranged.mask is not None:
            kriging = Kriging(stack, mask, Tubes.of(arranged), False, driver, Patches.configured().max_iter)
            kriging.fit_patches(problem.rng)
            filled = kriging.estimate() if denoise else completed(kriging, arranged, driver, self.steps)
            stack = keeping_observations(filled, stack, mask, None).low_rank
        estimate = Estimate(stack, chosen={"denoise": denoise}, keeps_observations=True)
        if denoise:
            layout = find_layout(arranged, tuple(problem.roles[axis] for axis in axes.order))
            values, seen, units = layout.from_stack(stack), layout.from_stack(mask), layout.units(arranged)
            if noise := Noise.of(values, seen, layout, Stated().scaled(arranged, layout), problem.rng):
                noise.remove(values, seen, driver.unmonitored())
                estimate = Estimate(layout.to_stack(values), None, estimate.chosen, noise.notes(units), denoised=True)
        return axes.restore(estimate, problem)
