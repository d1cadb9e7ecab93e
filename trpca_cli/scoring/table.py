"""Every score: how it is named, printed and ranked, and how it is measured against a reference.

A new score is one entry here. Those without `measure` are a task's own, which that task works out.
"""

import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from trpca_cli.roles import Role, Roles, is_imagery
from trpca_cli.scoring.fields import ergas, mean_psnr, snr, spectral_angle
from trpca_cli.scoring.recovery import Comparison, psnr, ssim


class Score(NamedTuple):
    title: str
    style: str
    #: 1 if higher is better, −1 if lower is, 0 if it describes a run and ranks none.
    direction: int
    #: NaN where the score does not exist.
    measure: Callable[[Comparison], float] | None = None
    #: A score that says the same better, and so takes its place in summaries.
    gives_way_to: str | None = None
    #: Whether a summary shows it unasked, for data with these roles. `results.csv` has it wherever it exists.
    is_usual_for: Callable[[Roles], bool] = lambda roles: True


def _has_bands(roles: Roles) -> bool:
    return Role.BAND in roles


def _is_survey(roles: Roles) -> bool:
    """Traces in time, at places. The roles of a grey video are the same."""
    return set(roles) - {None} == {Role.SPACE, Role.TIME}


def _is_readings(roles: Roles) -> bool:
    """Series from sensors, or a table."""
    return not is_imagery(roles) and not {Role.TIME, Role.ITEM, Role.VARIABLE}.isdisjoint(roles)


SCORES = {
    "psnr": Score("PSNR (dB)", ".2f", 1, lambda pair: pair.errors.total().psnr[0]),
    "rse": Score("RSE", "#.3g", -1, lambda pair: pair.errors.total().rse[0]),
    "ssim": Score("SSIM", ".4f", 1, lambda pair: ssim(pair.estimate, pair.reference)),
    "mpsnr": Score("MPSNR (dB)", ".2f", 1, mean_psnr, is_usual_for=_has_bands),
    "sam": Score("SAM (rad)", ".4f", -1, spectral_angle, is_usual_for=_has_bands),
    "ergas": Score("ERGAS", "#.3g", -1, ergas, is_usual_for=_has_bands),
    "snr": Score("SNR (dB)", ".2f", 1, snr, is_usual_for=_is_survey),
    "gap_rmse": Score("RMSE in gaps", "#.4g", -1, lambda pair: pair.gaps.rmse, is_usual_for=_is_readings),
    "gap_mae": Score("MAE in gaps", "#.4g", -1, lambda pair: pair.gaps.mae, is_usual_for=_is_readings),
    "gap_mape": Score("MAPE in gaps", ".4f", -1, lambda pair: pair.gaps.mape, is_usual_for=_is_readings),
    "psnr_input": Score("Input PSNR (dB)", ".2f", 0, lambda pair: psnr(pair.observed, pair.reference)),
    "obvious_gain": Score("Gain over interpolation (dB)", ".2f", 1, is_usual_for=lambda roles: False),
    "holdout_rmse": Score("Error of a fill", "#.3g", -1),
    "obvious_rmse": Score("Error of the obvious fill", "#.3g", 0),
    "holdout_ratio": Score("Error over interpolation's", ".2f", -1, gives_way_to="holdout_rmse"),
    "holdout_rse": Score("Held-out RSE", "#.3g", -1, gives_way_to="holdout_ratio"),
    "validation_error": Score("Validation error", "#.3g", -1, is_usual_for=lambda roles: False),
    "changed_fraction": Score("Changed", ".2%", 0),
    "suspects": Score("Suspects kept", ".0f", 0),
    "empty_fraction": Score("Left empty", ".2%", 0),
    "unrecovered_fraction": Score("Unrecovered", ".2%", 0),
    "background_psnr": Score("Background PSNR (dB)", ".2f", 1),
    "foreground_f1": Score("Foreground F1", ".3f", 1),
    "acc": Score("ACC", ".3f", 1),
    "nmi": Score("NMI", ".3f", 1),
    "f_measure": Score("F-measure", ".3f", 1),
    "ari": Score("ARI", ".3f", 1),
    "kmeans_acc": Score("k-means ACC", ".3f", 0),
    "kmeans_nmi": Score("k-means NMI", ".3f", 0),
    "kmeans_f_measure": Score("k-means F-measure", ".3f", 0),
    "kmeans_ari": Score("k-means ARI", ".3f", 0),
    "stability": Score("Stability", ".2f", 0),
    "markers": Score("Markers", ".0f", 0),
    "logrank_p": Score("Log-rank p", "#.2g", 0),
    "markers_found": Score("Outlying genes found", ".0%", 1),
    "hrs": Score("HRS", ".2f", 1),
    "ars": Score("ARS", ".2f", 1),
    "energy_ratio": Score("Energy ratio", ".4f", 0),
    "psnr_ceiling": Score("PSNR ceiling (dB)", ".2f", 0),
    "observed_fraction": Score("Observed", ".1%", 0),
    "runtime_s": Score("Time (s)", "#.3g", -1),
    "iterations": Score("Iterations", ".0f", 0),
}


def deviation(values: list[float]) -> float | None:
    """The sample standard deviation, if there is one."""
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    mean = statistics.fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1))


def number_text(score: str | Score, mean: float | None, spread: float | None = None) -> str:
    if mean is None:
        return ""
    style = (SCORES[score] if isinstance(score, str) else score).style
    text = f"{mean:.0f}" if "g" in style and 999.5 <= mean < 1e6 else format(mean, style).rstrip(".")
    return text if spread is None else f"{text} ± {format(spread, '.2g' if 'g' in style else style)}"
