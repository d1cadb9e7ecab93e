"""Search ranges with Optuna: one study for each method, case and trial.

A search starts with an even design, which is planned like any grid. After that each round runs one proposal of each
study, so workers and launchers see only ordinary trials. Proposals follow from the seed and the stored scores, so a
command that is run again retraces its search from the folder.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trpca_cli.config.cell import Cell
from trpca_cli.config.job import schema_of, settings_of
from trpca_cli.config.plug_ins import own_scores
from trpca_cli.config.tuning import Range
from trpca_cli.errors import InputError
from trpca_cli.extras import require
from trpca_cli.reporting.results import grouped
from trpca_cli.reporting.tuning import loss_of
from trpca_cli.running.plan import Plan, Trial, method_and_case, with_cell
from trpca_cli.scoring.table import SCORES
from trpca_cli.store.records import Record
from trpca_cli.streams import stream
from trpca_cli.validation import validated

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

#: The fits of the first design, for one range and for more.
_FIRST_FITS = (4, 8)
#: Among whole numbers a study may propose known settings. After so many it draws at random, and after so many it ends.
_GUIDED_REPEATS, _MOST_REPEATS = 3, 100
#: The study's parameter that picks among the method's listed values.
_LISTED = "listed values"


def first_design(cells: list[Cell], whole_budget: bool = False) -> tuple[list[Cell], list[str]]:
    """The cells, with evenly spread values in the place of their ranges, and notes for the user."""
    settings, cells = settings_of(cells[0]), list(map(_with_own_ranges, cells))
    if not any(cell.ranges for cell in cells):
        return cells, ["search_budget is ignored, since no key has a range."] * bool(settings.search_budget)
    if not (settings.select and settings.search_budget):
        key, own = next(pair for cell in cells for pair in cell.ranges.items())
        raise InputError(
            f"{key}={own} is a range; add select=validation or select=oracle, and a number of fits, as search_budget=20"
        )
    require("optuna", "tuning", "searching a range")
    designed: list[Cell] = []
    for listed in grouped(cells, method_and_case).values():
        if not (dimensions := max(len(cell.ranges) for cell in listed)):
            designed += listed
            continue
        count = settings.search_budget if whole_budget else max(_FIRST_FITS[dimensions > 1], len(listed))
        points = _even_points(count, dimensions)[: settings.search_budget]
        for number, point in enumerate(points):
            cell = listed[number % len(listed)]
            shares = zip(cell.ranges.items(), point, strict=False)
            designed.append(_with_values(cell, {key: own.at(share) for (key, own), share in shares}))
    return designed, []


def _even_points(count: int, dimensions: int) -> list[list[float]]:
    """Sobol points in the unit cube, moved to the middles of their strata."""
    from scipy.stats import qmc

    power = math.ceil(math.log2(count))
    return list((qmc.Sobol(dimensions, scramble=False).random_base2(power)[:count] + 0.5 / 2**power).tolist())


def _with_own_ranges(cell: Cell) -> Cell:
    """Without the ranges of keys that it lacks, and with whole numbers for keys that take no others."""
    ranges = {}
    for key, own in cell.ranges.items():
        group, _, name = key.partition(".")
        if name in cell.config[group]:
            ranges[key] = own._replace(is_integer=own.is_integer or _takes_no_fractions(cell, key))
    return replace(cell, ranges=ranges)


def _takes_no_fractions(cell: Cell, key: str) -> bool:
    group, _, name = key.partition(".")
    keys, (low, high, *_) = {k: v for k, v in cell.config[group].items() if k != "name"}, cell.ranges[key]
    others = {other.partition(".")[2]: math.ceil(own.low) for other, own in cell.ranges.items() if own.high >= 2}
    keys |= {other: value for other, value in others.items() if other in keys}

    def takes(value: float) -> bool:
        try:
            return bool(validated(schema_of(cell, group), keys | {name: value}, group))
        except InputError:
            return False

    return low % 1 == high % 1 == 0 and takes(high) and not takes(high - 0.5)


def _with_values(cell: Cell, values: dict[str, float]) -> Cell:
    config = copy.deepcopy(cell.config)
    for key, value in values.items():
        group, _, name = key.partition(".")
        config[group][name] = value
    return replace(cell, config=config)


def _values(cell: Cell) -> dict[str, float]:
    return {key: cell.config[key.partition(".")[0]][key.partition(".")[2]] for key in cell.ranges}


class Search:
    """One study. `trials` are those of its first design."""

    def __init__(self, trials: list[Trial], scores: list[str]) -> None:
        settings = settings_of(trials[0].cell)
        self._select, self._seed, self._scores = settings.select, settings.seed, scores
        self._declared = SCORES | own_scores(trials[0].cell.plug_ins)
        self._trials, self._budget = list(trials), settings.search_budget or 0
        self._listed = list({self._listed_key(trial): trial for trial in trials}.values())
        self._told = 0
        self._study: Any = None

    @property
    def fits_left(self) -> int:
        return self._budget - len(self._trials)

    def advance(self, result_of: Callable[[Trial], Record | None]) -> Iterator[Trial]:
        """Further trials, up to the first that has no result yet."""
        while self.fits_left > 0:
            news = [(trial, result_of(trial)) for trial in self._trials[self._told :]]
            if any(record is None for _, record in news):
                return
            losses = [loss_of(record, self._select, self._scores, self._declared) for _, record in news if record]
            is_hopeless = not self._told and all(loss is None for loss in losses)
            if is_hopeless or not (trial := self._propose([trial for trial, _ in news], losses)):
                self._budget = len(self._trials)
                return
            self._told = len(self._trials)
            self._trials.append(trial)
            yield trial

    @staticmethod
    def _listed_key(trial: Trial) -> str:
        return repr(_with_values(trial.cell, dict.fromkeys(trial.cell.ranges, 0)).config)

    def _space(self, cell: Cell) -> dict[str, "BaseDistribution"]:
        return {key: _distribution(own) for key, own in cell.ranges.items()}

    def _propose(self, news: list[Trial], losses: list[float | None]) -> Trial | None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        if self._study is None:
            seed = int(stream(self._seed, news[0].index, "search").integers(2**31))
            self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=0))
            self._at_random = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        listed = list(map(self._listed_key, self._listed))
        choice = {_LISTED: optuna.distributions.CategoricalDistribution(range(len(listed)))}
        for trial, loss in zip(news, losses, strict=True):
            values = _values(trial.cell) | {_LISTED: listed.index(self._listed_key(trial))}
            value, space = math.inf if loss is None else loss, self._space(trial.cell) | choice
            self._study.add_trial(optuna.trial.create_trial(params=values, distributions=space, value=value))
        space = {key: each for trial in self._listed for key, each in self._space(trial.cell).items()} | choice
        for attempt in range(_MOST_REPEATS):
            study = self._study if attempt < _GUIDED_REPEATS else self._at_random
            asked = study.ask(space)
            study.tell(asked, state=optuna.trial.TrialState.FAIL)  # It learns of the rounded values that really run.
            like = self._listed[asked.params[_LISTED]]
            cell = _with_values(like.cell, {key: r.rounded(asked.params[key]) for key, r in like.cell.ranges.items()})
            if all(cell.config != trial.cell.config for trial in self._trials):
                return with_cell(like, cell)
        return None


def _distribution(own: Range) -> "BaseDistribution":
    from optuna.distributions import FloatDistribution, IntDistribution

    if own.is_integer:
        return IntDistribution(int(own.low), int(own.high), own.is_log)
    return FloatDistribution(own.low, own.high, own.is_log)


def searches_of(plan: Plan) -> list[Search]:
    studies = grouped(plan.trials, lambda trial: (method_and_case(trial.cell), trial.index)).values()
    return [Search(own, plan.scores or []) for own in studies if any(trial.cell.ranges for trial in own)]
