"""A dated task's file to its history."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worthit.doubts.checks import find_doubts
from worthit.files.labels import renamed_metric
from worthit.files.merging import ACCEPTED
from worthit.files.picks import UNCERTAIN
from worthit.files.rows import reading_notes
from worthit.files.sources import task_source
from worthit.study import entries
from worthit.study.errors import InputError, refuse_doubts
from worthit.study.periods import Period, Unit, indexes
from worthit.tasks import logged, splits
from worthit.tasks.arrival import with_known
from worthit.tasks.history import History, Parts
from worthit.tasks.parts import Part
from worthit.tasks.returned import marked, read_with_picks
from worthit.tasks.spans import check_resolution, in_unit, span
from worthit.tasks.splits import TEST, TRAIN, VALIDATION, overlap, with_units

Mask = NDArray[np.bool_]


def load_dated(
    entry: entries.TaskEntry,
    metric: str,
    unit: Unit,
    scores_all: bool,
    columns: Sequence[str],
    served: str | None,
    confidences: Sequence[str],
) -> History:
    place = f"task {entry.name!r}"
    source = task_source(entry, entry.file, "date", extras=columns, logged=served)
    source = replace(source, optional=tuple(confidences))
    rows = read_with_picks(source)
    check_resolution(place, rows.resolution, unit)
    table, notes = with_units(rows.table), reading_notes(rows)
    keys_labelled = table["key"].filter(table["label"].is_valid()).to_numpy()
    table, periods, train_until = _in_span(table, entry, unit, notes)
    refuse_doubts(find_doubts(rows, source, table))
    if entry.corrections:
        notes.append(
            f"{pc.sum(table[ACCEPTED]).as_py():,} empty label(s) are read as accepted predictions. "
            "Errors that nobody noticed count as right, which flatters the logged model."
        )
    table = with_known(rows, table, entry, unit, notes)
    if entry.corrections:  # a young row has lost its label
        keys_labelled = table["key"].filter(table["label"].is_valid()).to_numpy()
    # Whether a row's text stood in an earlier period, even in a row that the sample leaves out.
    table = table.append_column("repeat", [_repeats(table["key"].to_numpy(), periods)])
    sampled = _sample(table, periods, entry.rows_per_period)
    if not sampled.all():
        table, periods = table.filter(sampled).combine_chunks(), periods[sampled]
        notes.append(
            f"each period is sampled down to {entry.rows_per_period:,} rows, which leaves out "
            f"{int((~sampled).sum()):,}. Counts of labels are those of the sample."
        )
    table, answered = logged.match(table, columns, source, place, notes)
    table = logged.with_confidences(table, confidences, place)

    keys, labelled = table["key"].to_numpy(), table["label"].is_valid().to_numpy()
    later = periods > train_until.index
    # Rows that were picked for being hard would make every classifier look worse than it is.
    hard = labelled & marked(Part(table, np.arange(len(table)), True), UNCERTAIN)
    sides, kept = _sides(table, periods, labelled, hard, entry, notes)
    scorable = labelled & answered & ~hard & ~table["unsettled"].to_numpy()
    if count := int((labelled & ~answered).sum()):
        notes.append(
            f"{count:,} labelled row(s) have no logged prediction, so they are not scored."
        )
    masks = {
        "train": kept & (sides == TRAIN),
        "validation": kept & (sides == VALIDATION),
        "test": kept & (sides == TEST) & scorable,
        "labelled": labelled,
        "scorable": scorable,
    }
    masks["fresh"] = later & (labelled if scores_all else masks["train"])
    masks["scored"] = later & (scorable if scores_all else masks["test"])

    parts: dict[str, Parts] = {name: {} for name in (*masks, "pool", "unlabelled")}
    waiting = ~np.isin(keys, keys_labelled)
    # Unlabelled text of a held-out group would teach a classifier its test authors.
    may_pool = (sides == TRAIN) | (table["group"].is_null().to_numpy() & (entry.split is None))
    present = [Period(unit, int(index)) for index in np.unique(periods)]
    for period in present:
        now = periods == period.index
        whole, same = Part.of(table, now & labelled), dict[bytes, Part]()
        for name, mask in masks.items():
            if (chosen := mask[whole.index]).any():
                parts[name][period] = same.setdefault(chosen.tobytes(), whole.where(chosen))
        if (now & waiting).any():
            parts["unlabelled"][period] = Part.of(table, now & waiting, labelled=False)
        if period > train_until:
            if not scores_all:
                held_out = np.isin(keys, keys[kept & (sides != TRAIN) & (periods <= period.index)])
                now &= ~held_out & np.where(labelled, masks["train"], may_pool)
            if now.any():
                parts["pool"][period] = Part.of(table, now, labelled=False)
    if entry.split is not None and not any(p and p <= train_until for p in parts["validation"]):
        notes.append("the split column names no validation rows, so a tenth of train serves.")
        _validate_on_a_tenth(parts, train_until)
    tested = {*parts["test"], *parts["scored"]}
    if untested := [str(period) for period in present if period not in tested]:
        notes.append(f"no test rows in {', '.join(untested)}, so no score there.")
    return History(
        str(entry.name),
        renamed_metric(metric, rows.renamed, entry.rename),
        entry.in_average is not False,
        parts["train"],
        parts["validation"],
        parts["test"],
        (entry.finetune,),
        notes,
        parts["pool"],
        parts["fresh"],
        parts["scored"],
        scores_all,
        None if sampled.all() else entry.rows_per_period,
        train_until=train_until,
        labelled=parts["labelled"],
        scorable=parts["scorable"],
        unlabelled=parts["unlabelled"],
        source=source,
        columns=rows.columns,
        separator=source.separator,
        late=entry.is_late,
    )


def _in_span(
    table: pa.Table, entry: entries.TaskEntry, unit: Unit, notes: list[str]
) -> tuple[pa.Table, NDArray[np.int64], Period]:
    """The rows from `start` to `end`, the index of each one's period, and `train_until`."""
    place, periods = f"task {entry.name!r}", indexes(table["day"].to_numpy(), unit)
    present = [Period(unit, int(index)) for index in np.unique(periods)]
    start, end = span(place, present, entry.start, entry.end, unit)
    present = [period for period in present if start <= period <= end]
    if entry.train_until is None:
        train_until = present[0]
        notes.append(f"`train_until` is not set, so the old labels are those of {train_until}.")
    else:
        train_until = in_unit(entry.train_until, unit, f"{place}: train_until", last=True)
    if not present[0] <= train_until <= max(end, present[-1]):
        raise InputError(
            f"{place}: train_until = {train_until} is outside the task's periods, "
            f"{present[0]} to {present[-1]}. Choose one of them."
        )
    inside = (periods >= start.index) & (periods <= end.index)
    if outside := int((~inside).sum()):
        notes.append(f"{outside:,} row(s) are left out: they are not from {start} to {end}.")
        table, periods = table.filter(inside).combine_chunks(), periods[inside]
    return table, periods, train_until


