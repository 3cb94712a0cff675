"""What `init` chooses for a newcomer's file: period, history, model and recipe."""

import math
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import pynvml

from worthit.files.inspection import Inspection
from worthit.study.periods import MONTHS, Period, Unit, finer
from worthit.study.recipe import Recipe

_UNITS: tuple[Unit, ...] = ("decade", "year", "quarter", "month")
_LATER_PERIODS = 4  # the first cannot differ from `keep`, which leaves three to judge on
_OLD_LABELS = 3000
_STEPS = 300  # about the fewest in which a classifier learns
_VALIDATIONS = 6

_Counts = list[tuple[Period, int]]  # rows by period, in order of time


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
    max_length: int = Recipe().max_length


def timelines(found: Inspection) -> list[Timeline]:
    """The best guess first, then ever more old labels in case its parts turn out too thin."""
    months = usual(found.labelled_months or found.months)
    units = [unit for unit in _UNITS if not finer(unit, found.resolution)]
    periods = {unit: _counted(months, unit) for unit in units}
    # The longest period that leaves enough of them, since each then has the most test rows.
    # Where early rows are scarce, a shorter one may be needed to leave enough old labels too.
    enough = [unit for unit in units if _solid(periods[unit]) >= 4]
    fair = [unit for unit in enough if _fair(periods[unit])]
    unit = next(iter(fair or enough), max(units, key=lambda unit: _solid(periods[unit])))
    return list(dict.fromkeys(_fair(periods[unit]) + _cuts(periods[unit])))


def usual(months: dict[int, int]) -> dict[int, int]:
    """Rows by month, less a few whose dates lie beyond a long gap, as 1970 and 2099 do."""
    times, below = np.array(list(months)), np.cumsum(list(months.values())) / sum(months.values())
    spread = np.ptp(times[np.searchsorted(below, [0.25, 0.75])])
    gaps = np.flatnonzero(np.diff(times) > max(12, spread))
    first = max((times[at + 1] for at in gaps if below[at] < 0.1), default=times[0])
    last = min((times[at] for at in gaps if below[at] > 0.9), default=times[-1])
    return {month: rows for month, rows in months.items() if first <= month <= last}


def _counted(months: dict[int, int], unit: Unit) -> _Counts:
    counts: Counter[int] = Counter()
    for month, rows in months.items():
        counts[month // MONTHS[unit]] += rows
    return [(Period(unit, index), counts[index]) for index in sorted(counts)]


def _solid(periods: _Counts) -> int:
    """Periods, without those that only a few stray dates fall in."""
    rows = [count for _, count in periods]
    return sum(count >= 0.05 * sum(rows) / len(rows) for count in rows)


def _cuts(periods: _Counts) -> list[Timeline]:
    """Ways to part the periods into old and later ones, the longest history first."""
    cuts, end = [], periods[-1][0]
    for until in range(max(0, len(periods) - 1 - _LATER_PERIODS), len(periods)):
        for enough in (_OLD_LABELS, math.inf):
            first = until
            while first > 0 and sum(rows for _, rows in periods[first : until + 1]) < enough:
                first -= 1
            old = sum(rows for _, rows in periods[first : until + 1])
            cuts.append(Timeline(end.unit, periods[first][0], periods[until][0], end, old))
    return cuts


def _fair(periods: _Counts) -> list[Timeline]:
    """The cuts that leave a fair number of old labels, and two periods to judge on."""
    least = min(_OLD_LABELS / 3, sum(rows for _, rows in periods) / 5)
    judged = [c for c in _cuts(periods) if len(periods) > 3 and c.train_until <= periods[-4][0]]
    return [cut for cut in judged if cut.old_labels >= least]


def starter_model() -> Starter:
    if _has_gpu():
        return Starter(
            "roberta-base", "FacebookAI/roberta-base", "2e-5", "5e-5", 50_000, "there is a GPU"
        )
    source, why = "google/bert_uncased_L-2_H-128_A-2", "there is no GPU that torch can use"
    return Starter("small", source, "3e-4", "2e-4", 4000, why, max_length=128)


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
