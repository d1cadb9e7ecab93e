"""Linear relations that all complete rows keep, and so the fills must, such as shares that sum to 100."""

import numpy as np

from trpca_cli.solvers.units import some_rows

#: A combination of standardised variables is taken to be fixed if its standard deviation is under this.
_FIXED = 0.03
#: A fill's supposed error, in standard deviations. It keeps a variable with little part in a relation from moving far.
_DOUBT = 0.3
#: The share of the rows with gaps that may break a relation, as typing errors do.
_SLIPS = 0.01


def keep_identities(values: np.ndarray, observed: np.ndarray, is_free: np.ndarray) -> None:
    """In place, move the free variables' fills as little as brings each fixed combination into its observed range.

    The variables are last.
    """
    rows = some_rows(observed.reshape(-1, len(is_free))).astype(float)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(is_free) < 2 or len(rows) < 2 * (len(is_free) + 1):
        return
    centre, scale = rows.mean(axis=0), rows.std(axis=0)
    is_varied = scale > 1e-9 * np.abs(centre)
    rows = (rows - centre)[:, is_varied] / scale[is_varied]
    variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    # Among few rows, the least variance is this much too small by chance (Marchenko and Pastur).
    if not (is_fixed := variances < (_FIXED * (1 - np.sqrt(len(variances) / len(rows)))) ** 2).any():
        return
    variances, directions = variances[is_fixed], directions[:, is_fixed]
    is_movable = np.isnan(observed) & is_free
    at = np.nonzero(is_movable.any(axis=-1) & ~np.isnan(values).any(axis=-1))
    filled, kept = values[at], rows @ directions
    sums = (filled - centre)[:, is_varied] / scale[is_varied] @ directions
    excess = sums - sums.clip(kept.min(axis=0), kept.max(axis=0))
    loadings = is_movable[at][:, is_varied, None] * directions
    system = loadings.transpose(0, 2, 1) @ loadings + np.diag(variances.clip(1e-12)) / _DOUBT**2
    moves = (loadings @ np.linalg.solve(system, excess[..., None]))[..., 0]
    # What no fill can mend lies in the observations: the relation then holds in the complete rows only.
    if np.count_nonzero(np.abs(excess - moves @ directions).max(axis=1, initial=0) > 3 * _FIXED) <= _SLIPS * len(moves):
        filled[:, is_varied] -= moves * scale[is_varied]
        values[at] = filled
