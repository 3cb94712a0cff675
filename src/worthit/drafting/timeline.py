"""What `ask` and `init` choose of a file's history: period, span, deployment and sample."""

import bisect
from dataclasses import dataclass

import numpy as np

from worthit.study.errors import InputError
from worthit.study.periods import UNITS, Period, Unit, finer, indexes
from worthit.tasks.spans import in_unit

FULL = 150  # labels: "about 200"
_SMALL, _ENOUGH = 30, 10
_FEWEST_PERIODS = 3  # the old labels, the first fresh ones, and a period to judge on
_STRAY_SHARE = 0.1

Counts = dict[int, int]  # rows by day, in order


@dataclass(frozen=True)
class Timeline:
    unit: Unit
    start: Period
    train_until: Period
    end: Period | None  # set only where stray dates follow
    labels: dict[Period, int]
    strays: int

    @property
    def old(self) -> list[int]:
        return [count for period, count in self.labels.items() if period <= self.train_until]

    @property
    def later(self) -> list[int]:
        return [count for period, count in self.labels.items() if period > self.train_until]


def usual(days: Counts) -> tuple[int, int]:
    """The first and last day, less a few rows beyond a long gap, as 1970 and 2099 are."""
    times, below = np.array(list(days)), np.cumsum(list(days.values())) / sum(days.values())
    spread = np.ptp(times[np.searchsorted(below, [0.25, 0.75])])
    gaps = np.flatnonzero(np.diff(times) > max(366, spread))
    first = max((times[at + 1] for at in gaps if below[at] < _STRAY_SHARE), default=times[0])
    last = min((times[at] for at in gaps if below[at] > 1 - _STRAY_SHARE), default=times[-1])
    return int(first), int(last)


def timeline(
    every: Counts,
    labelled: Counts,
    resolution: Unit,
    wanted: int,
    unit: Unit | None = None,
    train_until: Period | None = None,
) -> Timeline:
    """The longest period that gives `wanted` full ones, or else the one that gives the most."""
    first, last = usual(every)
    days = {day: rows for day, rows in labelled.items() if first <= day <= last}
    units = [u for u in reversed(UNITS) if not finer(u, resolution)]
    if train_until is not None:
        units = [u for u in units if not finer(train_until.unit, u)] or units
    by_unit = {each: _by_period(days, each) for each in ([unit] if unit else units)}
    for least in (FULL, _SMALL, _ENOUGH):
        full = {u: [p for p, n in found.items() if n >= least] for u, found in by_unit.items()}
        unit = max(full, key=lambda each: min(len(full[each]), wanted))
        wanted = _FEWEST_PERIODS + 1  # with so few labels, more periods would only be emptier
        if len(full[unit]) > _FEWEST_PERIODS:
            break
    assert unit is not None
    periods = full[unit]
    if train_until is not None:
        train_until = in_unit(train_until, unit, "--train-until", last=True)
        later = [p for p, n in by_unit[unit].items() if p > train_until and n >= _ENOUGH]
        if len(later) < 2 <= len(periods) - 1:
            raise InputError(
                f"The history is too short for a verdict: {len(later)} {unit}(s) with labels "
                f"follow {train_until}, and it takes two. Choose an earlier --train-until, or a "
                "shorter --period."
            )
    if len(periods) < _FEWEST_PERIODS:
        raise InputError(
            f"The history is too short for a verdict: {len(periods)} {unit}(s) have {_ENOUGH} "
            f"labels or more, and it takes {_FEWEST_PERIODS}. Add labelled rows from other dates, "
            "or check the column of dates (--date) and the --period."
        )
    return Timeline(
        unit,
        Period.of_day(first, unit),
        train_until or periods[round(len(periods) / 3) - 1],
        Period.of_day(last, unit) if last < max(every) else None,
        by_unit[unit],
        sum(rows for day, rows in every.items() if not first <= day <= last),
    )


def _by_period(days: Counts, unit: Unit) -> dict[Period, int]:
    periods, places = np.unique(indexes(np.array(list(days)), unit), return_inverse=True)
    counts = np.bincount(places, list(days.values()))
    return {Period(unit, int(p)): int(n) for p, n in zip(periods, counts, strict=True)}


def sample_size(sizes: list[int], most: int) -> int | None:
    """The rows for each period, in hundreds, that leave about `most` in all. None if all fit."""
    if sum(sizes) <= most:
        return None
    steps = range(100, max(sizes) + 100, 100)
    return steps[bisect.bisect_left(steps, most, key=lambda cap: sum(min(n, cap) for n in sizes))]
