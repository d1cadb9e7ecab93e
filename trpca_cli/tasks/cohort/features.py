"""All the features of a cohort in one table, in the solver's order, which no file's order affects."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.data.cohort.model import Cohort, name_digest
from trpca_cli.data.cohort.names import match_key
from trpca_cli.scoring.markers import FOLDS
from trpca_cli.solvers.joint.factors import Factors, standardise


@dataclass(frozen=True, eq=False)
class Features:
    #: Z-scores, features × samples, with zeros where not `seen`.
    table: np.ndarray
    seen: np.ndarray
    names: np.ndarray
    #: The number of each feature's view.
    views: np.ndarray
    #: A gene is in the same fold in every view, since its copy number and its expression are not independent.
    folds: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, scaled: np.ndarray, row_order: np.ndarray, seed: int) -> Self:
        """`scaled` has the cohort's axes, with its rows in `row_order`."""
        table, rows = np.vstack([scaled[part] for part in cohort.parts]), np.array(cohort.rows, object)[row_order]
        seen = ~np.isnan(table)
        table[~seen] = 0
        standardise(table, seen)
        names = np.concatenate([rows[part[0]] for part in cohort.parts])
        views = np.repeat(np.arange(len(cohort.views)), [len(view.features) for view in cohort.views])
        folds = np.unique([name_digest(match_key(name), seed).hex() for name in names], return_inverse=True)[1] % FOLDS
        return cls(table, seen, names, views, folds)

    def factors(self, weights: np.ndarray, seed: int, without_fold: int | None = None) -> Factors:
        views = [self.views == view for view in range(len(weights))]
        present = np.array([self.seen[rows].any(axis=0) for rows in views])
        return Factors.of((self.table[rows & (self.folds != without_fold)] for rows in views), present, weights, seed)
