"""Each method's best candidate for each case and trial, and the sentences that say what was chosen."""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from trpca_cli.config.tuning import VALIDATION_ERROR, Range, is_tunable
from trpca_cli.errors import InputError
from trpca_cli.notes import counted
from trpca_cli.reporting.results import DIGESTS, Configuration, Results, as_text, grouped
from trpca_cli.scoring.table import Score
from trpca_cli.store.records import Record

ORACLE_LABEL = " (oracle)"
#: A value this near to an end of a searched range, as a share of it, lies at its edge.
_EDGE = 0.05
#: More chosen values than this are summed up by their span.
_MOST_LISTED = 4


def oracle_score(record: Record, wanted: Sequence[str], declared: Mapping[str, Score]) -> str | None:
    """The first score that compares this result with the truth."""
    settings = record.settings
    is_undamaged = (settings["sampling"], settings["noise"], settings.get("data.truth")) == ("full", "none", None)
    # Without damage, PSNR would reward a solver for doing nothing.
    usual = ["ari", *(["foreground_f1", "background_psnr"] if is_undamaged else []), "psnr"]
    names = [name for name in (*wanted, *usual) if name != "runtime_s" and not name.startswith("holdout_")]
    return next((name for name in names if record.row.get(name) is not None and declared[name].direction), None)


def loss_of(record: Record, select: str | None, wanted: Sequence[str], declared: Mapping[str, Score]) -> float | None:
    """Lower is better. None if the trial cannot be chosen."""
    if is_lost(record):
        return None
    if select == "validation":
        return record.row.get(VALIDATION_ERROR)
    score = oracle_score(record, wanted, declared)
    return None if score is None else -declared[score].direction * record.row[score]


@dataclass(frozen=True)
class _Choice:
    """Among one method's candidates, for one case and trial."""

    method: str
    keys: list[str]
    candidates: list[Record]
    #: Those with the lowest loss, of which the first is chosen.
    best: list[Record]
    #: How many more have a result, but not the score to choose by.
    unscored: int

    def edge(self, key: str, searched: Range | None, limits: Collection[tuple[str, float]]) -> str | None:
        """The end of the values at which the best lies, unless an inner value does as well, or none lies beyond."""
        tried = {record.settings[key] for record in self.candidates if type(record.settings.get(key)) in (int, float)}
        best = [record.settings.get(key) for record in self.best]
        if len(tried) < 2 or not all(type(value) in (int, float) and value for value in best):  # 0 is a natural end.
            return None
        is_searched = searched and searched.low <= min(tried) and max(tried) <= searched.high
        span, margin = (searched, _EDGE) if searched and is_searched else (Range(min(tried), max(tried)), 0)
        shares = [span.share_of(record.settings[key]) for record in self.best]
        if max(shares) <= margin and (key, span.low) not in limits:
            return f"lower edge, {as_text(span.low)},"
        if min(shares) >= 1 - margin and (key, span.high) not in limits:
            return f"upper edge, {as_text(span.high)},"
        return None


def best_of(results: Results, fixed: Collection[str] = (), must_decide: bool = False) -> Results:
    """The results with each method's best in the place of its candidates. The `fixed` keys are not chosen.

    Candidates that lack the score to choose by all stay. With `must_decide`, it is an InputError if every one does.
    """
    if not results.select:
        return results
    shown, choices, undecided = list[Configuration](), list[_Choice](), list[str]()
    for candidates in _candidate_groups(results, fixed):
        if len(candidates) == 1:
            shown += candidates
        elif own := list(_choices(candidates, results)):
            choices += own
            decided = {choice.best[0].trial: choice.best[0] for choice in own}
            # A trial in which every candidate failed is a failed trial of the method.
            failed = {r.trial: r for each in candidates for r in each.records if is_lost(r)}
            shown.append(Configuration([record for _, record in sorted((failed | decided).items())], own[0].keys))
        elif all(is_lost(record) for each in candidates for record in each.records):
            shown.append(Configuration(candidates[0].records, _differing(candidates)))
        else:
            shown += candidates
            undecided.append(candidates[0].method)
    if must_decide and undecided and not choices:
        raise InputError(f"--select: {next(_sentences(results, choices, undecided))}")
    tuned = dict.fromkeys(choice.method for choice in choices)
    best = results.showing(shown, {name: name + ORACLE_LABEL for name in tuned if results.select == "oracle"})
    best.is_tuned = bool(choices)
    best.caveats = [*_sentences(results, choices, undecided), *results.caveats]
    return best


def is_lost(record: Record) -> bool:
    """Whether the trial gave no usable result."""
    return not record.is_finished or record.status == "diverged"


