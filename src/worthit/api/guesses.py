"""What `init` chooses for a newcomer's file: period, history, model and recipe."""

import math
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version

import pynvml

from worthit.data.inspection import Inspection
from worthit.study.periods import MONTHS, Period, Unit
from worthit.study.recipe import Recipe

_UNITS: tuple[Unit, ...] = ("decade", "year", "quarter", "month")
_LATER_PERIODS = 4  # the first cannot differ from `keep`, which leaves three to judge on
_OLD_LABELS = 3000
_STEPS = 300  # about the fewest in which a classifier learns
_VALIDATIONS = 6


@dataclass(frozen=True)
class Timeline:
    unit: Unit
    start: Period
    train_until: Period
    end: Period
    old_labels: int


@dataclass(frozen=True)
class Starter:
    name: str
    source: str
    learning_rate: str
    adapt_rate: str
    texts_per_period: int
    why: str


def timelines(found: Inspection) -> list[Timeline]:
    """The best guess first, then ever more old labels in case its parts turn out too thin."""
    months = found.labelled_months or found.months

    def counted(unit: Unit) -> list[tuple[Period, int]]:
        counts: Counter[int] = Counter()
        for month, rows in months.items():
            counts[month // MONTHS[unit]] += rows
        return [(Period(unit, index), counts[index]) for index in sorted(counts)]

    def solid(unit: Unit) -> int:
        """Periods, without those that only a few stray dates fall in."""
        rows = [count for _, count in counted(unit)]
        return sum(count >= 0.05 * sum(rows) / len(rows) for count in rows)

    # The longest period that leaves enough of them, since each then has the most test rows.
    units = _UNITS[: _UNITS.index(found.resolution) + 1]
    unit = next((u for u in units if solid(u) >= 4), max(units, key=solid))
    periods = counted(unit)
    guesses = []
    for until in range(max(0, len(periods) - 1 - _LATER_PERIODS), len(periods)):
        for enough in (_OLD_LABELS, math.inf):
            first = until
            while first > 0 and sum(rows for _, rows in periods[first : until + 1]) < enough:
                first -= 1
            old = sum(rows for _, rows in periods[first : until + 1])
            guesses.append(
                Timeline(unit, periods[first][0], periods[until][0], periods[-1][0], old)
            )
    # More old labels are worth a period of history, as long as two are left to judge on.
    fair = min(_OLD_LABELS / 3, sum(months.values()) / 5)
    judged = [g for g in guesses if len(periods) > 3 and g.train_until <= periods[-4][0]]
    return list(dict.fromkeys([g for g in judged if g.old_labels >= fair] + guesses))


def starter_model() -> Starter:
    if _has_gpu():
        return Starter(
            "roberta-base", "FacebookAI/roberta-base", "2e-5", "5e-5", 50_000, "there is a GPU"
        )
    source = "google/bert_uncased_L-2_H-128_A-2"
    return Starter("small", source, "3e-4", "2e-4", 4000, "there is no GPU that torch can use")


def _has_gpu() -> bool:
    """Asks the driver, since torch takes seconds to import."""
    try:
        pynvml.nvmlInit()
        return bool(pynvml.nvmlDeviceGetCount()) and not version("torch").endswith("+cpu")
    except pynvml.NVMLError:
        return False


def epochs_and_eval_steps(old_labels: int) -> tuple[int, int]:
    steps = math.ceil(0.7 * max(old_labels, 1) / Recipe().batch_size)
    epochs = min(20, max(2, round(_STEPS / steps)))
    return epochs, max(10, epochs * steps // _VALIDATIONS)
