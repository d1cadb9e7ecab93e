"""Keep what the screen finds out of a fit, and account for it in the estimate."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from trpca_cli.restoration.detection.findings import Finding, Kind
from trpca_cli.restoration.detection.screen import screen
from trpca_cli.roles import Role, Roles, is_imagery
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

Outliers = bool | Literal["auto", "flag"]

#: Gross outliers are a population of outliers from this share of the observations, and this number more.
_POPULATION, _FEW = 0.003, 4
#: Single precision holds the sound values, in units of a wild one, down to this ratio.
_SINGLE_RATIO = 1e-20


@dataclass(frozen=True)
class Screening:
    problem: Problem
    outliers: Outliers
    #: Whether the data are known to be imagery, where clear damage is replaced unasked.
    imagery: bool
    findings: tuple[Finding, ...]
    #: Whether a population of outliers was found besides, and is being removed.
    amid_outliers: bool = False
    #: Whether the entries are a map's cells, not a sensor's: one that stands out may hold a town or a chimney.
    is_map: bool = False

    @classmethod
    def of(cls, problem: Problem, outliers: Outliers, declared: Roles = (), driver: Driver | None = None) -> Self:
        """`problem` has its axes arranged and its roles measured. Without `declared` roles, only wild values count."""
        roles: Roles = (None,) * len(problem.lengths)
        if outliers and is_imagery(declared):
            roles = problem.roles
        elif outliers in (True, "flag") and declared and not any(declared):
            roles = (*problem.roles[:2], *(Role.TIME if role is Role.SPACE else role for role in problem.roles[2:]))
        values = problem.values if problem.mask is None else np.where(problem.mask, problem.values, np.nan)
        findings = screen(values.reshape(problem.lengths), roles, problem.offset, driver)
        return cls(problem, outliers, is_imagery(declared), tuple(findings))

    def leaving_impulses(self, amid_outliers: bool = False) -> Self:
        """Without the findings that may be the largest of a population, which could not be told without them."""
        if self.outliers is True:
            return self
        rest = [one for one in self.findings if not (one.kind is Kind.STRAY and self._is_population(one))]
        rest = [one for one in rest if one.kind is not Kind.IMPULSE and not (amid_outliers and one.kind is Kind.POINT)]
        return replace(self, findings=tuple(rest), amid_outliers=amid_outliers)

    @property
    def hidden(self) -> np.ndarray:
        """The flat indices of the observations that take no part in the fit."""
        return np.concatenate([np.empty(0, int), *(one.entries for one in self.findings if self._hides(one))])

    def cleared(self, driver: Driver) -> Problem:
        """The problem with gaps for the findings, and a scale that they have no say in."""
        if not len(hidden := self.hidden):
            return self.problem
        flags = np.zeros(self.problem.shape, bool)
        flags.flat[hidden] = True
        problem = self.problem.without(flags)
        assert problem.mask is not None
        scale = float(np.abs(problem.values[problem.mask]).max())
        if not 0 < scale < problem.scale / 2:
            return problem
        driver.unmonitored()  # The monitor would read the iterates in the old scale.
        return replace(problem, scale=scale)

    def account(self, estimate: Estimate, scale: float) -> Estimate:
        """An estimate of the `cleared` problem, whose `scale` is given, as one of the whole."""
        if not self.findings:
            return estimate
        ratio = scale / self.problem.scale
        dtype = estimate.low_rank.dtype if _SINGLE_RATIO < ratio < 1 / _SINGLE_RATIO else np.dtype(np.float64)
        low_rank = np.multiply(estimate.low_rank, ratio, dtype=dtype)
        parts = {
            replaced: None if part is None else np.multiply(part, ratio, dtype=dtype)
            for replaced, part in ((True, estimate.sparse), (False, estimate.doubts))
        }
        for one in self.findings:
            rows, columns, slices = np.unravel_index(one.entries, self.problem.shape)
            at, replaced = (slices, rows, columns), self._replaces(one)
            seen = self.problem.values[rows, columns, slices].astype(np.float64) / self.problem.scale
            expected = low_rank[at] if self._hides(one) or one.expected is None else one.expected / self.problem.scale
            if (part := parts[replaced]) is None:
                part = parts[replaced] = np.zeros_like(low_rank)
            part[at] = seen - expected
            if not replaced:
                low_rank[at] = seen
                if (sparse := parts[True]) is not None:
                    sparse[at] = 0
        chosen = estimate.chosen | ({} if parts[True] is None else {"outliers": True})
        notes = [*self._notes(), *estimate.notes]
        return replace(estimate, low_rank=low_rank, sparse=parts[True], doubts=parts[False], chosen=chosen, notes=notes)

    def _is_population(self, one: Finding) -> bool:
        return len(one.entries) >= _FEW + _POPULATION * self.problem.observed_share * self.problem.values.size

    def _replaces(self, one: Finding) -> bool:
        if self.outliers != "auto":
            return self.outliers is True
        if one.kind in (Kind.SENTINEL, Kind.STRAY) and self.amid_outliers:
            return True
        # One array cannot tell a lone fault from a star, a warm part or a drawn line.
        if one.kind not in (Kind.SENTINEL, Kind.FRAME, Kind.LOST_LINE):
            return self.amid_outliers and one.kind in (Kind.SPECK, Kind.IMPULSE)
        return one.certain and (self.imagery or self._is_population(one))

    def _hides(self, one: Finding) -> bool:
        """What may well be content stays in the fit, unless it is wild."""
        return one.expected is None or self.outliers is True

    def _notes(self) -> list[str]:
        totals: dict[tuple[Kind, bool], tuple[int, int]] = {}
        for one in self.findings:
            key = Kind.SPECK if one.kind is Kind.IMPULSE else one.kind, self._replaces(one)
            count, entries = totals.get(key, (0, 0))
            totals[key] = count + one.count, entries + len(one.entries)
        return [kind.note(*total, replaced) for (kind, replaced), total in totals.items()]
