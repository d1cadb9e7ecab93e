"""What a column's title suggests. Its contents have the last word."""

import re
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache


@lru_cache(64)
def _words(title: str) -> str:
    """In lower case, with one space between words, and without a unit in brackets."""
    spaced = re.sub(r"(?<=[a-z])(?=I[Dd]\b|[A-Z][a-z])", " ", re.sub(r"[(\[].*", "", title))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _says(pattern: str, title: str) -> bool:
    return bool(re.fullmatch(pattern, _words(title)))


def is_identifier(title: str) -> bool:
    """Whole numbers under such a title are names, wherever the column stands."""
    return _says(r"(.* )?(id|symbol)|id .*|entrez.*|gene|name|unnamed 0|fips|zip( code)?|post ?code", title)


def may_be_identifier(title: str) -> bool:
    """Unlike an `id`, an `index` or a `sensor` may also be what was measured."""
    things = "sample|station|site|sensor|subject|patient|participant|store|user|item|plot|well|case|record|row|obs"
    return is_identifier(title) or _says(rf"({things})( (no|nr|num|number|code))?|index|idx|nr|code", title)


def is_quantity_name(title: str) -> bool:
    """The column of a long table that says what each value measures."""
    kinds = "variable|var|parameter|param|measure|measurement|metric|indicator|analyte|quantity|element|pollutant"
    return _says(rf"({kinds})( name| code| id)?", title)


def is_wavelength(title: str) -> bool:
    return _says(r"(wave ?length|wave ?number|band)( .*)?", title)


def is_total(title: str) -> bool:
    return _says(r"(grand )?totals?|sum", title)


def is_summary(name: str) -> bool:
    """Of a last row. A last column named `mean` may be data."""
    return is_total(name) or _says(r"mean|average|avg|median", name)


class TimePart(Enum):
    YEAR = "year|yr|yy|yyyy|jahr|ann[ée]e|año|ano|anno|jaar"
    QUARTER = "quarter|qtr"
    MONTH = "month|monat|mois|mes|mese|maand"
    WEEK = "week|wk|woche|semaine|semana"
    DAY = "day|doy|do y|jday|yday|julian day|day of (the )?(year|month)|tag|jour|d[ií]a|giorno|dag"
    HOUR = "hour|hr|hh|hhmm|hour of day|stunde|heure|hora|ora|uur"
    MINUTE = "minute"
    SECOND = "second|sec"
    #: A whole stamp, a time of day or the time elapsed.
    ANY = (
        "(.* )?(time|date|datetime|timestamp|epoch|unixtime|utc|datum|zeit|uhrzeit|zeitstempel|fecha|temps)( .*)?"
        "|t|ts|timestep|step|period|yearmonth|yyyymm(dd)?|seconds|elapsed( .*)?"
    )


#: Beside a part of the time, these abbreviate the next. Alone they are a minimum, a Monday or molybdenum.
_SHORT = {
    TimePart.YEAR: (TimePart.MONTH, "mo|mon|mm"),
    TimePart.MONTH: (TimePart.DAY, "dy|dd|da"),
    TimePart.HOUR: (TimePart.MINUTE, "min|mn|mi|mm"),
    TimePart.MINUTE: (TimePart.SECOND, "ss"),
}


def time_parts(titles: Iterable[str]) -> list[TimePart | None]:
    """For each of a table's titles, from left to right."""
    parts: list[TimePart | None] = [None]
    for title in titles:
        part = next((part for part in TimePart if _says(part.value, title)), None)
        if parts[-1] in _SHORT and _says(_SHORT[parts[-1]][1], title):
            part = _SHORT[parts[-1]][0]
        parts.append(part)
    return parts[1:]
