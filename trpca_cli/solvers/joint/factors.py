"""The leading factors of each view's samples, on which cohorts are clustered."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

#: Factors kept of each view. Clustering takes as many as there are clusters.
DEPTH = 30
#: The weight of a view that looks like noise. At full weight, two such views hid the planted classes of a third.
_LEAST_WEIGHT = 0.1
#: Up to this length of the shorter side, an exact decomposition is as quick as a randomised one.
_SHORT = 400


@dataclass(frozen=True, eq=False)
class Factors:
    #: Views × samples × `DEPTH`, in units of each view's largest singular value. Zero where a sample lacks the view.
    coordinates: np.ndarray
    #: Views × samples: whether the sample has the view.
    present: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, views: Iterable[np.ndarray], present: np.ndarray, weights: np.ndarray, seed: int) -> Self:
        """`views` are z-scores without gaps, features × samples. One that looks like noise loses weight."""
        coordinates, trust = np.zeros((*present.shape, DEPTH)), np.zeros(len(present))
        for number, (view, has) in enumerate(zip(views, present, strict=True)):
            table = view if has.all() else view[:, has]
            if not table.any():
                continue
            values, vectors = leading(table, DEPTH, seed)
            coordinates[number, has, : len(values)] = vectors * (values / values[0])
            trust[number] = np.clip((values[0] / noise_edge(table)) ** 2 - 1, _LEAST_WEIGHT, 1)
        return cls(coordinates, present, weights * trust)

    def among(self, samples: np.ndarray) -> Self:
        return replace(self, coordinates=self.coordinates[:, samples], present=self.present[:, samples])

    def alone(self, view: int) -> Self:
        return type(self)(self.coordinates[[view]], self.present[[view]], np.ones(1))

    def weighted(self) -> np.ndarray:
        return self.coordinates * np.sqrt(self.weights)[:, None, None]

    def joined(self) -> np.ndarray:
        """Samples × all the views' weighted factors."""
        return np.hstack(list(self.weighted()))


def standardise(table: np.ndarray, seen: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Turn each row into z-scores, in place. Gaps are zero before and after. Returns the means and deviations."""
    counts = table.shape[1] if seen is None else seen.sum(axis=1, keepdims=True).clip(1)
    means = (table.sum(axis=1, keepdims=True, dtype=np.float64) / counts).astype(table.dtype)
    table -= means
    if seen is not None:
        table *= seen
    deviations = np.sqrt(np.einsum("ij,ij->i", table, table)[:, None] / counts).astype(table.dtype)
    # All that is left of a constant row is the rounding of its mean.
    deviations[deviations <= 4 * np.finfo(table.dtype).eps * np.abs(means)] = 0
    table /= np.where(deviations > 0, deviations, np.inf)
    return means, deviations


def noise_edge(table: np.ndarray) -> float:
    """The largest singular value of independent noise with this shape and energy (Marchenko and Pastur)."""
    energies = np.einsum("ij,ij->i", table, table)
    rows, columns = max(1, int(np.count_nonzero(energies))), table.shape[1]
    return float(np.sqrt(energies.sum(dtype=np.float64) / (rows * columns)) * (np.sqrt(rows) + np.sqrt(columns)))


def leading(table: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` singular values, and their right singular vectors as columns."""
    if min(table.shape) > _SHORT:
        from sklearn.utils.extmath import randomized_svd  # Slow to import.

        _, values, right = randomized_svd(table, count, n_iter=4, random_state=seed)
        return values, right.T
    is_tall = table.shape[0] >= table.shape[1]
    variances, vectors = np.linalg.eigh((table.T @ table if is_tall else table @ table.T).astype(np.float64))
    values, vectors = np.sqrt(variances[::-1][:count].clip(0)), vectors[:, ::-1][:, :count].astype(table.dtype)
    return values, vectors if is_tall else np.linalg.qr(table.T @ vectors)[0]
