"""`auto` under `solver.denoise`: guess at the gaps and outliers, measure the noise, filter, and perhaps fill anew."""

from dataclasses import replace

import numpy as np

from trpca_cli.algebra.neighbourhoods import gap_depth
from trpca_cli.algebra.stacks import to_stack
from trpca_cli.roles import Roles
from trpca_cli.solvers.auto.bench import Block, Judge
from trpca_cli.solvers.auto.decision import apply, decide
from trpca_cli.solvers.auto.diagnosis import diagnose
from trpca_cli.solvers.contract import Auto, Estimate
from trpca_cli.solvers.denoising.damage import Observations
from trpca_cli.solvers.denoising.layout import find_layout
from trpca_cli.solvers.denoising.measuring import Stated
from trpca_cli.solvers.denoising.noise import Noise
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.outliers.findings import Kind
from trpca_cli.solvers.outliers.screening import Screening
from trpca_cli.solvers.problem import Problem

#: From this many channels, the others judge an entry better than its neighbours do.
_MANY_CHANNELS = 12
#: In noise of this share of the range no surroundings are calm, and this share of spikes shows outliers instead.
_LOUD, _SPIKES = 0.02, 0.001
#: The usual models fill better where the filter keeps this much of each observation, or gaps are deeper than this.
_WEAK, _DEEP = 0.3, 8


def denoised_after(
    screening: Screening, declared: Roles, driver: Driver, outliers: bool | Auto, stated: Stated
) -> tuple[Screening, float, Estimate]:
    """The findings that stand, and the scale and the estimate of the problem without them."""
    fewer = screening.leaving_impulses(amid_outliers=True)
    if outliers and len(screening.hidden) - len(fewer.hidden) > _SPIKES * screening.problem.values.size:
        screening, outliers = fewer, True  # So many impulses are the largest of more.
    problem = screening.cleared(driver)
    estimate = _denoised(problem, declared, driver, outliers, stated)
    if estimate.sparse is not None and screening.outliers is not True:
        rest = tuple(one for one in screening.findings if one.kind is not Kind.POINT)
        screening = replace(screening, findings=rest, amid_outliers=True)
    return screening, problem.scale, estimate


def _denoised(problem: Problem, declared: Roles, driver: Driver, outliers: bool | Auto, stated: Stated) -> Estimate:
    """`problem` has its axes arranged and its roles measured; `declared` has the user's roles in that order."""
    driver.unmonitored()
    stated = stated if stated.levels is None else replace(stated, levels=stated.levels / problem.scale)
    layout = find_layout(problem, declared)
    mask = np.ones(problem.shape, bool) if problem.mask is None else problem.mask.copy()
    seen = Observations(layout, layout.arrange(problem.tensor()), layout.arrange(mask))
    del mask
    if outliers:
        seen.drop_dead_lines()
    seen.remove_stripes()
    noise = _prepare(seen, problem, driver, outliers, stated)
    values, trusted, notes = seen.values, seen.trusted, seen.notes
    if seen.stripe_count:
        notes.append(f"Stripes were removed: {seen.stripe_count:,}, counting each band or frame.")
    chosen: dict[str, object] = {"model": "none", "denoise": True}
    gain = 1.0
    if noise is None:
        notes.append("There are too few observations to measure noise by, so none was removed.")
    else:
        bounds = _bounds(values, trusted, noise)
        gain = noise.remove(values, trusted, driver)
        np.clip(values, *bounds, out=values)
        levels = [float(f"{level:.3g}") for level in noise.levels * problem.scale]
        chosen |= {"model": noise.model, "noise_kind": noise.kind, "noise_level": levels if levels[1:] else levels[0]}
        notes += noise.notes(problem.scale)
    if not trusted.all() and (gain > _WEAK or _depth(seen, problem) > _DEEP) and not driver.stops_for_time():
        filled = _filled(Block(_as_problem(seen, problem), driver))
        stack, chosen["model"] = filled.low_rank, f"{chosen['model']}, then {filled.chosen['model']}"
    else:
        stack = layout.to_stack(values)
    del values, seen
    flags = ~layout.to_stack(trusted) if problem.mask is None else to_stack(problem.mask) & ~layout.to_stack(trusted)
    sparse = (problem.stack() - stack) * flags if flags.any() or outliers is True else None
    return Estimate(stack, sparse, chosen | {"outliers": sparse is not None}, notes, denoised=True)


def _prepare(
    seen: Observations, problem: Problem, driver: Driver, outliers: bool | Auto, stated: Stated
) -> Noise | None:
    """Put a guess in place of each gap and outlier, and measure the noise of the rest."""

    def measure() -> Noise | None:
        return Noise.of(seen.values, seen.trusted, seen.layout, stated, problem.rng)

    channels = seen.values.shape[-1]
    if channels >= _MANY_CHANNELS and not seen.layout.is_sliced:
        tubes, slices = seen.trusted.mean(axis=-1, dtype=np.float32), seen.trusted.reshape(-1, channels).mean(axis=0)
        if min(tubes.min(), slices.min()) < 0.5:
            _guess(seen, problem, driver, False)
        seen.judge_by_spectra(outliers, driver)
        return measure()
    judge = _guess(seen, problem, driver, outliers)
    noise = measure()
    if outliers and judge is Judge.NOBODY and noise and noise.strength > _LOUD and noise.spikes > _SPIKES:
        _guess(seen, problem, driver, True)
        seen.notes[-1:] = [f"Outliers were removed: {noise.spikes:.1%} of the values stand far out of the noise."]
        return measure()
    return noise


def _guess(seen: Observations, problem: Problem, driver: Driver, outliers: bool | Auto) -> Judge:
    block = Block(_as_problem(seen, problem), driver)
    found = diagnose(block, outliers)
    seen.notes += [found.reason] * bool(found.reason)
    bench = block.bench(found.judge)
    if bench.problem.mask is None and not bench.robust:
        return found.judge
    if seen.layout.is_ordered and not found.table_like:
        stack, trust = bench.kriging.estimate(), bench.kriging.trust
        sound = block.mask if trust is None else trust.weights > 0.5
    else:
        estimate = apply(decide(block, found), block)
        stack, sound = estimate.low_rank, block.mask if estimate.sparse is None else block.mask & (estimate.sparse == 0)
    del block, bench
    seen.values, seen.trusted = seen.layout.from_stack(stack), seen.layout.from_stack(sound)
    return found.judge


def _filled(block: Block) -> Estimate:
    return apply(decide(block, diagnose(block, False)), block)


def _as_problem(seen: Observations, problem: Problem) -> Problem:
    mask = None if seen.trusted.all() else seen.layout.to_tensor(seen.trusted)
    return replace(problem, values=seen.layout.to_tensor(seen.values), mask=mask, scale=1.0)


def _depth(seen: Observations, problem: Problem) -> int:
    known = seen.layout.to_tensor(seen.trusted)
    return gap_depth(known if problem.domain is None else known | ~problem.domain)


def _bounds(values: np.ndarray, trusted: np.ndarray, noise: Noise) -> tuple[float, float]:
    """Noise only widens the range, except that it lifts magnitudes."""
    lowest = float(values.min(where=trusted, initial=np.inf))
    return min(lowest, 0) if noise.kind == "rician" else lowest, float(values.max(where=trusted, initial=-np.inf))
