"""Whether clusters differ in survival."""

import numpy as np
from scipy import special


def logrank_p(time: np.ndarray, event: np.ndarray, clusters: np.ndarray) -> float | None:
    """The log-rank test of any number of clusters; None unless two have samples at risk when an event occurs."""
    members = clusters[:, None] == np.unique(clusters)
    moments = np.unique(time[event == 1])[:, None]
    at_risk = (time >= moments) @ members.astype(float)
    events = ((time == moments) & (event == 1)) @ members.astype(float)
    total, died = at_risk.sum(1, keepdims=True), events.sum(1, keepdims=True)
    shares = at_risk / total
    excess = (events - died * shares).sum(0)
    # The events of one moment are a draw without replacement from those at risk.
    weighted = shares * died * (total - died) / np.maximum(total - 1, 1)
    covariance = np.diag(weighted.sum(0)) - weighted.T @ shares
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > 1e-9
    if not kept.any():
        return None
    return float(special.chdtrc(kept.sum(), np.sum((excess @ directions[:, kept]) ** 2 / variances[kept])))
