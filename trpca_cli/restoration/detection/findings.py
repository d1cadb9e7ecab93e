"""Keep what the detectors found out of a fit, and then replace or list it, as the policy says."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trpca_cli.restoration.detection.population import is_numerous
from trpca_cli.restoration.policy import Kind, Policy
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: Single precision holds the inliers, in units of a gross outlier, down to this ratio.
_SINGLE_RATIO = 1e-20
_KEPT = "The outliers took no part in the fit, and were left as they are. solver.outliers=true replaces them."


@dataclass(frozen=True)
class Finding:
    kind: Kind
    #: The number of units, such as lines.
    count: int
    #: The flat indices of their observations.
    entries: np.ndarray
    #: What their neighbours predict for each. With it, listing them needs no fit.
    expected: np.ndarray | None = None

    @classmethod
    def where(cls, kind: Kind, flags: np.ndarray) -> Self:
        entries = np.flatnonzero(flags)
        return cls(kind, len(entries), entries)

    def among(self, chosen: np.ndarray) -> Self:
        expected = None if self.expected is None else self.expected[chosen]
        return replace(self, count=min(self.count, int(chosen.sum())), entries=self.entries[chosen], expected=expected)


@dataclass(frozen=True)
class Findings:
    problem: Problem
    policy: Policy
    #: No two overlap.
    items: tuple[Finding, ...]

    @classmethod
    def of(cls, problem: Problem, policy: Policy, found: list[Finding]) -> Self:
        taken, distinct = np.zeros(problem.values.size, bool), []
        for one in sorted(found, key=lambda one: list(Kind).index(one.kind)):
            if (new := ~taken[one.entries]).any():
                taken[one.entries] = True
                distinct.append(one.among(new))
        return cls(problem, policy, tuple(distinct))

    def without(self, *kinds: Kind) -> Self:
        return replace(self, items=tuple(one for one in self.items if one.kind not in kinds))

    def for_diagnosis(self) -> Self:
        """Without those that may be the largest of a population, which could not be told without them."""
        gross = sum(len(one.entries) for one in self.items if one.kind is Kind.GROSS)
        is_many = is_numerous(gross, self.problem.observed_share * self.problem.values.size)
        return self.without(Kind.SPECK, Kind.GROSS) if is_many else self.without(Kind.SPECK)

    def amid_outliers(self) -> Self:
        """Once a population was found, scattered findings are part of it."""
        if self.policy.outliers is True:
            return self
        scattered = (Kind.GROSS, Kind.NO_DATA)
        items = (
            replace(one, kind=Kind.POPULATION) if one.kind in scattered else one for one in self.for_diagnosis().items
        )
        return replace(self, items=tuple(items))

    def _is_refitted(self, one: Finding) -> bool:
        return one.expected is None or self.policy.replaces(one.kind)

    @property
    def hidden(self) -> list[Finding]:
        """Those that take no part in the fit."""
        return [one for one in self.items if self._is_refitted(one) or not one.kind.is_like_content]

    @property
    def hidden_count(self) -> int:
        return sum(len(one.entries) for one in self.hidden)

    def cleared(self, driver: Driver) -> Problem:
        """The problem with gaps for the hidden findings, and a scale that they have no say in."""
        if not self.hidden:
            return self.problem
        hidden, needless = np.zeros((2, *self.problem.shape), bool)
        for one in self.hidden:
            hidden.ravel()[one.entries], needless.ravel()[one.entries] = True, not self._is_refitted(one)
        problem = self.problem.without(hidden)
        if needless.any():
            problem = replace(problem, domain=~needless if problem.domain is None else problem.domain & ~needless)
        scale = float(np.abs(problem.values[problem.mask]).max())
        if not 0 < scale < problem.scale / 2:
            return problem
        driver.unmonitored()  # The monitor would read the iterates in the old scale.
        return replace(problem, scale=scale)

    def settled(self, estimate: Estimate, scale: float) -> Estimate:
        """An estimate of the `cleared` problem, whose `scale` is given, as one of the whole.

        Its sparse part holds the population of outliers, if there is one.
        """
        ratio = scale / self.problem.scale
        dtype = estimate.low_rank.dtype if _SINGLE_RATIO < ratio < 1 / _SINGLE_RATIO else np.dtype(np.float64)
        values, sparse, doubts, notes = estimate.low_rank, estimate.sparse, None, estimate.notes
        if ratio != 1:
            values = np.multiply(values, ratio, dtype=dtype)
            sparse = None if sparse is None else np.multiply(sparse, ratio, dtype=dtype)
        if sparse is not None and not self.policy.replaces(Kind.POPULATION):
            values, doubts, sparse = values + sparse, sparse if sparse.any() else None, None
            notes = notes if doubts is None else [*notes, _KEPT]
        totals: dict[Kind, np.ndarray] = {}
        for one in self.items:
            rows, columns, slices = np.unravel_index(one.entries, self.problem.shape)
            if sparse is not None and not self._is_refitted(one):  # The robust fit has the last word on these.
                kept = sparse[slices, rows, columns] == 0
                one, rows, columns, slices = one.among(kept), rows[kept], columns[kept], slices[kept]
            at, seen = (
                (slices, rows, columns),
                self.problem.values[rows, columns, slices] / np.float64(self.problem.scale),
            )
            expected = (
                values[at] if one.expected is None or self._is_refitted(one) else one.expected / self.problem.scale
            )
            if self.policy.replaces(one.kind):
                sparse = np.zeros_like(values) if sparse is None else sparse
                sparse[at] = seen - expected
            else:
                doubts = np.zeros_like(values) if doubts is None else doubts
                doubts[at] = seen - expected
                if not (estimate.denoised and one.kind.is_like_content):  # That was denoised with all the rest.
                    values[at] = seen
            totals[one.kind] = totals.get(one.kind, 0) + np.array([one.count, len(one.entries)])
        found = [
            kind.note(int(total[0]), int(total[1]), self.policy.replaces(kind))
            for kind, total in totals.items()
            if total[1]
        ]
        chosen = estimate.chosen | {"outliers": self.policy.outcome(sparse is not None)}
        return replace(estimate, low_rank=values, sparse=sparse, doubts=doubts, chosen=chosen, notes=found + notes)
