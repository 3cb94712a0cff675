"""A study's tasks as parts: train, validation, test and the unlabelled pool, period by period."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from worthit.doubts.checks import find_doubts
from worthit.files.labels import renamed_metric, unify
from worthit.files.rows import Rows, read_rows, reading_notes
from worthit.files.sources import task_source
from worthit.stats.label_sets import (
    labels_in,
    respelt,
)
from worthit.study import entries
from worthit.study.errors import Doubts, InputError, refuse_doubts
from worthit.study.periods import Period, Unit
from worthit.tasks import splits
from worthit.tasks.dated import load_dated
from worthit.tasks.history import History, Parts
from worthit.tasks.parts import Part
from worthit.tasks.presets import load_preset
from worthit.tasks.splits import TEST, TRAIN, VALIDATION, overlap, with_units


def load_tasks(
    listed: Sequence[entries.TaskEntry],
    usual_metric: str,
    unit: Unit,
    scores_all: bool = False,
    logged: Sequence[str] = (),
    served: str | None = None,
    confidences: Sequence[str] = (),
) -> list[History]:
    """Read the tasks of a study.

    `logged` names the columns that hold a model's predictions, and `served` the baseline's.
    """
    tasks: list[History] = []
    doubts: list[str] = []
    for entry in listed:
        metric = entry.metric or usual_metric
        own = "macro-f1" if metric == "official" else metric
        try:
            if entry.preset:
                tasks += _preset(entry, entry.preset, metric)
            elif entry.form == "dated":
                tasks.append(load_dated(entry, own, unit, scores_all, logged, served, confidences))
            else:
                tasks.append(_own_splits(entry, own))
        except Doubts as error:
            doubts += [f"task {entry.name!r}, " * (len(listed) > 1) + line for line in error.lines]
    if doubts:
        raise Doubts(*doubts)
    names = [task.name for task in tasks] + list({t.parent for t in tasks if t.parent})
    for name, count in Counter([*names, "average"]).items():
        if count > 1:
            raise InputError(f"tasks: the name {name!r} is taken. Give each task its own.")
    return tasks


def _three_parts(
    train: Rows, validation: Rows | None, test: Rows, separator: str | None = None
) -> tuple[list[Parts], list[str]]:
    """Join files for train, validation and test, with one spelling for each label."""
    given = {TRAIN: train, VALIDATION: validation, TEST: test}
    files = {side: rows for side, rows in given.items() if rows is not None}
    notes = [
        f"{splits.SIDES[s]}: {note}" for s, rows in files.items() for note in reading_notes(rows)
    ]
    table = with_units(pa.concat_tables(rows.table for rows in files.values()))
    sides = np.concatenate([np.full(len(rows.table), side) for side, rows in files.items()])
    # A file that only numbers its classes takes their names from one that has them.
    named = _class_names(files.values())
    spellings = [named.get(label, label) for label in table["label"].to_pylist()]
    cells = dict.fromkeys(cell for cell in spellings if cell is not None)
    names = respelt(cells, unify(dict.fromkeys(labels_in(cells, separator))), separator)
    labels = pa.array([names.get(label) for label in spellings], pa.string())
    table = table.set_column(table.schema.get_field_index("label"), "label", labels)
    labelled = table["label"].is_valid().to_numpy()
    if unlabelled := int((~labelled).sum()):
        notes.append(f"{unlabelled:,} row(s) dropped: no label.")
    parts = {side: Part.of(table, labelled & (sides == side)) for side in given}
    if validation is None:
        parts[TRAIN], parts[VALIDATION] = splits.hold_out_tenth(parts[TRAIN], stratified=True)
    by_period: list[Parts] = [{None: p} if len(p) else {} for p in parts.values()]
    return by_period, notes + overlap(table, sides, labelled)


def _class_names(files: Iterable[Rows | None]) -> dict[str, str]:
    named = {number: name for rows in files if rows for number, name in rows.renamed.items()}
    return {} if named.keys() & named.values() else named


def _own_splits(entry: entries.TaskEntry, metric: str) -> History:
    files = (
        read_rows(task_source(entry, entry.train)),
        None if entry.validation is None else read_rows(task_source(entry, entry.validation)),
        read_rows(task_source(entry, entry.test)),
    )
    source = task_source(entry, entry.train)
    refuse_doubts(doubt for rows in files if rows for doubt in find_doubts(rows, source))
    (train, validation, test), notes = _three_parts(*files, source.separator)
    return History(
        str(entry.name),
        renamed_metric(metric, _class_names(files), entry.rename),
        entry.in_average is not False,
        train,
        validation,
        test,
        (entry.finetune,),
        notes,
        about=entry.about,
        separator=source.separator,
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