def _candidate_groups(results: Results, fixed: Collection[str]) -> Iterator[list[Configuration]]:
    """The candidates of each method and case."""

    def method_and_case(each: Configuration) -> frozenset[tuple[str, str]]:
        texts = {key: text for key, text in each.texts.items() if key not in DIGESTS and text}
        return frozenset((key, text) for key, text in texts.items() if key in fixed or not is_tunable(key))

    for own in grouped(results.configurations, method_and_case).values():
        # A candidate that was refused has no digest of its data, and joins the others.
        refused = [each for each in own if not any(record.is_finished for record in each.records)]
        ran = grouped((each for each in own if each not in refused), lambda each: each.identity.observations)
        first, *later = ran.values() or [[]]
        yield first + refused
        yield from later


def _differing(candidates: list[Configuration]) -> list[str]:
    keys = dict.fromkeys(key for each in candidates for key in each.settings if is_tunable(key))
    return [key for key in keys if len({each.texts.get(key, "") for each in candidates}) > 1]


def _choices(candidates: list[Configuration], results: Results) -> Iterator[_Choice]:
    keys = _differing(candidates)
    for records in grouped((record for each in candidates for record in each.records), lambda r: r.trial).values():
        losses = [loss_of(record, results.select, results.wanted_scores, results.declared) for record in records]
        if (lowest := min((loss for loss in losses if loss is not None), default=None)) is not None:
            best = [record for record, loss in zip(records, losses, strict=True) if loss == lowest]
            competed = [r for r, loss in zip(records, losses, strict=True) if loss is not None or is_lost(r)]
            yield _Choice(candidates[0].method, keys, competed, best, len(records) - len(competed))


def _sentences(results: Results, choices: list[_Choice], undecided: list[str]) -> Iterator[str]:
    lacking = "validation error" if results.select == "validation" else "score against the truth"
    if undecided:
        yield f"Nothing was selected for {', '.join(dict.fromkeys(undecided))}, whose results have no {lacking}."
    if not choices:
        if not undecided:
            yield f"select={results.select} had nothing to choose from: sweep a key of solver or transform."
        return
    if results.select == "validation":
        yield "Settings were chosen for each case and trial on held-out observations. Times are of the chosen fit."
    else:
        score = oracle_score(choices[0].best[0], results.wanted_scores, results.declared)
        yield (
            f"Oracle: settings were chosen for each case and trial by the truth, as the best "
            f"{results.declared[str(score)].title}. These scores are optimistic, and cannot be had in practice."
        )
    by_method = grouped(choices, lambda choice: choice.method)
    for method, own in by_method.items():
        counts = sorted({len(choice.candidates) for choice in own})
        among = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        keys = dict.fromkeys(key for choice in own for key in choice.keys)
        yield f"{method}, of {among} candidate{'s' * (counts[-1] > 1)}: {'; '.join(_chosen(key, own) for key in keys)}."
    for method, own in by_method.items():
        yield from _warnings(method, own, results.ranges.get(method, {}), results.limits(method))
        if unscored := sum(choice.unscored for choice in own):
            yield (
                f"{method}: results without a {lacking} did not compete, and are only in results.csv: {unscored}. "
                f"Sweep them with the others under select={results.select}."
            )
    if lost := [record for choice in choices for record in choice.candidates if is_lost(record)]:
        total = sum(len(choice.candidates) for choice in choices)
        yield f"{len(lost)} of {counted(total, 'candidate')} gave no result, as when {lost[0].row.get('reason')}."


def _chosen(key: str, choices: list[_Choice]) -> str:
    values = [choice.best[0].settings.get(key) for choice in choices if key in choice.keys]
    counts = Counter(as_text(value) or "null" for value in values)
    numbers = [value for value in values if isinstance(value, int | float) and math.isfinite(value)]
    if len(counts) > _MOST_LISTED and len(numbers) == len(values):
        low, middle, high = (as_text(pick(numbers)) for pick in (min, statistics.median_low, max))
        return f"{key}={low} to {high}, median {middle}"
    parts = [text if len(counts) == 1 else f"{text} ({count}×)" for text, count in counts.most_common()]
    return f"{key}={', '.join(parts)}"


def _warnings(
    method: str, choices: list[_Choice], ranges: Mapping[str, Range], limits: Collection[tuple[str, float]]
) -> Iterator[str]:
    edges = Counter(
        (key, edge) for each in choices for key in each.keys if (edge := each.edge(key, ranges.get(key), limits))
    )
    total = counted(len(choices), "choice")
    for (key, edge), count in edges.items():
        yield f"Warning: {method}'s best {key} lies at the {edge} of its range in {count} of {total}."
