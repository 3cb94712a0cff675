"""Whether a task's parts can carry a study: refusals before training, and warnings."""

from collections import Counter

import numpy as np

from worthit.stats.bootstrap import FEW_EXAMPLES, FEW_GROUPS
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Period
from worthit.study.words import quoted
from worthit.tasks.history import THIN_ROWS, History


def check_task(task: History, validates: bool = True) -> list[str]:
    """Raise InputError if the task cannot run; otherwise return what to warn of.

    `validates`: some model is fine-tuned, and so holds validation rows out.
    """
    until = f" up to {task.train_until}" if task.train_until else ""
    remedy = "Add rows" + (", or choose a later `train_until`." if task.train_until else ".")
    if task.late and not task.old(task.train) and any(not task.is_later(p) for p in task.train):
        raise InputError(
            f"task {task.name!r}: no label is known by the end of {task.train_until}, so the delay "
            "leaves nothing to train on. Choose a later `train_until` (--train-until), or check "
            "`label_delay` (--label-delay) or `label_date` (--label-date)."
        )
    for side, parts in [
        (f"train part{until}", task.old(task.train)),
        (f"validation part{until}", task.old(task.validation)),
        ("test part", list(task.test.values())),
    ]:
        if not any(parts) and (validates or not side.startswith("validation")):
            raise InputError(f"task {task.name!r}: the {side} is empty. {remedy}")
    known = {label for part in task.old(task.train) for label in task.labels_of(part)}
    if len(known) < 2:
        raise InputError(
            f"task {task.name!r}: the train part{until} has one class only, "
            f"{min(known, default='')!r}. A classifier needs two labels or more. "
            f"Check the `label` column. {remedy}"
        )
    validated = {label for part in task.old(task.validation) for label in task.labels_of(part)}
    tested = {label for part in task.test.values() for label in task.labels_of(part)}
    for side, labels in [("validation", validated), ("test", tested)]:
        if not labels & known and (validates or side == "test"):
            raise InputError(
                f"task {task.name!r}: no label of the {side} part ({quoted(sorted(labels))}) "
                f"is in the train part ({quoted(sorted(known))}). Check the `label` column."
            )
    if task.metric.startswith("f1:") and task.metric[3:] not in tested:
        raise InputError(
            f"task {task.name!r}: metric {task.metric!r} names a label that no test row has. "
            + suggestion(task.metric[3:], sorted(tested))
        )

    notes = [*task.notes, *_late_labels(task, known), *_small_tests(task, known)]
    notes += _contradictions(task)
    old = [period for period in task.thin if not task.is_later(period)]
    if thin := old + [period for period in task.scored if period not in task.replayed]:
        notes.append(
            f"under {THIN_ROWS} rows to score{_in(thin)}, far fewer than in other periods. "
            "So thin a period enters no verdict, mean or slope."
        )
    return [f"Task {task.name!r}: {note}" for note in notes]


def _in(periods: list[Period | None]) -> str:
    named = [str(period) for period in periods if period is not None]
    if len(named) > 6:
        return f" in {len(named)} periods from {named[0]} to {named[-1]}"
    return f" in {', '.join(named)}" if named else ""


def _contradictions(task: History) -> list[str]:
    table = next(iter(task.train.values())).table.select(["key", "label"]).drop_null()
    kinds = table.group_by("key").aggregate([("label", "count_distinct")])["label_count_distinct"]
    if not (count := int((kinds.to_numpy() > 1).sum())):
        return []
    return [
        f"{count:,} text(s) stand more than once with different labels. No classifier gets all of "
        "those rows right: check for relabelled rows, or for several labels to a text."
    ]


def _late_labels(task: History, known: set[str]) -> list[str]:
    first: dict[Period | None, set[str]] = {}
    seen = set(known)
    for when in sorted({*task.train, *task.test}, key=str):
        parts = [found[when] for found in (task.train, task.validation, task.test) if when in found]
        if new := {label for part in parts for label in task.labels_of(part)} - seen:
            first[when] = new
            seen |= new
    return [
        f"the label(s) {quoted(sorted(labels))}, first seen{_in([when]) or ' outside train'}, "
        "are not among the old training labels. A classifier without them scores 0 on them."
        for when, labels in first.items()
    ]


def _small_tests(task: History, known: set[str]) -> list[str]:
    parts = {period: task.test[period] for period in task.periods}
    if task.scores_all and task.replayed:
        parts = {period: task.scored[period] for period in task.replayed}
    counts = {when: Counter(task.labels_of(part)) for when, part in parts.items()}
    notes = []
    if lacking := {when: known - set(c) for when, c in counts.items() if known - set(c)}:
        notes.append(
            f"the test part{_in(list(lacking))} lacks some of the labels "
            f"{quoted(sorted(set().union(*lacking.values())))}; macro averages leave "
            "those out there."
        )
    rare = {when: {k for k, n in c.items() if n < FEW_EXAMPLES} for when, c in counts.items()}
    if thin := [when for when in rare if rare[when]]:
        labels = set().union(*rare.values())
        some = "" if all(rare[when] == labels for when in thin) else "one or more of "
        notes.append(
            f"under {FEW_EXAMPLES} test examples of {some}{quoted(sorted(labels))}"
            f"{_in(thin)}, so the intervals are too narrow."
        )
    groups = {when: len(np.unique(part.column("unit"))) for when, part in parts.items()}
    if few := [when for when, count in groups.items() if count < FEW_GROUPS]:
        notes.append(
            f"the test rows hold under {FEW_GROUPS} groups or distinct texts{_in(few)}, "
            "so the intervals are too narrow."
        )
    if task.metric.startswith("f1:") and (
        absent := [when for when, found in counts.items() if task.metric[3:] not in found]
    ):
        notes.append(
            f"no test row{_in(absent)} has the label {task.metric[3:]!r}, so every model scores 0 "
            "there, which dilutes every gain. Choose a longer `period`."
        )
    return notes
