"""Time stamps, in words or numbers, as positions on one scale."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.cells import is_gap
from trpca_cli.formats.tables.titles import TimePart
from trpca_cli.formats.tables.zones import on_one_clock

HOUR, DAY = 3600, 86400
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_CLOCK = r"(\d{1,3}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap])?\.?(?:m\.?)?"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_YEAR_LAST = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)\b,?"
_WITH_YEAR = re.compile(
    rf"({_YEAR}[./-]\d\d?[./-]\d\d?|{_YEAR_LAST}|{_YEAR}\d{{4}}(?=[ T_]\d))([ T_].*)?"
    rf"|{_YEAR}([/-]\d\d?|[ -]?(q[1-4]|[mw]\d\d?))|(\d\d?[./-]|q[1-4][ -]){_YEAR}"
    rf"|(?=.*{_YEAR}|\d\d?\W?[a-z]+\W?\d\d\b|[a-z]+-\d\d$)([a-z]+,? )?[\d ./-]*((st|nd|rd|th) )?{_MONTH}(?![a-z]).*",
    re.IGNORECASE,
)
_WITHOUT_YEAR = re.compile(rf"(\d\d?[ -])?{_MONTH}( \d\d?)?", re.IGNORECASE)
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: [ap]m)?) ([a-z]{2,3}t)\b"
#: Spellings that pandas does not read.
_RESPELLINGS = (
    (r"^(q[1-4])[ -](\d{4})$", r"\2\1"),
    (r"^(\d{4})[ -](q[1-4])$", r"\1\2"),
    (r"^(\d{4})[ -]?m(\d\d?)$", r"\1-\2"),
    (r"^(\d\d?)[./-](\d{4})$", r"\2-\1"),
    (r"^([a-z]+)-(\d\d)$", r"1 \1 \2"),
    (r"(?<=\d)_(?=\d)", " "),
    (_ZONE, r"\1"),
)


@dataclass(frozen=True, eq=False)
class Times:
    #: NaN for a row without a stamp.
    values: np.ndarray
    #: Whether `values` are seconds, so that days and weeks can be told.
    in_seconds: bool = True
    #: For stamps such as 13:30 or March, which come round again: after how long.
    cycle: float | None = None


def is_stamp(cell: str) -> bool:
    text = cell.strip()
    is_short = len(text) < 60
    return is_short and bool(_WITH_YEAR.fullmatch(text) or _WITHOUT_YEAR.fullmatch(text) or _clock(text) is not None)


def _clock(text: str) -> float | None:
    if not (found := re.fullmatch(_CLOCK, text, re.IGNORECASE)):
        return None
    hour = int(found[1]) % 12 + 12 * (found[4].lower() == "p") if found[4] else int(found[1])
    return hour * HOUR + int(found[2]) * 60 + float((found[3] or "0").replace(",", "."))


def times_in_text(cells: Sequence[str], request: Request) -> Times | None:
    """None unless nine in ten of the filled cells are stamps."""
    codes, distinct = pd.factorize(np.array(cells, object))
    texts = pd.Series(distinct, dtype=object)
    is_filled = ~texts.map(is_gap).to_numpy(bool)
    sample = texts[is_filled].iloc[:: 1 + len(texts) // 100]
    if sample.empty or sample.map(is_stamp).mean() < 0.5:
        return None
    if sample.map(_clock).notna().mean() > 0.5:
        times = Times(texts.map(_clock).to_numpy(float)[codes], cycle=DAY)
    elif sample.map(_WITHOUT_YEAR.fullmatch).notna().mean() > 0.5:
        times = Times(_seconds(texts.where(is_filled) + " 2000")[codes], cycle=366 * DAY)
    else:
        times = Times(_dates(texts.where(is_filled, ""), request)[codes])
    return times if np.isfinite(times.values).sum() >= 0.9 * is_filled[codes].sum() else None


def _dates(texts: pd.Series, request: Request) -> np.ndarray:
    """01/02/2024 is read in the way that makes every date valid, and else in the one that makes the steps even."""
    parts = texts.str.extract(_YEAR_LAST + "(.*)").dropna()
    if parts.empty:
        return _seconds(texts)
    years = parts[2].map(lambda year: year if len(year) == 4 else ("19" if year > "68" else "20") + year)
    readings = []
    for month, day in ((1, 0), (0, 1)):
        spelled = (years + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2) + parts[3]).astype(object)
        readings.append(_seconds(spelled.where(parts[month].astype(int) <= 12, "").combine_first(texts)))
    unread = [np.isnan(reading).sum() for reading in readings]
    if unread[0] != unread[1] or min(unread) > len(texts) / 2:
        return readings[np.argmin(unread)]
    steps = [np.diff(np.unique(reading[np.isfinite(reading)])) for reading in readings]
    unevenness = [each.max() / np.median(each) if each.size else 1 for each in steps]
    if max(unevenness) > 3 * min(unevenness) or np.array_equal(readings[0].argsort(), readings[1].argsort()):
        return readings[np.argmin(unevenness)]
    example = texts[parts.index[parts[0].astype(int) != parts[1].astype(int)][0]]
    if in_order := [reading for reading in readings if is_monotonic(reading)]:
        return in_order[0]
    if re.match(r"\d+\.", example):
        return readings[0]
    raise request.error(
        f"{example!r} may have the day or the month first. Write it as 2024-01-31, or ignore it: data.index=[]"
    )


def _seconds(texts: pd.Series) -> np.ndarray:
    seconds = _since_1970(pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True))
    rest = texts[np.isnan(seconds)].fillna("").astype(object)
    # A day's last record is often stamped 24:00, and a week is named by its number.
    weeks = rest.str.extract(r"(?i)^(\d{4})[ -]?w(\d\d?)$").dropna()
    later = DAY * rest.str.contains(r"[ T]24:00").to_numpy(bool)
    rest = rest.str.replace(r"(?<=[ T])24:00", "00:00", regex=True)
    zones = rest.str.extract(_ZONE, flags=re.IGNORECASE)[1].astype(object)
    for pattern, replacement in _RESPELLINGS:
        rest = rest.str.replace(pattern, replacement, regex=True, flags=re.IGNORECASE)
    seconds[rest.index] = _since_1970(pd.to_datetime(rest, format="mixed", errors="coerce", utc=True)) + later
    if zones.nunique() > 1:
        seconds[rest.index] = on_one_clock(seconds[rest.index], zones)
    mondays = pd.to_datetime(weeks[0] + "-" + weeks[1] + "-1", format="%G-%V-%u", errors="coerce", utc=True)
    seconds[weeks.index] = _since_1970(mondays)
    return seconds


def _since_1970(stamps: pd.Series) -> np.ndarray:
    return (stamps.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def is_monotonic(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers[np.isfinite(numbers)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def is_whole(numbers: np.ndarray) -> bool:
    return bool((numbers[np.isfinite(numbers)] % 1 == 0).all())


def lie_within(numbers: np.ndarray, low: float, high: float) -> bool:
    return bool(np.isfinite(numbers).any() and low <= np.nanmin(numbers) and np.nanmax(numbers) <= high)


def are_years(numbers: np.ndarray) -> bool:
    return is_whole(numbers) and lie_within(numbers, 1800, 2100)


def compact_times(numbers: np.ndarray) -> Times | None:
    """Stamps such as 202101011230."""
    is_known = np.isfinite(numbers)
    for digits, form in (
        (6, "%Y%m"),
        (7, "%Y%j"),
        (8, "%Y%m%d"),
        *((8 + n, "%Y%m%d%H%M%S"[: 6 + n]) for n in (2, 4, 6)),
    ):
        if is_whole(numbers) and lie_within(numbers / 10 ** (digits - 4), 1800, 2100):
            texts = pd.Series(np.where(is_known, numbers, 0).astype(np.int64).astype(str), dtype=object)
            ends_day = texts.str[8:10] == "24"
            texts = texts.mask(ends_day, texts.str[:8] + "00" + texts.str[10:])
            seconds = _since_1970(pd.to_datetime(texts, format=form, errors="coerce", utc=True))
            if np.isfinite(seconds[is_known]).all():
                return Times(seconds + DAY * ends_day.to_numpy(bool))
    return None


def counted_times(numbers: np.ndarray) -> Times | None:
    """Unix time in seconds down to nanoseconds, or Excel's count of days, from about 1980 to 2050."""
    for unit in (1, 1e3, 1e6, 1e9):
        if lie_within(numbers / unit, 3e8, 2.5e9):
            return Times(numbers / unit)
    return Times((numbers - 25569) * DAY) if lie_within(numbers, 29000, 55000) else None


