"""Gene and sample identifiers: checking them, and matching them across files."""

import re
from collections import Counter
from datetime import date, timedelta

from trpca_cli.formats.file_request import Request, listing

# English, German, French, Spanish and Dutch spellings of the months.
_MONTH = (
    "(jan|janv|ene|feb|f[eé]vr?|mar|mars|m[aä]r|mrz|mrt|apr|avr|abr|ma[yi]|mei|jun|juin|jul|juil|aug|ao[uû]t|ago"
    r"|sept?|o[ck]t|nov|d[eé][cz]|dic)\.?"
)
#: 1-Mar, 01. Sep, Sep-02, 2-Sep-06, 2006-09-02 and 9/2/2006, but not the genes MARCH1, SEPT2 or DEC1.
_DATE = re.compile(
    rf"\d{{1,2}}[-./ ] ?{_MONTH}([-./ ]\d{{2,4}})?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d([ T]00:00:00)?"
    r"|\d{1,2}[./]\d{1,2}[./](\d\d|\d{4})",
    re.IGNORECASE,
)
_EXCEL_EPOCH = date(1899, 12, 30)


def match_key(name: str) -> str:
    """A name without what saving may change: letter case, and R's `TCGA.OR` for `TCGA-OR` and `X1` for `1`."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[^\w]", ".", name.casefold()))


def match(wanted: list[str], offered: list[str]) -> list[int | None]:
    """Where each wanted name is among those offered: spelled the same, or else alone in sharing its key."""
    exact = {name: position for position, name in enumerate(offered)}
    left_wanted = Counter(match_key(name) for name in wanted if name not in exact)
    unclaimed = set(offered) - set(wanted)
    left_offered = Counter(map(match_key, unclaimed))
    loose = {
        key: exact[name] for name in unclaimed if left_offered[key := match_key(name)] == 1 and left_wanted[key] == 1
    }
    return [exact[name] if name in exact else loose.get(match_key(name)) for name in wanted]


def _is_date_serial(name: str) -> bool:
    """Whether this is how Excel shows MARCH1, SEPT2, DEC1 or their kin once the date format is removed: 43891."""
    if not re.fullmatch(r"(3[6-9]|4\d)\d{3}", name):
        return False
    day = _EXCEL_EPOCH + timedelta(int(name))
    return day.month in (3, 9, 12) and day.day <= 15


def _dates(genes: list[str]) -> list[str]:
    # Where many names are numbers, they are identifiers such as Entrez's.
    symbols = sum(name.isdecimal() for name in genes) < len(genes) / 2
    return sorted({name for name in genes if _DATE.fullmatch(name) or (symbols and _is_date_serial(name))})


def check_dates(request: Request, genes: list[str]) -> None:
    if dates := _dates(genes):
        raise request.error(
            f"a spreadsheet has turned gene names into dates: {listing(dates)}. "
            "Restore their symbols (1-Mar was MARCH1 or MARC1, 2-Sep was SEPT2), or delete those rows"
        )


def check_identifiers(request: Request, names: list[str], kind: str) -> None:
    """`kind` is "gene" or "sample"."""
    if "" in names:
        raise request.error(f"{kind} number {names.index('') + 1} has no identifier")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise request.error(f"duplicate {kind} identifiers: {listing(repeated)}. Merge or rename them")
