"""Whether one folder has repeated the scores of another."""

import math
from pathlib import PurePath

from trpca_cli.config.cell import PATH_KEYS
from trpca_cli.notes import counted
from trpca_cli.reporting.results import Results, as_text, grouped
from trpca_cli.store.records import Record

#: Other processors round otherwise, and an iteration may then stop a step sooner.
_TOLERANCE, _NEGLIGIBLE = 1e-3, 1e-6
_MOST_LINES = 10


def agreement(again: Results, original: Results) -> tuple[bool, str]:
    """Whether every finished trial of `original` is there, with the same inputs and scores; and that in words."""
    repeats = grouped((record for record in again.records if record.is_finished), _request)
    scores = [name for name, score in original.declared.items() if score.direction and name != "runtime_s"]
    problems, largest, count = [], 0.0, 0
    for each in original.configurations:
        for record in (record for record in each.records if record.is_finished):
            count, name = count + 1, f"{each.name(original.keys) or each.method}, trial {record.trial}"
            found = repeats.get(_request(record), [])
            same = [other for other in found if other.identity.data_digest == record.identity.data_digest]
            if not same:
                problems.append(f"{name}: {'its input files differ' if found else 'it was not run'}")
                continue
            gap, text = min(_largest_gap(record, other, scores) for other in same)
            largest = max(largest, gap)
            if gap > _TOLERANCE:
                problems.append(f"{name}: {text}")
    if problems:
        heading = f"Not repeated: {len(problems)} of the {counted(count, 'trial')} of {original.folder.path}."
        return False, "\n  ".join([heading, *problems[:_MOST_LINES]])
    closeness = f", to a relative {largest:.1g}" if largest else ""
    which, have = ("The trial", "has") if count == 1 else (f"All {count} trials", "have")
    return True, f"{which} of {original.folder.path} {have} the same inputs and scores{closeness}."


def _request(record: Record) -> tuple[object, ...]:
    """Files count by their names."""
    texts = {key: as_text(value) for key, value in sorted(record.settings.items())}
    return record.trial, *((key, PurePath(text).name if key in PATH_KEYS else text) for key, text in texts.items())


def _largest_gap(record: Record, other: Record, scores: list[str]) -> tuple[float, str]:
    gaps = [(0.0, "")]
    for score in scores:
        old, new = record.row.get(score), other.row.get(score)
        if old is not None and old != new:
            gap = math.inf if new is None else abs(new - old) / max(abs(old), _NEGLIGIBLE / _TOLERANCE)
            gaps.append((math.inf if math.isnan(gap) else gap, f"{score} is {as_text(new)}, and was {as_text(old)}"))
    return max(gaps)
