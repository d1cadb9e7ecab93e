"""What a column's title suggests. Its contents have the last word."""

import re
from enum import Enum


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


class TimePart(Enum):
    YEAR = "year|yr|yyyy|jahr|ann[ée]e|año|ano|anno|jaar"
    QUARTER = "quarter|qtr"
    MONTH = "month|mon|mo|monat|mois|mes|mese|maand"
    WEEK = "week|wk|woche|semaine|semana"
    DAY = "day|dy|dd|doy|do y|jday|yday|julian day|day of (the )?(year|month)|tag|jour|d[ií]a|giorno|dag"
    HOUR = "hour|hh|hhmm|hour of day|stunde|heure|hora|ora|uur"
    MINUTE = "minute"
    SECOND = "second|sec"
    #: A whole stamp, a time of day or the time elapsed.
    ANY = (
        "(.* )?(time|date|datetime|timestamp|epoch|unixtime|utc|datum|zeit|uhrzeit|zeitstempel|fecha|temps)( .*)?"
        "|t|ts|timestep|step|period|yearmonth|yyyymm(dd)?|seconds|elapsed( .*)?"
    )


def time_part(title: str, beside_hours: bool = False) -> TimePart | None:
    """Alone, `min` is a minimum and `HR` a heart rate."""
    if beside_hours and _says("min|mn|mi", title):
        return TimePart.MINUTE
    return TimePart.HOUR if title in ("hr", "Hr") else next((p for p in TimePart if _says(p.value, title)), None)
