"""When each row's label became known: at once, on a date of its own, or after a fixed delay."""

from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files.merging import ACCEPTED
from worthit.files.picks import RANDOM, UNCERTAIN
from worthit.files.rows import LABEL_DAY, Rows
from worthit.study.entries import TaskEntry
from worthit.study.errors import InputError
from worthit.study.periods import Period, Unit, indexes
from worthit.tasks.parts import NEVER, SETTLED, Part
from worthit.tasks.returned import marked

_CORRECTED = 0.9  # the share of corrections that have come when a prediction counts as accepted
_STRAY = 366  # days without a row, after which a date is taken for a stray one

Days = NDArray[np.int64]


def with_known(
    rows: Rows, table: pa.Table, entry: TaskEntry, unit: Unit, notes: list[str]
) -> pa.Table:
    """Add two columns to a table that was cut from the `rows`.

    `known` is the period at whose end a label is known, which `History.before` goes by.
    `unsettled` marks the periods whose labels are no fair sample yet.
    """
    days = table["day"].to_numpy().astype(np.int64)
    unsettled, known = np.zeros(len(table), bool), days + (entry.delay_days or 0)
    if entry.is_late:
        labelled, today = table["label"].is_valid().to_numpy(), _last_day(rows.table, days.max())
        picked = marked(Part(table, np.arange(len(table)), True), RANDOM, UNCERTAIN)
        if entry.label_date:
            given = _label_days(rows, table, entry, labelled)
            # A pick that came back is in hand, whatever became of its row in production.
            known = np.where(given < NEVER, np.maximum(given, days), np.where(picked, today, NEVER))
        if entry.corrections:
            accepted = table[ACCEPTED].to_numpy()
            picked = picked & ~accepted  # one that came back empty waits like any other row
            wait = _wait(entry, (known - days)[labelled & ~accepted & ~picked & (known < NEVER)])
            known = np.where(accepted & (known == NEVER), days + wait, known)
            table = _without_labels(table, labelled & ~picked & (days + wait > today), wait, notes)
        elif entry.label_date:
            unsettled = _unsettled(days, known, labelled, today, unit, notes)
        if count := int((table["label"].is_valid().to_numpy() & (known == NEVER)).sum()):
            notes.append(
                f"{count:,} label(s) have no date in {entry.label_date!r}, so they are not known "
                "yet. They are scored, and nothing trains on them."
            )
    periods = np.where(known == NEVER, NEVER, indexes(np.where(known == NEVER, days, known), unit))
    return table.append_column("known", [periods]).append_column("unsettled", [unsettled])


def _last_day(table: pa.Table, since: int) -> int:
    """Return the day on which the file was made, as far as its dates show."""
    columns = [table[name] for name in ("day", LABEL_DAY) if name in table.column_names]
    days = np.unique(np.concatenate([[since], *(each.drop_null() for each in columns)]))
    days = days[days >= since]
    return int(days[np.argmax(np.diff(days, append=NEVER) > _STRAY)])


def _label_days(rows: Rows, table: pa.Table, entry: TaskEntry, labelled: NDArray[Any]) -> Days:
    given: Days = table[LABEL_DAY].fill_null(NEVER).to_numpy().astype(np.int64)
    dated = labelled & (given < NEVER)
    early = np.flatnonzero(dated & (given < table["day"].to_numpy()))
    place = f"task {entry.name!r}: `label_date` (--label-date) is {entry.label_date!r}"
    if 2 * len(early) > dated.sum():
        raise InputError(
            f"{place}, but that is before the row's own date, {rows.columns['date']!r}, in "
            f"{rows.cite(table, early)} of {dated.sum():,}. A label cannot be known before its "
            "text exists. If the two columns have changed places, swap --date and --label-date."
        )
    if not dated.any():
        raise InputError(
            f"{place}, but no label has a date there, so none is known and nothing can be "
            "trained. Name another column, or drop it with --forget label-date."
        )
    return given


def _wait(entry: TaskEntry, corrected_after: Days) -> int:
    """Return the days after which a prediction that nobody corrected counts as accepted."""
    if entry.delay_days is not None or not len(corrected_after):
        return entry.delay_days or 0
    return int(np.quantile(corrected_after, _CORRECTED, method="inverted_cdf"))


def _without_labels(table: pa.Table, young: NDArray[Any], wait: int, notes: list[str]) -> pa.Table:
    """Drop the labels of young rows. Their corrections alone would make the model look wrong."""
    notes.append(
        f"a prediction counts as accepted after {wait:,} day(s) without a correction."
        + f" The {young.sum():,} younger row(s) are unlabelled." * bool(young.any())
    )
    labels = pa.array(np.where(young, None, table["label"].to_numpy()), pa.string())
    return table.set_column(table.column_names.index("label"), "label", labels)


def _unsettled(
    days: Days, known: Days, labelled: NDArray[Any], today: int, unit: Unit, notes: list[str]
) -> NDArray[np.bool_]:
    """Mark the last periods, if the file has labels only for those of their rows that were quick.

    The older half of the rows shows how many labels come in how many days. A file that also has
    the labels that are not known yet lacks none.
    """
    periods = indexes(days, unit)
    old = np.sort((known - days)[labelled & (days <= np.median(days[labelled]))])
    expected = np.searchsorted(old, today - days, side="right") / len(old)
    ever, since = (old < NEVER // 2).mean(), periods.max() + 1
    for period in np.unique(periods)[::-1]:
        own = periods == period
        come = (known[own & labelled] <= today).mean() if (own & labelled).any() else ever
        if expected[own].mean() >= SETTLED * come:
            break
        since = period
    if (labelled & (periods >= since)).any():
        notes.append(
            f"on {date.fromordinal(today)}, many labels from {Period(unit, int(since))} on had "
            "yet to come. Those that came quickly are no fair sample, so they are trained on, "
            "and not scored."
        )
    return np.asarray(periods >= since)
