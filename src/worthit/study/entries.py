"""The tables of a study file, each checked on its own."""

import datetime
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from worthit.study.columns import READING_KEYS, Columns
from worthit.study.errors import InputError
from worthit.study.periods import DAYS, Period, Unit
from worthit.study.recipe import Count, Recipe, Table

METRICS = "macro-f1, micro-f1, accuracy, macro-recall, f1:LABEL or official"


def _name(name: str) -> str:
    if not name.strip() or len(name) > 200 or not name.isprintable():
        raise ValueError("a name is one line of 1 to 200 printable characters")
    return name


def model_name(name: str) -> str:
    """Models and options share a column of the predictions, so their names must differ."""
    if name in ("keep", "recalibrate", "self-label") or ":" in name:
        raise ValueError("that reads as an option. Choose another name, without a colon")
    return _name(name)


def _period(value: object) -> Period:
    if isinstance(value, datetime.date):
        raise ValueError(f'{value} is a day. Name its period, such as "{value:%Y-%m}"')
    return value if isinstance(value, Period) else Period.parse(str(value))


def _path(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("this must be a path in quotation marks")
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(value)


def _files(value: object, info: ValidationInfo) -> Any:
    # Whoever holds a DataFrame has imported pandas; the command line need not wait for it.
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
        return value
    listed = value if isinstance(value, list | tuple) else [value]
    if not listed:
        raise ValueError("the list of files is empty")
    return tuple(_path(item, info) for item in listed)


def _metric(name: str) -> str:
    if not re.fullmatch(r"macro-f1|micro-f1|accuracy|macro-recall|official|f1:.+", name):
        raise ValueError(f"{name!r} is not a metric. Choose {METRICS}")
    return name


def _delay(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,4} ?(d|days?|w|weeks?)", text.strip().lower()):
        raise ValueError(f"write days or weeks, as in 30d or 4w (--label-delay), not {text!r}")
    return text


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_name)]
PeriodName = Annotated[Period, PlainValidator(_period)]
Location = Annotated[Path, PlainValidator(_path)]
Files = Annotated[Any, PlainValidator(_files)]  # paths and globs, or a DataFrame
MetricName = Annotated[str, AfterValidator(_metric)]
Amount = Annotated[float, Field(ge=0)]


class Cost(Table):
    """A cost that someone else paid: `kg`, or `hours` and `watts`."""

    kg: Amount | None = None
    hours: Amount | None = None
    watts: Amount | None = None
    g_per_kwh: Amount | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = set(self.model_dump(exclude_none=True))
        if given != {"kg"} and given - {"g_per_kwh"} != {"hours", "watts"}:
            raise ValueError("give either kg alone, or hours and watts (and g_per_kwh if known)")
        return self


class CorpusEntry(Columns):
    file: Files


class ChainEntry(Table):
    name: Name
    base: str
    corpus: CorpusEntry
    start: PeriodName | None = None
    end: PeriodName | None = None
    texts_per_period: Count | None = None
    control: bool = False


_FILE_KEYS = {"name", "label", "group", "multi_label", "label_separator", *READING_KEYS}
_TASK_KEYS = {
    "preset": {"preset", "path", "only"},
    "undated": _FILE_KEYS | {"train", "validation", "test", "about"},
    "dated": _FILE_KEYS
    | {"file", "date", "date_format", "split", "start", "end", "train_until", "rows_per_period"}
    | {"label_date", "label_delay", "corrections"},
}


