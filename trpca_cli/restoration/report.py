"""What a restore tells its user: sentences, scores, and the errors of each variable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from trpca_cli.flags import Flag
from trpca_cli.notes import Detail, Headline
from trpca_cli.restoration.held_out_errors import VariableError
from trpca_cli.restoration.matching import FEW_GAPS
from trpca_cli.restoration.pipeline import Plan, WholeRun
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.stacking import blend_text
from trpca_cli.restoration.variables import other_axes, variable_axes

if TYPE_CHECKING:
    import pandas as pd

#: Fills whose error is over this share of the median's, as a guess for every gap, tell nothing more than that.
_NO_BETTER = 0.95
#: An error that was scaled up by more than this rests on the model of its size, not on like hidden values.
_HARDER = 2
_MOST_NAMED = 12
_NOTICEABLE = 0.01


@dataclass(frozen=True)
class Totals:
    """Sums over a block, which add up over tiles."""

    #: The entries with each flag.
    counts: np.ndarray
    #: For each variable: the fills, and the squares of their half-widths in its usual deviations.
    filled: np.ndarray
    squared_widths: np.ndarray

    @classmethod
    def of(
        cls, flags: np.ndarray, half_widths: np.ndarray, profile: Profile, written: np.ndarray | bool = True
    ) -> Self:
        """Only the entries that are `written` count."""
        is_filled, others = (flags == Flag.FILLED) & written, other_axes(variable_axes(profile.roles), flags.ndim)
        squares = np.square(half_widths / profile.units_over(flags.shape).astype(half_widths.dtype))
        return cls(
            np.array([np.count_nonzero((flags == flag) & written) for flag in Flag]),
            np.ravel(np.count_nonzero(is_filled, axis=others)),
            np.ravel(squares.sum(axis=others, dtype=float, where=is_filled)),
        )

    def __add__(self, other: Self) -> "Totals":
        return Totals(
            self.counts + other.counts, self.filled + other.filled, self.squared_widths + other.squared_widths
        )


@dataclass
class Report:
    notes: list[str]
    #: By their columns in `results.csv`.
    scores: dict[str, float] = field(default_factory=dict)
    errors: list[VariableError] = field(default_factory=list)

    def errors_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.errors, columns=[*VariableError.__annotations__])


def report(
    totals: Totals,
    plan: Plan,
    names: list[str],
    is_denoised: bool,
    has_intervals: bool = True,
    units: Sequence[str] = (),
) -> Report:
    """`names` and `units` are the variables'."""
    trusted, filled, replaced, suspects, empty = totals.counts.tolist()
    rest = "the other values were denoised" if is_denoised else "all other values are as they were"
    told = Report([Headline(f"Gaps filled: {filled:,}. Values replaced: {replaced:,}; {rest}.")])
    if plan.errors and filled:
        _add_errors(told, totals, plan, names, dict(zip(names, units, strict=False)), has_intervals)
    if replaced > trusted / 2:
        told.notes.append(
            "So many values are rarely all damage: this solver replaces whatever its model does not fit. "
            "solver=auto keeps what is sound."
        )
    if suspects:
        told.scores["suspects"] = suspects
        told.notes.append(
            f"Values that look wrong but were kept: {suspects:,}. suspects.csv lists them, worst first. To have some "
            "replaced, delete the rows of the others, and give that file as data.mask."
        )
    if empty:
        told.scores["empty_fraction"] = empty / totals.counts.sum()
    told.notes += _about_the_data(plan, names) + plan.notes
    return told


def report_of_whole(
    run: WholeRun, names: list[str], unwritten: np.ndarray | None = None, units: Sequence[str] = ()
) -> Report:
    """`unwritten` marks the entries that the delivered data have no place for, such as skipped time steps."""
    restoration, written = run.restoration, unwritten is None or ~unwritten
    totals = Totals.of(restoration.flags, restoration.half_widths, run.plan.profile, written)
    told = report(totals, run.plan, names, restoration.result.denoised, units=units)
    is_denoised = restoration.result.denoised and (restoration.flags == Flag.TRUSTED) & (
        run.domain is None or run.domain
    )
    changed = totals.counts[Flag.FILLED] + totals.counts[Flag.REPLACED] + np.count_nonzero(is_denoised)
    told.scores["changed_fraction"], notes = changed / totals.counts.sum(), told.notes
    notes += run.reasons
    if totals.counts[Flag.TRUSTED] == totals.counts.sum() and run.domain is None:
        notes.append("If a value or a mask marks the gaps, give data.fill or data.mask.")
    share = sum(restoration.plain_shares.values())
    if share >= _NOTICEABLE:
        blend = blend_text({"models": 1 - share} | restoration.plain_shares)
        notes.append(Detail(f"Plain fills did better on some hidden values, so the delivered fills are {blend}."))
    if restoration.far and totals.counts[Flag.FILLED]:
        notes.append(
            f"Fills that lie over twice as far from an observation as any value that was hidden: {restoration.far:,}. "
            "Their error may be much larger than the typical one, and their intervals were widened."
        )
    return told


