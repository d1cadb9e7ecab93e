"""Cut a video into segments, and give each the share of DCT rows that its motion needs."""

import numpy as np
import scipy.fft

from trpca_cli.solvers.problem import Problem

_SAMPLED_TUBES = 4096


def plan_segments(problem: Problem, count: int) -> list[tuple[slice, int]]:
    """Each segment's frames and p. The p's add up to the transform's, placed where they keep the most energy."""
    n1, n2, n3 = problem.shape
    stride = max(1, int(np.sqrt(n1 * n2 / _SAMPLED_TUBES)))
    values, seen = problem.block(np.arange(0, n1, stride), np.arange(0, n2, stride))
    segments = [slice(n3 * index // count, n3 * (index + 1) // count) for index in range(count)]
    energies = []
    for frames in segments:
        means = values[frames].sum(axis=0) / np.maximum(seen[frames].sum(axis=0), 1)
        coefficients = scipy.fft.dct((values[frames] - means) * seen[frames], axis=0, norm="ortho")
        # Scattered outliers add the same energy to every row, so they do not change the ranking.
        energy = np.sum(coefficients[1:] ** 2, axis=(1, 2))
        # Rows are taken in order, so a row is worth at least the best one after it.
        energies.append(np.maximum.accumulate(energy[::-1])[::-1])
    owners = np.repeat(np.arange(count), [len(energy) for energy in energies])
    best = np.argsort(-np.concatenate(energies), kind="stable")[: problem.transform.p - count]
    return list(zip(segments, (1 + np.bincount(owners[best], minlength=count)).tolist(), strict=True))
