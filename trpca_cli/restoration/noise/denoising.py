"""`auto` under `solver.denoise`: guess at the gaps and outliers, measure the noise of the rest, and filter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.neighbourhoods import gap_depth
from trpca_cli.algebra.stacks import to_stack
from trpca_cli.restoration.axes import find_axes, with_faint_order
from trpca_cli.restoration.detection.pictures import examine
from trpca_cli.restoration.grids.cache import FitCache, Grid, OutlierModel
from trpca_cli.restoration.grids.diagnosis import diagnose
from trpca_cli.restoration.grids.windows import representative_part
from trpca_cli.restoration.noise.damage import Observations
from trpca_cli.restoration.noise.layout import even_runs, find_layout
from trpca_cli.restoration.noise.noise import Noise
from trpca_cli.restoration.noise.stated import Stated
from trpca_cli.restoration.policy import Kind, Policy
from trpca_cli.roles import Roles
from trpca_cli.solvers.contract import Auto, Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: In noise of this share of the range no surroundings are calm, and this share of spikes shows outliers instead.
_LOUD, _SPIKES = 0.02, 0.001
#: In noise under this share of the range, and in gaps deeper than this, the usual models fill better than the groups.
_QUIET, _DEEP = 0.025, 8
#: A smaller share of gaps is not worth their time.
_FEW_GAPS = 0.001
#: The first guess takes 14 times its data's memory, so it is made in up to four slabs of this many entries and rows.
_SLAB, _THINNEST = 400_000, 32

#: `auto` without denoising.
Repair = Callable[[Problem, Driver, Policy], Estimate]


def denoised(problem: Problem, driver: Driver, policy: Policy, stated: Stated, repair: Repair) -> Estimate:
    driver.unmonitored()
    axes = find_axes(with_faint_order(problem))
    # A stripe that was listed would be kept as it is.
    findings = examine(axes.arrange(problem), policy, driver).without(Kind.STRIPE, Kind.ODD_FRAME)
    cleared = findings.cleared(driver)
    declared = tuple(problem.roles[axis] for axis in axes.order)
    sought: bool | Auto = "auto" if policy.outliers == "flag" else policy.outliers
    estimate = _Denoising(replace(cleared, domain=findings.problem.domain), declared, driver, stated, repair).run(
        sought
    )
    return axes.restore(findings.settled(estimate, cleared.scale), problem)


class _Denoising:
    def __init__(self, problem: Problem, declared: Roles, driver: Driver, stated: Stated, repair: Repair) -> None:
        """`problem` has its axes arranged and its roles measured; `declared` has the user's roles in that order."""
        self._problem, self._driver, self._repair = problem, driver, repair
        self._layout = layout = find_layout(problem, declared, stated.is_list)
        self._stated = stated.scaled(problem, layout)
        mask = np.ones(problem.shape, bool) if problem.mask is None else problem.mask.copy()
        self._seen = Observations(layout, layout.arrange(problem.tensor()), layout.arrange(mask))
        #: The model that filled the gaps, if the usual ones did.
        self._filler = ""

    def run(self, outliers: bool | Auto) -> Estimate:
        seen, layout, problem = self._seen, self._layout, self._problem
        if outliers:
            seen.drop_dead_lines()
        seen.remove_stripes()
        noise = self._judge(outliers)
        if self._needs_the_usual_models(noise):
            self._fill(False)
            noise = self._measure()
        notes, chosen = seen.all_notes(), {}
        if noise is None:
            notes.append("No noise was removed: the data are flat in many places, or too few to measure it by.")
        else:
            noise.remove(seen.values, seen.trusted, self._driver)
            notes, chosen = notes + noise.notes(layout.units(problem)), noise.chosen(layout.units(problem))
        stack, flags = layout.to_stack(seen.values), ~layout.to_stack(seen.trusted)
        if problem.mask is not None:
            flags &= to_stack(problem.mask)
        sparse = (problem.stack() - stack) * flags if flags.any() or outliers is True else None
        model = ", then ".join(filter(None, [self._filler, noise.model if noise else ""])) or "none"
        chosen |= {"denoise": True, "model": model}
        return Estimate(stack, sparse, chosen, notes, denoised=True)

    def _judge(self, outliers: bool | Auto) -> Noise | None:
        """Put a guess in place of each gap and outlier, and measure the noise of the rest."""
        seen = self._seen
        if self._layout.has_spectra:
            if seen.has_empty_spectra:
                self._guess(False)
            seen.judge_by_spectra(outliers, self._driver)
            return self._measure()
        removed = self._guess(outliers)
        noise = self._measure()
        if outliers and not removed and noise and noise.strength > _LOUD and noise.spikes > _SPIKES:
            self._guess(True)
            seen.verdict = f"Outliers were removed: {noise.spikes:.1%} of the values stand far out of the noise."
            return self._measure()
        return noise

    def _measure(self) -> Noise | None:
        return Noise.of(self._seen.values, self._seen.trusted, self._layout, self._stated, self._problem.rng)

    def _guess(self, outliers: bool | Auto) -> bool:
        """By the quickest smooth model, if the data are smooth. Returns whether outliers were removed."""
        if not self._layout.is_imagery:
            return self._fill(outliers)
        problem, (n1, n2, n3) = self._as_problem(), self._problem.shape
        found = diagnose(Grid(representative_part(problem, _SLAB), self._driver), outliers)
        self._seen.verdict, robust = found.reason, found.outlier_model is not OutlierModel.NONE
        if problem.mask is not None or robust:
            stack, sound = np.zeros((n3, n1, n2), problem.dtype), np.zeros((n3, n1, n2), bool)
            for rows in even_runs(n1, max(_SLAB // (n2 * n3), n1 // 4 + 1, _THINNEST)):
                slab = problem.part(rows, slice(None))
                if slab.observed_share:
                    kriging = FitCache(slab, self._driver, robust).kriging
                    stack[:, rows] = kriging.estimate()
                    sound[:, rows] = kriging.inliers.weights > 0.5 if kriging.inliers else kriging.mask
                    del kriging
            self._seen.take(stack, sound)
        return robust

    def _fill(self, outliers: bool | Auto) -> bool:
        """By the usual models. Returns whether outliers were removed."""
        problem = self._as_problem()
        estimate = self._repair(problem, self._driver, Policy(outliers, problem.roles))
        sound = self._layout.to_stack(self._seen.trusted)
        self._seen.take(estimate.low_rank, sound if estimate.sparse is None else sound & (estimate.sparse == 0))
        self._filler = estimate.chosen["model"].removesuffix("none")
        return estimate.sparse is not None

    def _needs_the_usual_models(self, noise: Noise | None) -> bool:
        known = self._layout.to_tensor(self._seen.trusted)
        known = known if self._problem.domain is None else known | ~self._problem.domain
        if self._filler or known.all() or self._driver.stops_for_time():
            return False
        quiet = noise is None or noise.strength < _QUIET or not self._layout.is_imagery
        return gap_depth(known) > _DEEP or (quiet and known.mean() < 1 - _FEW_GAPS)

    def _as_problem(self) -> Problem:
        problem, seen = self._problem, self._seen
        mask = None if seen.trusted.all() else self._layout.to_tensor(seen.trusted)
        values = self._layout.to_tensor(seen.values)
        return replace(problem, values=values, mask=mask, scale=1.0, offset=problem.offset / problem.scale)