def _add_errors(
    told: Report, totals: Totals, plan: Plan, names: list[str], units: dict[str, str], has_intervals: bool
) -> None:
    assert plan.errors and plan.intervals
    rows, told.scores["holdout_rse"] = plan.errors.for_the_gaps(
        names, plan.profile.units, totals.filled, totals.squared_widths
    )
    if not rows:
        return
    told.errors, held = rows, sum(plan.errors.counts)
    if len(names) == 1:
        told.scores |= {"holdout_rmse": rows[0].rmse, "obvious_rmse": rows[0].obvious_rmse}
    if ratios := [row.rmse / row.obvious_rmse for row in rows if row.obvious_rmse > 0]:
        told.scores["holdout_ratio"] = float(np.mean(ratios))
    figures = "; ".join(
        " ".join(
            filter(None, [row.variable, _shown(row.rmse), units.get(row.variable), f"({_shown(row.obvious_rmse)})"])
        )
        for row in sorted(rows, key=lambda row: -row.gaps)
    )
    error = f"A fill's typical error (and that of linear interpolation or the median): {figures}."
    if len(rows) > _MOST_NAMED:
        error = f"errors.csv has a fill's typical error for each of {len(rows):,} variables."
        error += f" On average it is {np.mean(ratios):.2f} times that of baseline interpolation." if ratios else ""
    method = (
        f"The typical error is an RMS error, estimated from {held:,} known values that were hidden from a second fit."
    )
    told.notes += [
        Headline(error),
        Detail(method + " uncertainty.npy has a 90% interval for each fill." * has_intervals),
    ]
    if guessed := [row.variable for row in rows if row.rmse > _NO_BETTER * row.median_rmse > 0]:
        which = f" of {_listed(guessed)}" if any(guessed) else ""
        told.notes.append(f"The fills{which} are no better than a guess: the median in every gap would do as well.")
    if plan.errors.separate_gaps < FEW_GAPS:
        told.notes.append("That error rests on a few hidden gaps, so it is only a rough guide.")
    ratios_by_name = zip(names, plan.errors.difficulty(totals.filled, totals.squared_widths), strict=False)
    if harder := [name for name, ratio in ratios_by_name if ratio > _HARDER]:
        which = f" of {_listed(harder)}" if any(harder) else ""
        told.notes.append(
            f"The gaps{which} lie in much harder places than the values that could be hidden, such as on edges. "
            "Their error was scaled up, but may still be too small."
        )
    if plan.intervals.tilt:
        side = "high" if plan.intervals.tilt > 0 else "low"
        told.notes.append(
            f"The gaps fall on {side} values more than chance would. If values are missing because they are {side}, "
            f"the fills are not {side} enough. The intervals and the error were widened, but may still be too small."
        )


def _about_the_data(plan: Plan, names: list[str]) -> list[str]:
    profile, notes = plan.profile, list[str]()
    if profile.period:
        notes.append(Detail(f"The series was folded into cycles of {profile.period} steps (data.period)."))
    if any(turns := profile.quantities.turns):
        named = [name for name, turn in zip(names, turns, strict=False) if turn and name]
        which = _listed(named) if named and len(names) == len(turns) else "values"
        notes.append(f"These are taken for angles, and are filled the short way round their circle: {which}.")
    return notes


def _listed(names: list[str]) -> str:
    return f"{len(names):,} of these variables" if len(names) > _MOST_NAMED else ", ".join(names)


def _shown(value: float) -> str:
    """Three significant digits, and no exponent in the thousands."""
    return f"{float(f'{value:.3g}'):,g}"
