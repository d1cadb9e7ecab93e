"""Turn a solver's answer into a repaired file: only gaps and outliers change."""

import numpy as np

from trpca_cli.algebra.parallel import blocks
from trpca_cli.running.outcome import Outcome


def keep_what_was_sound(outcome: Outcome, outliers: np.ndarray | None, unrecovered: np.ndarray | None) -> None:
    """Replace `recovered` by the observations, with the solver's values in the gaps and at the outliers."""
    observed, estimate = outcome.observed, outcome.recovered
    restored = observed.astype(np.result_type(observed, estimate))
    for rows in blocks(len(observed), observed[0].size):
        replaced = np.isnan(observed[rows]) if outliers is None else np.isnan(observed[rows]) | outliers[rows]
        np.copyto(restored[rows], estimate[rows], where=replaced)
    if unrecovered is not None:
        restored[unrecovered] = observed[unrecovered]
    gaps = np.isnan(observed)
    filled, altered = np.count_nonzero(gaps & ~np.isnan(restored)), np.count_nonzero(~gaps & (restored != observed))
    outcome.recovered = restored
    outcome.row["changed_fraction"] = (filled + altered) / observed.size
    outcome.notes.append(f"Filled {filled:,} gaps, and changed {altered:,} observed entries.")
    if not gaps.any() and not altered:
        outcome.notes.append("If a value or a mask marks the gaps, give data.fill or data.mask.")
