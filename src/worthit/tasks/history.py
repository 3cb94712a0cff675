"""A task's rows in time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import takewhile
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from worthit.files.sources import Source
from worthit.stats.label_sets import (
    labels_in,
)
from worthit.study.periods import Period
from worthit.study.recipe import Recipe
from worthit.tasks.parts import NEVER, Part

THIN_ROWS = 30
THIN_SHARE = 0.25
FULL_ROWS = 200  # at which a period counts in full, however large the others are
FEWEST_LABELS = 40  # of a fit that the advice learns from, if it cannot have them all
_FEW_REPEATS = 0.05

Key = TypeVar("Key")
Parts = dict[Period | None, Part]  # in order of time. None is the one period of an undated task.


@dataclass(frozen=True)
class History:
    """Each mapping holds only the periods that have such rows."""

    name: str
    metric: str
    in_average: bool
    train: Parts
    validation: Parts
    test: Parts
    recipes: tuple[Recipe | None, ...]  # the preset's and the task's; the later wins
    notes: list[str]
    pool: Parts = field(default_factory=dict)  # unlabelled texts, after `train_until`
    fresh: Parts = field(default_factory=dict)  # the later rows that may become training labels
    scored: Parts = field(default_factory=dict)  # the later rows that options are scored on
    scores_all: bool = False  # whether those are more than the test parts
    sampled: int | None = None  # `rows_per_period`, if it left rows out
    parent: str | None = None
    train_until: Period | None = None
    about: Period | None = None
    end: Period | None = None  # set by `before`
    labelled: Parts = field(default_factory=dict)  # a dated task's, of every side
    scorable: Parts = field(default_factory=dict)  # those of them that are a fair test
    unlabelled: Parts = field(default_factory=dict)  # those that are no copy of a labelled text
    source: Source | None = None  # how a dated task's files are read
    columns: dict[str, str] = field(default_factory=dict)  # that were found in them, by role
    late: bool = False  # whether a label may become known later than its row
    separator: str | None = None  # between the labels of a row that has a set of them
    # By the name of a model other than the baseline: its column of answers, and the later rows
    # with those answers as their labels.
    rivals: dict[str, str] = field(default_factory=dict)
    given: dict[str, Parts] = field(default_factory=dict)

    def before(self, period: Period | None) -> "History":
        """Return the texts that existed, and the labels that were known, when `period` began."""
        if period is None:
            return self
        if period not in self._pasts:
            parts = {name: _known(getattr(self, name), period) for name in _MAPPINGS}
            self._pasts[period] = replace(self, end=period - 1, **parts)  # type: ignore[arg-type]
        return self._pasts[period]

    def in_hand(self, last: Period) -> "History":
        """Return the rows up to the period `last`, with every label that is known today."""
        parts = {name: _known(getattr(self, name), last + 1, NEVER) for name in _MAPPINGS}
        return replace(self, end=last, **parts)  # type: ignore[arg-type]

    def labelled_by(self, model: str) -> "History":
        """Return this past with a model's answers in the place of the fresh labels."""
        assert self.end is not None
        fresh = _known(self.given[model], self.end + 1)
        old = {period: part for period, part in self.labelled.items() if not self.is_later(period)}
        return replace(self, fresh=fresh, labelled=old | fresh, late=False)

    @cached_property
    def _pasts(self) -> dict[Period, "History"]:
        return {}

    @property
    def deployed(self) -> "History":
        """What was known when the model of `train_until` was trained."""
        return self.before(self.train_until and self.train_until + 1)

    def untested(self) -> "History":
        """With nothing held out for a test, as suits a classifier that goes into real service."""
        train, fresh = dict(self.train), {}
        for period, part in self.labelled.items():
            if self.is_later(period):
                fresh[period] = part
            elif held := self.validation.get(period):
                train[period] = part.where(~np.isin(part.index, held.index))
            else:
                train[period] = part
        return replace(self, train=train, fresh=fresh)

    def is_later(self, period: Period | None) -> bool:
        return period is not None and self.train_until is not None and period > self.train_until

    def old(self, parts: Parts) -> list[Part]:
        """Return the rows whose labels the deployed classifier has."""
        return list((_known(parts, self.train_until + 1) if self.train_until else parts).values())

    @cached_property
    def labels(self) -> list[str]:
        return sorted(set(labels_in(self.answers, self.separator)))

    @cached_property
    def answers(self) -> list[str]:
        """The right answers that occur: labels, or sets of them."""
        sides = (self.train, self.validation, self.test, self.fresh)
        return sorted({label for side in sides for part in side.values() for label in part.labels})

    def labels_of(self, part: Part) -> list[str]:
        """Return each label as often as these rows have it."""
        return part.labels if self.separator is None else labels_in(part.labels, self.separator)

    @cached_property
    def replayed(self) -> list[Period]:
        """The periods after `train_until` that have rows to score, and are not thin."""
        thin = thin_periods(self._sizes(self.scores_all))
        return [period for period in self.scored if period is not None and period not in thin]

    @cached_property
    def measured(self) -> list[Period]:
        """All periods that are not thin when every row is scored, as it is for the advice."""
        thin = thin_periods(self._sizes(True))
        periods = [period for period in self.scorable if period and period not in thin]
        if self.late:  # nothing can be measured before there are labels to train on
            known = np.sort(np.concatenate([p.column("known") for p in self.labelled.values()]))
            periods = [p for p in periods if p.index >= known[:FEWEST_LABELS][-1]]
        return periods

    @cached_property
    def rows(self) -> dict[Period, int]:
        """The rows of each period that is not thin, labelled or not."""
        rows: Counter[Period | None] = Counter()
        for parts in (self.labelled, self.unlabelled):
            rows.update({period: len(part) for period, part in parts.items()})
        rows |= {period: len(part) for period, part in self.pool.items()}
        solid = {*rows.keys() - thin_periods(rows), *self.measured}
        return {period: rows[period] for period in sorted(filter(None, solid))}

    @property
    def now(self) -> Period:
        """The last period that is not thin."""
        return max(self.rows)

    @property
    def awaited(self) -> list[Period | None]:
        """The last periods, while they have under half of the labels that others came to have."""
        sizes = {period: len(part) for period, part in self.labelled.items()}
        half = np.median([*sizes.values()][-12:]) / 2 if self.late and sizes else 0
        return list(takewhile(lambda period: sizes[period] < half, reversed(sizes)))

    def weights(self, periods: Sequence[Period | None]) -> list[float]:
        """Return each period's weight in a mean, by its test part or by all its scored rows."""
        weights = period_weights(self._sizes(self.scores_all))
        return [weights.get(period, 1.0) for period in periods]

    def _sizes(self, all_rows: bool) -> dict[Period | None, int]:
        return {p: len(part) for p, part in (self.scorable if all_rows else self.test).items()}

    @cached_property
    def like_later(self) -> Part | None:
        """Old rows that hold as many known texts as later ones do, or None if few texts recur.

        A test part holds only texts that the classifier has not seen, while production meets
        repeats too. So a score "before" must be of such a mix to compare with later scores.
        """
        if not (self.scores_all and self.replayed and (tests := self.old(self.test))):
            return None
        later = self.scored[self.replayed[0]]
        if (share := later.column("repeat").mean()) < _FEW_REPEATS:
            return None

        def recurring(parts: list[Part], wanted: bool) -> NDArray[np.intp]:
            keys = later.column("key")
            return np.concatenate(
                [p.index[np.isin(p.column("key"), keys) == wanted] for p in parts]
            )

        kinds = (
            (recurring(self.old(self.scorable), True), share),
            (recurring(tests, False), 1 - share),
        )
        size = min(len(rows) / part for rows, part in kinds if part)
        chosen = [
            rows[np.linspace(0, len(rows) - 1, int(size * part), dtype=int)] for rows, part in kinds
        ]
        return Part.of(later.table, np.concatenate(chosen)) or None

    @property
    def closing(self) -> list[Period]:
        """The last periods, whose rows mostly wait for their labels."""
        last = max(self.replayed, default=self.train_until)
        return [p for p in self.unlabelled if p and last and p > last]

    @cached_property
    def thin(self) -> list[Period | None]:
        """The periods with so few test rows that they enter no mean or slope of a model's."""
        return thin_periods({period: len(part) for period, part in self.test.items()})

    @cached_property
    def thin_labelled(self) -> list[Period | None]:
        """The periods with so few labels that none of them counts as the last labelled one."""
        return thin_periods({period: len(part) for period, part in self.labelled.items()})

    @property
    def periods(self) -> list[Period | None]:
        """Those that have test rows, and are not thin."""
        return [period for period in self.test if period not in self.thin]

    @property
    def averaged(self) -> list[Period | None]:
        """The periods behind the task's one overall score."""
        return [period for period in self.periods if self.is_later(period)] or self.periods


