"""What may be overwritten. Every detector only reports; this is the one place that decides."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from trpca_cli.notes import Detail
from trpca_cli.roles import Role, Roles, is_imagery

Outliers = bool | Literal["auto", "flag"]


class Kind(Enum):
    """What was found, in the singular and the plural, and why it stands out. Where two overlap, the earlier counts."""

    NO_DATA_BORDER = "value", "values", "in a wide border of a no-data code, which data.fill can name"
    NO_DATA = "value", "values", "far outside the range of all the others, like a no-data code"
    LOST_FRAME = "frame or slice", "frames or slices", "blank or noise, where the next ones show content"
    LOST_LINE = "line of one frame", "lines of one frame", "blank or noise, where the next frames show content"
    DEAD_LINE = "row or column", "rows or columns", "blank or noise, between lines that are not"
    STUCK = "pixel or trace", "pixels or traces", "stuck at one value while all around it change"
    GROSS = "lone value", "lone values", "far outside the range of all the others"
    POPULATION = "value", "values", "part of a population of outliers"
    SPIKE = "observation", "observations", "far from what the rest of the table predicts"
    ODD_FRAME = (
        "frame or slice",
        "frames or slices",
        "unlike those on both sides, as after a fault, but also in a flash",
    )
    STRIPE = "row or column", "rows or columns", "unlike the lines on both sides, as a faulty or a drawn line is"
    HOT = "pixel or trace", "pixels or traces", "always far brighter, darker or noisier than all around it"
    SPECK = "speck", "specks", "sharp, and far from all around it, as a hot pixel is, but also a star or a glint"

    @property
    def is_like_content(self) -> bool:
        """Whether real features often look so, so that it takes part in the fit unless it is replaced."""
        return self in (Kind.ODD_FRAME, Kind.STRIPE, Kind.HOT, Kind.SPECK)

    def note(self, count: int, entries: int, replaced: bool) -> str:
        one, many, reason = self.value
        found = f"{count:,} {one if count == 1 else many}" + (f" ({entries:,} values)" if entries != count else "")
        return (
            f"Replaced {found}: {reason}." if replaced else Detail(f"Kept, but listed as suspect, {found}: {reason}.")
        )


class Caution(Enum):
    """What it takes for spikes to count as a population of outliers."""

    LENIENT = "they abound"
    USUAL = "they also look unlike detail"
    WARY = "they also spoil a picture that shows something else"


@dataclass(frozen=True)
class Policy:
    """One array cannot tell a lone fault from a star, a warm part or a drawn line, so by default those are kept."""

    outliers: Outliers
    #: As declared.
    roles: Roles = ()
    #: Whether the result replaces a user's measurements, as opposed to being scored or split into two parts.
    restoring: bool = False
    denoising: bool = False

    def replaces(self, kind: Kind) -> bool:
        if self.outliers != "auto":
            return self.outliers is True
        if kind is Kind.POPULATION:
            return is_imagery(self.roles) or not (self.restoring or Role.VARIABLE in self.roles)
        if kind is Kind.DEAD_LINE:
            return self.denoising and is_imagery(self.roles)
        return kind in (Kind.NO_DATA, Kind.LOST_FRAME, Kind.LOST_LINE) and is_imagery(self.roles)

    @property
    def examines_pictures(self) -> bool:
        """Whether frames, lines and pixels are examined. A bare array may hold pictures, but is only listed."""
        is_bare = bool(self.roles) and not any(self.roles)
        return bool(self.outliers) and (
            is_imagery(self.roles) or (is_bare and (self.restoring or self.outliers != "auto"))
        )

    @property
    def robust_fit(self) -> bool | Literal["auto"]:
        """Whether one runs; `auto` on evidence. A restore always asks for some, since such a fit erases detail too."""
        return (
            "auto" if self.outliers in ("auto", "flag") or (self.outliers and self.restoring) else bool(self.outliers)
        )

    @property
    def caution(self) -> Caution:
        if self.outliers is True:
            return Caution.LENIENT
        return Caution.WARY if self.restoring and is_imagery(self.roles) else Caution.USUAL

    def outcome(self, replaced: bool) -> Outliers:
        """`solver.outliers` as decided."""
        return "flag" if self.outliers and not self.replaces(Kind.POPULATION) else replaced
