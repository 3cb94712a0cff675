"""What `ask` and `init` guess of a file's history: period, span, deployment and sample."""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from worthit.files.inspection import Inspection
from worthit.replay.curve import FEWEST_PERIODS
from worthit.study.errors import InputError
from worthit.study.periods import DAYS, UNITS, Period, Unit, finer, indexes

FULL = 150  # labels: "about 200"
_SMALL, _ENOUGH = 30, 10
_FEWEST_PERIODS = 3  # the old labels, the first fresh ones, and a period to judge on
# Each replayed period refits every option on all the labels before it. Without a bound, the time
# would grow with the square of the history.
_MOST_REPLAYED = 12
_STRAY_SHARE = 0.1

Counts = dict[int, int]  # rows by day, in order


@dataclass(frozen=True)
class Timeline:
    """The periods of a file that a study reads."""

    start: Period
    last: Period  # that has rows
    end: Period | None  # the one before the first stray date that follows `last`, if any does
    labels: dict[Period, int]
    strays: int
    rows: dict[Period, int]  # labelled or not


def _usual(days: Counts) -> tuple[int, int]:
    """Return the first and last day, less a few rows beyond a long gap, as 1970 and 2099 are."""
    times, below = np.array(list(days)), np.cumsum(list(days.values())) / sum(days.values())
    spread = np.ptp(times[np.searchsorted(below, [0.25, 0.75])])
    gaps = np.flatnonzero(np.diff(times) > max(366, spread))
    first = max((times[at + 1] for at in gaps if below[at] < _STRAY_SHARE), default=times[0])
    last = min((times[at] for at in gaps if below[at] > 1 - _STRAY_SHARE), default=times[-1])
    return int(first), int(last)


def timeline(
    found: Inspection, unit: Unit, start: Period | None = None, end: Period | None = None
) -> Timeline:
    """Count the labels from `start` to `end`, which by default leave only stray dates out."""
    usual, rows = _usual(found.days), _by_period(found.days, unit)
    first = start.first(unit) if start else Period.of_day(usual[0], unit)
    bound = end.last(unit) if end else Period.of_day(usual[1], unit)
    labels = _by_period(found.labelled_days or found.days, unit)
    strays = [day for day in found.days if not usual[0] <= day <= usual[1]]
    return Timeline(
        first,
        max((period for period in rows if period <= bound), default=bound),
        next((period - 1 for period in rows if period > bound), None),
        {period: count for period, count in labels.items() if first <= period <= bound},
        sum(found.days[day] for day in strays if not first <= Period.of_day(day, unit) <= bound),
        {period: count for period, count in rows.items() if first <= period <= bound},
    )


def _full(labels: dict[Unit, dict[Period, int]], wanted: int) -> tuple[Unit, list[Period]]:
    """Choose the longest unit with `wanted` full periods, or else with the most, and list those."""
    for least in (FULL, _SMALL, _ENOUGH):
        full = {u: [p for p, n in found.items() if n >= least] for u, found in labels.items()}
        unit = max(full, key=lambda each: min(len(full[each]), wanted))
        wanted = _FEWEST_PERIODS + 1  # with so few labels, more periods would only be emptier
        if len(full[unit]) > _FEWEST_PERIODS:
            break
    return unit, full[unit]


def guess_unit(found: Inspection, wanted: int, train_until: Period | None) -> Unit:
    """Guess a period that the dates are exact enough for, and in which `train_until` fits."""
    units = [unit for unit in reversed(UNITS) if not finer(unit, found.resolution)]
    units = [
        unit for unit in units if not train_until or not finer(train_until.unit, unit)
    ] or units
    return _full({unit: timeline(found, unit).labels for unit in units}, wanted)[0]


def deployment(times: Timeline, given: Period | None, as_is: bool, delay: int | None) -> Period:
    """Return `train_until`, or refuse too short a history.

    By default it ends the first third, or leaves the latest periods of a long history to replay.
    """
    unit, periods = _full({times.start.unit: times.labels}, 1)
    if given is not None:
        later = [period for period, n in times.labels.items() if period > given and n >= _ENOUGH]
        if len(later) < 2 <= len(periods) - 1:
            remedy = "Choose an earlier --train-until"
            if as_is:
                remedy = "A classifier is scored only on what it did not learn from: add newer rows"
            raise InputError(
                f"The history is too short for a verdict: {len(later)} {unit}(s) with labels "
                f"follow {given}, and it takes two. {remedy}, or try a shorter --period."
            )
    if len(periods) < _FEWEST_PERIODS:
        raise InputError(
            f"The history is too short for a verdict: {len(periods)} {unit}(s) have {_ENOUGH} "
            f"labels or more. A replay takes {_FEWEST_PERIODS}, and advice takes {FEWEST_PERIODS}. "
            "Add labelled rows from other dates, "
            "or check the column of dates (--date) and the --period."
        )
    # It takes at least one whole period of labels that have come after a `delay` of some days.
    waited = min(math.ceil((delay or 0) / DAYS[unit]), len(periods) - _FEWEST_PERIODS)
    third, latest = round(len(periods) / 3) - 1, len(periods) - 1 - _MOST_REPLAYED - waited
    return given or periods[max(third, latest, waited)]


def _by_period(days: Counts, unit: Unit) -> dict[Period, int]:
    periods, places = np.unique(indexes(np.array(list(days)), unit), return_inverse=True)
    counts = np.bincount(places, list(days.values()))
    return {Period(unit, int(p)): int(n) for p, n in zip(periods, counts, strict=True)}


def sample_size(sizes: list[int], most: int) -> int | None:
    """Return the rows a period, in hundreds, that leave about `most` in all. None if all fit."""
    if sum(sizes) <= most:
        return None
    steps = range(100, max(sizes) + 100, 100)
    return steps[bisect.bisect_left(steps, most, key=lambda cap: sum(min(n, cap) for n in sizes))]