class TaskEntry(Columns):
    """One of three forms: dated (`file`), undated (`train` and `test`) or a `preset`."""

    name: Name | None = None
    label: str | None = None
    group: str | None = None
    multi_label: bool = False
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    metric: MetricName | None = None
    in_average: bool | None = None
    finetune: Recipe | None = None

    file: Files = None
    split: str | None = None
    rows_per_period: Count | None = None
    start: PeriodName | None = None
    end: PeriodName | None = None
    train_until: PeriodName | None = None
    label_date: str | None = None
    label_delay: Annotated[str, BeforeValidator(str), AfterValidator(_delay)] | None = None
    corrections: bool = False

    train: Files = None
    validation: Files = None
    test: Files = None
    about: PeriodName | None = None

    preset: Literal["tweeteval", "grimm"] | None = None
    path: Location | None = None
    only: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] | None = None

    @property
    def form(self) -> str:
        return "preset" if self.preset else "undated" if self.file is None else "dated"

    @property
    def delay_days(self) -> int | None:
        if (text := self.label_delay) is None:
            return None
        return int(re.sub(r"\D", "", text)) * (7 if "w" in text.lower() else 1)

    @property
    def is_late(self) -> bool:
        """Whether a label may become known later than its row."""
        return bool(self.label_date or self.delay_days)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if self.form == "undated" and not {"train", "test"} <= given:
            raise ValueError("a task needs `file` (dated), `train` and `test`, or `preset`")
        if stray := sorted(given - _TASK_KEYS[self.form] - {"metric", "in_average", "finetune"}):
            raise ValueError(f"{stray[0]!r} does not apply to {self.form} tasks. Remove it")
        if self.label_separator is not None and not self.multi_label:
            raise ValueError("`label_separator` needs `multi_label` (--multi-label)")
        if self.form != "preset" and self.name is None:
            raise ValueError("the task needs a `name`")
        if self.form != "preset" and self.metric == "official":
            raise ValueError("only a preset has an official metric. Name another")
        if self.label_date and self.label_delay and not self.corrections:
            raise ValueError(
                "`label_date` and `label_delay` both say when a label is known. Remove one, as "
                "--forget label-date or --forget label-delay does"
            )
        return self


class PerplexityEntry(Table):
    texts_per_period: Annotated[int, Field(ge=0, strict=True)] = 500
    count_special_tokens: bool = False


class Energy(Table):
    country: str | None = None
    g_per_kwh: Amount | None = None
    pue: float = Field(default=1.0, ge=1)

    @model_validator(mode="after")
    def _one_grid(self) -> Self:
        if self.country is not None and self.g_per_kwh is not None:
            raise ValueError("give `country` or `g_per_kwh`, not both")
        return self


class DecisionEntry(Table):
    min_gain: Amount = 1.0
    options: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    current: str | None = None
    max_kg_per_point: Annotated[float, Field(gt=0)] | None = None
    predictions_per_period: Annotated[int, Field(ge=0)] | None = None
    score_on: Literal["test", "all"] = "test"
    ageing: bool = False


class AdviceEntry(Table):
    """The model that is in service today, and how far ahead to plan."""

    last_trained: PeriodName | None = None
    assumed: bool = False  # `ask` guessed `last_trained`, and the user has not confirmed it
    trained_with: str | None = None  # the option that made the model in service
    horizon: Count | None = None

    def horizon_in(self, unit: Unit) -> int:
        """Return the periods to plan for: by default a year, and at least four."""
        year = DAYS["year"] / DAYS[unit]
        longest = max(20, round(10 * year))
        if (self.horizon or 0) > longest:
            raise InputError(
                f"A horizon of {self.horizon:,} {unit}s is too long to forecast. Set `horizon` "
                f"(--horizon) to a number of {unit}s from 1 to {longest}."
            )
        return self.horizon or max(4, round(year))


def _price(value: float) -> float:
    if not 0 <= value <= 1e15:
        raise ValueError(
            f"a price is 0 or more (and at most 1e15), as in label = 0.5, not {value:g}"
        )
    return value


Price = Annotated[float, AfterValidator(_price)]


class Prices(Table):
    currency: Name | None = None
    error: Price | None = None
    errors: dict[str, Price] = Field(default_factory=dict)  # by a row's true label
    review: Price | None = None
    predictions: dict[str, Price] = Field(default_factory=dict)  # by model
    point: Price | None = None
    label: Price | None = None
    update: Price | None = None
    hour: Price | None = None
    kg: Price | None = None

    @model_validator(mode="after")
    def _one_value(self) -> Self:
        priced = self.error is not None or bool(self.errors)
        if self.review is not None and not priced:
            raise ValueError(
                "`review` needs `error` (--price error=X), since a person sees a row only where "
                "an error would cost more"
            )
        if priced and self.point is not None:
            raise ValueError(
                "give `error` or `point`, not both: error = 4 is what one wrong prediction costs, "
                "and point = 300 what a point of the metric is worth for one period"
            )
        return self


class Report(Table):
    new_words: bool = True


class Cache(Table):
    weights_gb: Amount = 5.0
