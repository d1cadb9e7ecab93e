"""Whether clusters differ in survival."""

import numpy as np


def logrank_p(time: np.ndarray, event: np.ndarray, clusters: np.ndarray) -> float | None:
    """None unless two clusters have samples at risk when an event occurs."""
    from statsmodels.duration.survfunc import survdiff  # Slow to import.

    if not event.any():
        return None
    # A cluster that is wholly censored before the first event says nothing, and would make the covariance singular.
    at_risk = time >= time[event == 1].min()
    if len(np.unique(clusters[at_risk])) < 2:
        return None
    try:
        return float(survdiff(time[at_risk], event[at_risk], clusters[at_risk])[1])
    except np.linalg.LinAlgError:  # Everyone at risk had the event at once.
        return None