_MAPPINGS = [each.name for each in fields(History) if each.type == Parts]


def _known(parts: Parts, period: Period, by: int | None = None) -> Parts:
    """Keep the rows of earlier periods, and of labelled ones only those whose label had come."""
    earlier = {
        p: part.known_before(by or period.index) for p, part in parts.items() if p and p < period
    }
    return {p: part for p, part in earlier.items() if part}


def fresh_rows(history: History, until: Period | None) -> float | None:
    """The labels that a period before `until` offers, on average."""
    sizes = {period: len(rows) for period, rows in history.before(until).fresh.items()}
    usual = [sizes[period] for period in sizes.keys() - thin_periods(sizes)]
    return sum(usual) / len(usual) if usual else None


def thin_periods(sizes: dict[Period | None, int]) -> list[Period | None]:
    """Return the periods with so few rows, beside the others, that they enter no mean."""
    least = min(THIN_ROWS, THIN_SHARE * _typical(sizes))
    return [period for period, rows in sizes.items() if rows < least]


def period_weights(sizes: Mapping[Key, int]) -> dict[Key, float]:
    """Return each period's weight in a mean, which is under 1 only for a small one."""
    full = min(FULL_ROWS, _typical(sizes) / 2)
    return {period: min(1.0, rows / full) for period, rows in sizes.items()}


def _typical(sizes: Mapping[Key, int]) -> int:
    """Return the size of the median row's period, which a few stray periods cannot move."""
    ordered = np.sort(list(sizes.values()))
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]) if sizes else 0
