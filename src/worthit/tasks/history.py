"""A task's rows in time."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from worthit.study.periods import Period
from worthit.study.recipe import Recipe
from worthit.tasks.parts import Part

THIN_ROWS = 30
THIN_SHARE = 0.25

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
    parent: str | None = None
    train_until: Period | None = None
    about: Period | None = None
    end: Period | None = None  # set by `before`

    def before(self, period: Period | None) -> "History":
        """All that existed when `period` began."""
        if period is None:
            return self

        def earlier(parts: Parts) -> Parts:
            return {p: part for p, part in parts.items() if p is not None and p < period}

        parts = {name: earlier(getattr(self, name)) for name in _MAPPINGS}
        return replace(self, end=period - 1, **parts)  # type: ignore[arg-type]

    def is_later(self, period: Period | None) -> bool:
        return period is not None and self.train_until is not None and period > self.train_until

    def old(self, parts: Parts) -> list[Part]:
        """The parts whose labels the deployed classifier has."""
        return [part for period, part in parts.items() if not self.is_later(period)]

    @property
    def fresh(self) -> Parts:
        """The rows of each later period that may become training labels."""
        return {period: part for period, part in self.train.items() if self.is_later(period)}

    @cached_property
    def thin(self) -> list[Period | None]:
        """The periods with so few test rows that they enter no verdict, mean or slope."""
        return thin_periods({period: len(part) for period, part in self.test.items()})

    @property
    def periods(self) -> list[Period | None]:
        """Those that have test rows, and are not thin."""
        return [period for period in self.test if period not in self.thin]

    @property
    def averaged(self) -> list[Period | None]:
        """The periods behind the task's one overall score."""
        return [period for period in self.periods if self.is_later(period)] or self.periods


_MAPPINGS = ("train", "validation", "test", "pool")


def thin_periods(sizes: dict[Period | None, int]) -> list[Period | None]:
    ordered = np.sort(list(sizes.values()))
    # The period of the median row, which a few stray ones cannot move.
    typical = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)] if sizes else 0
    return [period for period, n in sizes.items() if n < min(THIN_ROWS, THIN_SHARE * typical)]
