"""The dates in the names of a folder's files."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from trpca_cli.formats.file_request import Request

_YEAR = r"((?:19|20)\d\d)"
#: Dates in names, the surest first, each with the ways to read its parts. MODIS and VIIRS count the days of the year.
_DATES = {
    rf"{_YEAR}[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)": ["%Y %m %d"],
    rf"(\d\d?)[-_.](\d\d?)[-_.]{_YEAR}": ["%d %m %Y", "%m %d %Y"],
    rf"{_YEAR}([0-3]\d\d)": ["%Y %j"],
}


def dates_in_names(request: Request, paths: list[Path]) -> dict[Path, datetime]:
    """In order of time; empty unless all have one. Names such as S2A_20200105 and S2B_20191231 do not sort so."""
    for pattern, spellings in _DATES.items():
        found = [match for path in paths if (match := re.search(rf"(?<!\d){pattern}(?!\d)", path.name))]
        readings = []
        for spelling in spellings * (len(found) == len(paths)):
            with suppress(ValueError):
                dates = [datetime.strptime(" ".join(match.groups()), spelling) for match in found]
                readings.append(dict(sorted(zip(paths, dates, strict=True), key=lambda pair: pair[1])))
        if readings and list(readings[0]) != list(readings[-1]):
            raise request.error("the dates in its names may have the day or the month first. Write them as 2024-01-31")
        if readings:
            return readings[0]
    return {}