def _repeats(keys: splits.Hashes, periods: NDArray[Any]) -> Mask:
    """Mark the rows whose text stood in an earlier period."""
    order = np.argsort(periods, kind="stable")
    _, first, inverse = np.unique(keys[order], return_index=True, return_inverse=True)
    repeats = np.empty(len(keys), bool)
    repeats[order] = periods[order] > periods[order][first][inverse]
    return repeats


def _sample(table: pa.Table, periods: NDArray[Any], size: int | None) -> Mask:
    """So many labelled rows of each period, and as many without a label."""
    if size is None:
        return np.ones(len(table), bool)
    runs = 2 * periods + table["label"].is_valid().to_numpy()
    places = splits.position(table["text_hash"].to_numpy(), seed=2**32 + 2)
    ranks = table.append_column("run", [runs]).append_column("place", [places])
    order = pc.sort_indices(
        ranks, [(name, "ascending") for name in ("run", "place", "day", "label", "unit")]
    ).to_numpy()
    chosen = np.empty(len(table), bool)
    chosen[order] = np.arange(len(order)) - np.searchsorted(runs[order], runs[order]) < size
    return chosen


def _sides(
    table: pa.Table,
    periods: NDArray[Any],
    labelled: Mask,
    only_trains: Mask,
    entry: entries.TaskEntry,
    notes: list[str],
) -> tuple[NDArray[Any], Mask]:
    """Each row's side, and the labelled rows that are no copy of a text on another."""
    kept = labelled.copy()
    if entry.split is not None:
        sides = splits.named_sides(table["split"].to_pylist(), labelled, f"task {entry.name!r}")
        sides[only_trains] = TRAIN
        notes += overlap(table, sides, labelled)
        return sides, kept
    keys, sides = table["key"].to_numpy(), splits.hash_sides(table["unit"].to_numpy())
    sides[only_trains] = TRAIN
    kept[labelled] = ~splits.later_copies(keys[labelled], periods[labelled], sides[labelled])
    if copies := int((labelled & ~kept).sum()):
        notes.append(f"{copies:,} row(s) dropped: a copy of a text on another side.")
    return sides, kept


def _validate_on_a_tenth(parts: dict[str, Parts], train_until: Period) -> None:
    for period in [p for p in parts["train"] if p and p <= train_until]:
        parts["train"][period], tenth = splits.hold_out_tenth(parts["train"][period], True)
        parts["validation"] |= {period: tenth} if len(tenth) else {}
    parts["validation"] = dict(sorted(parts["validation"].items(), key=lambda item: str(item[0])))