def joined_times(date: Times | None, parts: Mapping[TimePart, np.ndarray]) -> Times:
    """Separate columns as one time. A date stands in for the year, the month and the day."""
    year, month, day = (parts.get(part) for part in (TimePart.YEAR, TimePart.MONTH, TimePart.DAY))
    if month is None and TimePart.QUARTER in parts:
        month = 3 * parts[TimePart.QUARTER] - 2
    seconds: np.ndarray | float = 0.0
    cycle: float | None = None
    if date:
        seconds, cycle = date.values, date.cycle
    else:
        if TimePart.WEEK in parts and (day is None or lie_within(day, 0, 7)):
            month, day = None, 7 * parts[TimePart.WEEK] + (0 if day is None else day)
        if year is not None or month is not None:
            months = 12 * (30 if year is None else year - 1970) + (0 if month is None else month - 1)
            starts = np.nan_to_num(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[s]")
            seconds = np.where(np.isnan(months), np.nan, starts.astype(np.int64))
        if day is not None:
            seconds = seconds + (day - 1) * DAY
        if year is None:
            cycle = DAY if month is None and day is None else 366 * DAY
    for part, length in ((TimePart.HOUR, HOUR), (TimePart.MINUTE, 60), (TimePart.SECOND, 1)):
        seconds = seconds + parts.get(part, 0) * length
    return Times(np.asarray(seconds), cycle=cycle)


def hours_in(numbers: np.ndarray) -> np.ndarray:
    """The time of day, from hours, from 1330 for half past one, or from the number of a step in the day."""
    if lie_within(numbers, 0, 24):
        return numbers
    if lie_within(numbers, 0, 2400) and lie_within(numbers % 100, 0, 59) and np.nanmax(numbers) >= 100:
        return numbers // 100 + numbers % 100 / 60
    steps = np.diff(np.unique(numbers[np.isfinite(numbers)]))
    return 24 * (numbers - np.nanmin(numbers)) / (steps.sum() + steps.min(initial=np.inf))
