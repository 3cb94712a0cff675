"""What a policy asks to have trained, and the terms that shape it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import ClassVar, Literal, Self

from worthit.study.periods import Period
from worthit.study.recipe import Ability
from worthit.tasks.history import History
from worthit.tasks.parts import Part

COUNT = "[1-9][0-9]{0,17}"
NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
POSITIVE = rf"(?=.*[1-9]){NUMBER}"

Slot = Literal[
    "alone", "model", "labels", "labeller", "choice", "forgetting", "cadence", "trigger", "start"
]


@dataclass(frozen=True)
class Labels:
    """What one period gives to a training set."""

    period: Period | None
    rows: Part | None
    validation: Part | None = None
    fresh: bool = False  # labels that `keep` does not have, and that someone must make
    self_labelled: bool = False  # `keep` labels the rows that it is sure of
    drawn: bool = False  # the seed chose the rows
    pick: int | None = None  # only so many: those that the period's classifier was least sure of
    weight: float = 1.0

    @property
    def is_new(self) -> bool:
        return self.fresh or self.self_labelled

    @property
    def came(self) -> Period | None:
        """The period in which the last of these labels came."""
        if self.period is None or not (self.rows and self.rows.labelled):
            return self.period
        return Period(self.period.unit, self.rows.last_known)


@dataclass(frozen=True)
class Update:
    """A classifier to train. It starts as `keep`'s: the baseline on the old labels."""

    seed: int
    labels: tuple[Labels, ...]
    model: str | None = None
    labeller: str | None = None  # the model whose answers are the fresh labels
    lineage: tuple[str, Period] | None = None  # its newest checkpoint as of that period
    priors: Period | None = None  # whose pool re-estimates the classes' shares
    # If it goes on from the classifier that served `came`: what it then trains on, given the
    # last period in which labels came that the classifier has read.
    resume: "Callable[[Update, Period | None], Update] | None" = None

    @property
    def newest(self) -> Period | None:
        """The last period that gave new labels."""
        return max(
            (each.period for each in self.labels if each.is_new and each.period), default=None
        )

    @property
    def fresh(self) -> dict[Period | None, int]:
        """The number of labels that someone had to make, by period."""
        return {e.period: e.pick or len(e.rows or ()) for e in self.labels if e.fresh}

    @property
    def came(self) -> Period | None:
        """The last period in which new labels came. It is `newest`, unless labels are late."""
        return max(filter(None, (each.came for each in self.labels if each.is_new)), default=None)


@dataclass(frozen=True)
class Term(ABC):
    """One part of an option, written `word` or `word:ARGUMENT`."""

    word: ClassVar[str]
    example: ClassVar[str]  # a whole option that works
    pattern: ClassVar[str | None] = None  # of its argument
    slot: ClassVar[Slot]  # an option has at most one term for each
    retrains: ClassVar[bool] = True  # whether it changes the classifier as periods pass
    asks: ClassVar[tuple[Ability, ...]] = ("training",)

    @classmethod
    def read(cls, argument: str | None) -> Self | None:
        """The term, or None if it takes no such argument."""
        if cls.pattern is None or argument is None:
            return cls() if cls.pattern is argument else None
        return cls(*[argument]) if re.fullmatch(cls.pattern, argument) else None

    def __str__(self) -> str:
        return ":".join([self.word, *astuple(self)])

    def conflict(self, others: Sequence["Term"]) -> str | None:
        """Why it makes no sense beside these, if it does not."""
        return None

    def sees(self, past: History) -> History:
        """The part of the past that an update may use."""
        return past

    def shape(self, update: Update, past: History) -> Update:
        """`past` holds only what existed before the period that the update serves."""
        return update

    @abstractmethod
    def describe(self, unit: str) -> str:
        """Its words in the report. A first term's can be the subject of a sentence."""
