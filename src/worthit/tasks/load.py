"""A study's tasks as parts: train, validation, test and the unlabelled pool, period by period."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files.labels import unify
from worthit.files.rows import Reading, Rows, Source, read_rows
from worthit.study import entries
from worthit.study.errors import InputError
from worthit.study.periods import MONTHS, Period, Unit
from worthit.tasks import splits
from worthit.tasks.history import History, Parts
from worthit.tasks.parts import Part
from worthit.tasks.presets import load_preset
from worthit.tasks.spans import check_resolution, in_unit, span
from worthit.tasks.splits import TEST, TRAIN, VALIDATION


def load_tasks(listed: Sequence[entries.TaskEntry], usual_metric: str, unit: Unit) -> list[History]:
    tasks: list[History] = []
    for entry in listed:
        metric = entry.metric or usual_metric
        if entry.preset:
            tasks += _preset(entry, entry.preset, metric)
        elif entry.form == "dated":
            tasks.append(_dated(entry, "macro-f1" if metric == "official" else metric, unit))
        else:
            tasks.append(_own_splits(entry, "macro-f1" if metric == "official" else metric))
    names = [task.name for task in tasks] + list({t.parent for t in tasks if t.parent})
    for name, count in Counter([*names, "average"]).items():
        if count > 1:
            raise InputError(f"tasks: the name {name!r} is taken. Give each task its own.")
    return tasks


def reading_notes(read: Rows | Reading) -> list[str]:
    """What a user should know of how a file was read."""
    notes = [f"{count:,} row(s) dropped: {why}." for why, count in read.dropped.items() if count]
    guessed = [f"{r} = {read.columns[r]!r}" for r in sorted(read.guessed) if read.columns[r] != r]
    if guessed:
        notes.append(f"columns were guessed: {', '.join(guessed)}.")
    return notes + read.warnings


def _read(entry: entries.TaskEntry, files: Any, *roles: str) -> Rows:
    return read_rows(
        Source(
            files,
            text=entry.text,
            label=entry.label,
            date=entry.date,
            group=entry.group,
            split=entry.split,
            date_format=entry.date_format,
            encoding=entry.encoding,
            needs=frozenset({"text", "label", *roles}),
        )
    )


def _with_units(table: pa.Table) -> pa.Table:
    units = splits.units_of(table["group"].to_pylist(), table["key"].to_numpy())
    return table.append_column("unit", pa.array(units)).combine_chunks()


def _overlap(table: pa.Table, sides: NDArray[Any], labelled: NDArray[np.bool_]) -> list[str]:
    notes = []
    columns = {"key": "text", "unit": "group"} if table["group"].null_count < len(table) else None
    for column, what in (columns or {"key": "text"}).items():
        values = table[column].to_numpy()
        for side, other in combinations(splits.SIDES, 2):
            own, theirs = (values[labelled & (sides == which)] for which in (side, other))
            if count := int(np.isin(own, theirs).sum()):
                notes.append(
                    f"{count:,} {splits.SIDES[side]} row(s) overlap with {splits.SIDES[other]}: "
                    f"they share a {what}. The splits are kept as given, so scores may be too high."
                )
    return notes


def _dated(entry: entries.TaskEntry, metric: str, unit: Unit) -> History:
    place = f"task {entry.name!r}"
    rows = _read(entry, entry.file, "date")
    check_resolution(place, rows.resolution, unit)
    table, notes = _with_units(rows.table), reading_notes(rows)
    periods = table["month"].to_numpy() // MONTHS[unit]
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
    keys, labelled = table["key"].to_numpy(), table["label"].is_valid().to_numpy()
    kept = labelled.copy()
    if entry.split is not None:
        sides = splits.named_sides(table["split"].to_pylist(), labelled, place)
        notes += _overlap(table, sides, labelled)
    else:
        sides = splits.hash_sides(table["unit"].to_numpy())
        kept[labelled] = ~splits.later_copies(keys[labelled], periods[labelled], sides[labelled])
        if copies := int((labelled & ~kept).sum()):
            notes.append(f"{copies:,} row(s) dropped: a copy of a text on another side.")

    parts: dict[int, Parts] = {TRAIN: {}, VALIDATION: {}, TEST: {}}
    pool: Parts = {}
    # Unlabelled text of a held-out group would teach a classifier its test authors.
    may_pool = (sides == TRAIN) | (table["group"].is_null().to_numpy() & (entry.split is None))
    for period in present:
        now = periods == period.index
        for side, found in parts.items():
            if (chosen := now & kept & (sides == side)).any():
                found[period] = Part.of(table, chosen)
        if period > train_until:
            held_out = np.isin(keys, keys[kept & (sides != TRAIN) & (periods <= period.index)])
            chosen = now & ~held_out & np.where(labelled, kept & (sides == TRAIN), may_pool)
            if chosen.any():
                pool[period] = Part.of(table, chosen, labelled=False)
    pooled = sum(int((~labelled[part.index]).sum()) for part in pool.values())
    if unused := int((~labelled).sum()) - pooled:
        notes.append(
            f"{unused:,} unlabelled row(s) are in no pool: they are from {train_until} or before, "
            "or their text or group is held out."
        )
    if entry.split is not None and not any(p and p <= train_until for p in parts[VALIDATION]):
        notes.append("the split column names no validation rows, so a tenth of train serves.")
        for when in [p for p in parts[TRAIN] if p and p <= train_until]:
            parts[TRAIN][when], tenth = splits.hold_out_tenth(parts[TRAIN][when], stratified=True)
            parts[VALIDATION] |= {when: tenth} if len(tenth) else {}
        parts[VALIDATION] = dict(sorted(parts[VALIDATION].items(), key=lambda item: str(item[0])))
    if untested := [str(period) for period in present if period not in parts[TEST]]:
        notes.append(f"no test rows in {', '.join(untested)}, so no score there.")
    return History(
        str(entry.name),
        metric,
        entry.in_average is not False,
        parts[TRAIN],
        parts[VALIDATION],
        parts[TEST],
        (entry.finetune,),
        notes,
        pool,
        train_until=train_until,
    )


def _three_parts(train: Rows, validation: Rows | None, test: Rows) -> tuple[list[Parts], list[str]]:
    """Train, validation and test from files of their own, with one spelling for each label."""
    given = {TRAIN: train, VALIDATION: validation, TEST: test}
    files = {side: rows for side, rows in given.items() if rows is not None}
    notes = [
        f"{splits.SIDES[s]}: {note}" for s, rows in files.items() for note in reading_notes(rows)
    ]
    table = _with_units(pa.concat_tables(rows.table for rows in files.values()))
    sides = np.concatenate([np.full(len(rows.table), side) for side, rows in files.items()])
    spellings = table["label"].to_pylist()
    names = unify(dict.fromkeys(label for label in spellings if label is not None))
    labels = pa.array([names.get(label) for label in spellings], pa.string())
    table = table.set_column(table.schema.get_field_index("label"), "label", labels)
    labelled = table["label"].is_valid().to_numpy()
    if unlabelled := int((~labelled).sum()):
        notes.append(f"{unlabelled:,} row(s) dropped: no label.")
    parts = {side: Part.of(table, labelled & (sides == side)) for side in given}
    if validation is None:
        parts[TRAIN], parts[VALIDATION] = splits.hold_out_tenth(parts[TRAIN], stratified=True)
    by_period: list[Parts] = [{None: p} if len(p) else {} for p in parts.values()]
    return by_period, notes + _overlap(table, sides, labelled)


def _own_splits(entry: entries.TaskEntry, metric: str) -> History:
    (train, validation, test), notes = _three_parts(
        _read(entry, entry.train),
        None if entry.validation is None else _read(entry, entry.validation),
        _read(entry, entry.test),
    )
    return History(
        str(entry.name),
        metric,
        entry.in_average is not False,
        train,
        validation,
        test,
        (entry.finetune,),
        notes,
        about=entry.about,
    )


def _preset(entry: entries.TaskEntry, preset: str, metric: str) -> list[History]:
    tasks = []
    for task in load_preset(preset, entry.path, entry.only):
        (train, validation, test), notes = _three_parts(task.train, task.validation, task.test)
        tasks.append(
            History(
                task.name,
                task.official if metric == "official" else metric,
                entry.in_average is not False,
                train,
                validation,
                test,
                (task.finetune, entry.finetune),
                notes,
                parent=task.name.rpartition("/")[0] or None,
                about=Period.parse(task.about) if task.about else None,
            )
        )
    return tasks
