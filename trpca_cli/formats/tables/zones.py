"""Local times on one scale, by the tz database: zones' abbreviations, and the hour that autumn repeats."""

import functools
import zoneinfo
from collections.abc import Mapping
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

_HOUR = 3600
_EPOCH = datetime(1970, 1, 1)


@functools.cache
def _zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in sorted(zoneinfo.available_timezones())]


def _readings(seconds: float, zone: zoneinfo.ZoneInfo) -> list[datetime]:
    """A time on the zone's clocks, as the first and as the second that they show it."""
    return [(_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=zone, fold=fold) for fold in (0, 1)]


def _offset(time: datetime) -> float:
    return (time.utcoffset() or timedelta()).total_seconds()


def _offsets(examples: Mapping[str, float]) -> dict[str, float] | None:
    """For each abbreviation, the seconds that it is ahead of UTC at its example; None if that is open."""
    found = {
        name: {zone: _offset(time) for zone in _zones() for time in _readings(at, zone) if time.tzname() == name}
        for name, at in examples.items()
    }
    # CST alone may be Chicago's or China's, but beside CDT it is not China's.
    common = [zone for zone in _zones() if all(zone in offsets for offsets in found.values())]
    if common:
        return {name: offsets[common[0]] for name, offsets in found.items()}
    if all(len(set(offsets.values())) == 1 for offsets in found.values()):
        return {name: next(iter(offsets.values())) for name, offsets in found.items()}
    return None


def on_one_clock(seconds: np.ndarray, names: pd.Series) -> np.ndarray:
    """Times that were read without their zones' abbreviations, `names`, as the clock of the first would show them."""
    names = names.where(np.isfinite(seconds)).str.upper()
    examples = pd.Series(seconds).groupby(names.to_numpy(), sort=False).first().to_dict()
    if len(examples) < 2 or not (offsets := _offsets({str(name): at for name, at in examples.items()})):
        return seconds
    return seconds - np.nan_to_num(names.map(offsets).to_numpy(float) - next(iter(offsets.values())))


def unfolded(seconds: np.ndarray, series: np.ndarray) -> np.ndarray | None:
    """Times without a zone, in the file's order, in which the clock was put back; None if it was not.

    `series` numbers the rows that belong together. In each, the times must then run one way, and every step back must
    lie in an hour that the clocks of one zone show twice.
    """
    if len(seconds) < 3 or not np.isfinite(seconds).all():
        return None
    way = 1 if pd.Series(seconds).groupby(series).diff().median() >= 0 else -1
    onward = pd.Series(way * seconds).groupby(series)
    behind = (onward.cummax().groupby(series).shift() - way * seconds).to_numpy()
    is_repeat = behind >= 0
    step = onward.diff().median()
    if not is_repeat.any() or np.nanmax(behind) >= _HOUR or not 0 < step <= _HOUR:
        return None
    stamps, example = pd.DatetimeIndex(np.rint(seconds * 1e6).astype("datetime64[us]")), float(seconds[is_repeat][0])
    best, fewest = None, np.inf
    for zone in _zones():
        first, second = map(_offset, _readings(example, zone))
        if first <= second or not fewest:
            continue
        local = stamps.tz_localize(zone, ambiguous=is_repeat if way < 0 else ~is_repeat, nonexistent="NaT")
        shift = (local.tz_convert(None) - stamps).total_seconds().to_numpy()
        steps = pd.Series(way * (seconds + shift)).groupby(series).diff()
        # Zones that share this hour differ in spring, or in how far they go back. The right one leaves fewest skips.
        if np.isfinite(shift).all() and not (steps <= 0).any() and (skips := (steps > 1.5 * step).sum()) < fewest:
            best, fewest = seconds + shift - shift[0], skips
    return best
