"""`swapped`, for dates: days and months, or days and years, have changed places."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worthit.doubts.seen import Seen
from worthit.study.errors import Doubt

_EPOCH = 719163  # 1970-01-01, as `date.toordinal` counts
Numbers = NDArray[Any]


def check(seen: Seen) -> Iterator[Doubt]:
    if not seen.dated:
        return
    # All rows count, since a task's `start` and `end` may have been guessed from the wrong dates.
    table = seen.rows.table
    days = (table["day"].to_numpy() - _EPOCH).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.intp) + 12 * 1970, 12)
    month, day = month + 1, (days - months).astype(np.intp) + 1
    turnable = (day <= 12) & (day != month)
    if seen.rows.short_years and _years_for_days(year, day):
        yield Doubt(
            "swapped",
            f"Dates with two-digit years were read as running from {year.min()} to {year.max()}, "
            f"always on day {day.min()} to {day.max()} of a month. Day and year look swapped.",
            "If the year comes first, add --date-format %y/%m/%d or the like (`date_format`).",
        )
        return
    wrong = np.full(len(days), _in_order_if_turned(year, month, day))
    for each in np.unique(year[turnable]):
        rows = year == each
        wrong[rows] |= _fills_gaps_if_turned(month[rows], day[rows])
    if len(rows := np.flatnonzero(wrong & turnable)):
        first = rows[0]
        yield Doubt(
            "swapped",
            f"Day and month look swapped where the day is 12 or less, in up to "
            f"{seen.rows.cite(table, rows)}: {days[first]} fits the other dates better as "
            f"{year[first]}-{day[first]:02}-{month[first]:02}. A spreadsheet does that to another "
            "country's dates.",
            "Export the file again with dates such as 2020-03-31, or correct --date-format.",
        )


def _years_for_days(year: Numbers, day: Numbers) -> bool:
    years, days = np.unique(year), np.unique(day)
    return bool(years[0] > 2000 and years[-1] < 2032 and len(years) > 2 * np.ptp(days) + 10)


def _in_order_if_turned(year: Numbers, month: Numbers, day: Numbers) -> bool:
    """Tell whether the file jumps about in time as it is read, and would not if turned."""
    as_read = year * 400 + month * 32 + day
    turned = np.where(day <= 12, year * 400 + day * 32 + month, as_read)
    jumps, fewer = (min((s > 0).sum(), (s < 0).sum()) for s in map(np.diff, (as_read, turned)))
    return bool(jumps >= 4 + 3 * fewer)


def _fills_gaps_if_turned(month: Numbers, day: Numbers) -> bool:
    """Tell whether a year's early days fall in the months of its late days only if turned."""
    late = np.bincount(month[day > 12], minlength=13)
    # Each date counts a few times at most, and never the 1st, which may stand for a whole month.
    dates, counts = np.unique((month * 32 + day)[(day > 1) & (day <= 12)], return_counts=True)
    months, days = np.divmod(dates, 32)
    if late.sum() < 20 or not len(dates):
        return False
    weights, share = counts.clip(max=3), late / late.max() + 0.02
    evidence = np.log(share[days] / share[months])
    # Of turned dates, hardly any can come from a month that has no rows.
    against = weights[evidence < -2].sum()
    return bool(weights @ evidence > 30 and weights[evidence > 2].sum() > 10 + 10 * against)
