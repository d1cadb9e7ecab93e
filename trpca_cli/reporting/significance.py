"""Ranks and paired tests. Merits are scores with the sign that makes higher better."""

import statistics
from collections.abc import Sequence


def ranks(merits: Sequence[float]) -> list[float]:
    """1 for the best. Ties share the mean of their ranks."""
    return [sum(other > merit for other in merits) + (merits.count(merit) + 1) / 2 for merit in merits]


def paired_test(cases: Sequence[Sequence[tuple[float, float]]]) -> float:
    """The two-sided p of Wilcoxon's signed-rank test. A case's pairs are not independent, so it counts once."""
    from scipy.stats import wilcoxon  # Half a second, which a report on one data set need not spend.

    differences = [statistics.fmean(_finite(a) - _finite(b) for a, b in pairs) for pairs in cases]
    differences = [difference for difference in differences if difference]
    # Without zeros scipy need not enumerate the signs, which takes seconds.
    return float(wilcoxon(differences).pvalue) if differences else 1.0


def _finite(merit: float) -> float:
    """Two perfect results have infinite PSNRs, and no difference."""
    return max(-1e150, min(merit, 1e150))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is at most the level they are read at."""
    adjusted, largest = [0.0] * len(p_values), 0.0
    for step, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - step) * p_values[place])
        adjusted[place] = min(1.0, largest)
    return adjusted
