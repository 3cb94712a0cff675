"""`pick`: the rows to label next, in a file that can come back as it is."""

import codecs
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from worthit.files import picks
from worthit.files.blocks import Additions, Record, position
from worthit.files.formats import streams
from worthit.files.formats.documents import flattened
from worthit.files.formats.writers import Writer
from worthit.files.rows import Reading, Source
from worthit.jobs.outputs import read_probabilities
from worthit.policies.policy import KEEP, Policy
from worthit.replay.drift import serve_unlabelled
from worthit.replay.expand import make_plan
from worthit.replay.opening import Place, inputs_of, open_for_jobs
from worthit.replay.plan import Plan
from worthit.scores.chances import chances_of
from worthit.scores.results import Decision
from worthit.stats.unlabelled import labels_needed
from worthit.store.overwriting import is_unchanged
from worthit.store.store import Store
from worthit.study.errors import InputError, suggestion
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.history import History, thin_periods
from worthit.tasks.parts import Part
from worthit.tasks.returned import marked
from worthit.updating import acting


@dataclass(frozen=True)
class Picked:
    """What `pick` wrote. Its fields are those of `pick --json`."""

    task: str
    option: str
    period: str
    rows: int
    random: int
    uncertain: int
    candidates: int
    label_column: str
    notes: list[str]
    warnings: list[str]


def pick_rows(
    path: Path,
    place: Place,
    out: Path,
    task_name: str | None,
    option: str | None,
    count: int | None,
    device: str,
    period_name: str | None = None,
    force: bool = False,
) -> Picked:
    """Write the rows of one period that are to be labelled, and say which they are."""
    with open_for_jobs(path, place) as (study, store):
        # Picks that nobody has touched may be made again, though the study's glob reads them.
        again = is_unchanged(out) and any(r.file == out.name for r in picks.records_beside([out]))
        Writer(out, () if again else inputs_of(study), force)  # refuses before any work
        return _pick(
            path,
            make_plan(study, store),
            store,
            out,
            task_name,
            option,
            count,
            device,
            period_name,
            force,
        )


def _pick(
    path: Path,
    plan: Plan,
    store: Store,
    out: Path,
    task_name: str | None,
    option: str | None,
    count: int | None,
    device: str,
    period_name: str | None,
    force: bool,
) -> Picked:
    study = plan.study
    task, source = _dated_task(plan, task_name)
    if not task.unlabelled and source.corrections:
        raise InputError(
            f"Task {task.name!r} has nothing to pick: with `corrections`, an empty label is an "
            "accepted prediction, so every row has its label. Add new rows with their corrections, "
            "and ask again. To have young rows checked first, say how long a correction takes, as "
            "in --label-delay 30d."
        )
    if not task.unlabelled:
        raise InputError(
            f"Task {task.name!r} has no unlabelled rows to pick from, leaving aside copies of "
            f"labelled texts. Add new rows to {source}, with {task.columns['label']!r} empty."
        )
    period, thin_notes = _period_to_pick(task, period_name)
    decision = None if option else acting.decision_on(acting.findings_of(plan, store), task)
    name = option or _advised(plan, task, decision)
    policy, rows = acting.option_named(plan, task, name), _candidates(task, period)
    count, notes = _how_many(task, policy, period, len(rows), count)

    # The random rows come first, so that they are a fair sample of the period.
    picked_before = _picked_before(rows, path, source, out)
    places = splits.position(rows.column("text_hash"), study.seeds[0] + 2) + picked_before
    drawn = splits.lowest(places, picks.RANDOM_BESIDE if policy.picks_hard_rows else count)
    read = rows if policy.picks_hard_rows else rows.where(drawn)
    suggested, least_sure = _suggestions(
        plan, store, task, _suggesting(plan, task, policy, decision), period, read, device
    )
    marks = dict.fromkeys(rows.column("row")[drawn].tolist(), picks.RANDOM)
    if policy.picks_hard_rows:
        last = set(rows.column("row")[picked_before].tolist())
        rest = sorted((row for row in least_sure if row not in marks), key=last.__contains__)
        marks |= dict.fromkeys(rest[:count], picks.UNCERTAIN)

    if waiting := int(picked_before.sum()):
        notes.append(
            f"{waiting:,} row(s) were picked before and have no label yet. They come last."
        )
    chosen = rows.where(np.isin(rows.column("row"), list(marks)))
    warnings, origins = _write_picks(source, task.columns["label"], marks, suggested, out, force)
    _keep_record(path, task, period, chosen, marks, origins, out)
    by_mark = Counter(marks.values())
    counts = len(marks), by_mark[picks.RANDOM], by_mark[picks.UNCERTAIN], len(rows)
    about = task.name, str(policy), str(period)
    return Picked(*about, *counts, task.columns["label"], thin_notes + notes, warnings)


def _picked_before(rows: Part, study: Path, source: Source, out: Path) -> NDArray[np.bool_]:
    """Return which rows are out for labelling, but for those of a file that is being replaced."""
    away, freed = set[int](), set[int]()
    for record in picks.records_beside([*source.paths(), out]):
        if Path(record.study) == study.resolve():
            own = freed if record.file == out.name and out.exists() else away
            own.update(row[1] for row in record.rows)
    hashes, unlabelled = (
        rows.column("text_hash").tolist(),
        marked(rows, picks.RANDOM, picks.UNCERTAIN),
    )
    return np.array(
        [
            h in away or (is_marked and h not in freed)
            for h, is_marked in zip(hashes, unlabelled, strict=True)
        ],
        bool,
    )


def _keep_record(
    study: Path,
    task: History,
    period: Period,
    rows: Part,
    marks: dict[int, str],
    origins: set[str],
    out: Path,
) -> None:
    """Write the record beside the picks and beside their originals, where a reader will look."""
    assert task.source is not None
    sources = [p for p in task.source.paths() if any(o.startswith(str(p)) for o in origins)]
    days = task.unlabelled[period].column("day")
    columns = (rows.column(name).tolist() for name in ("text", "text_hash", "day", "row"))
    record = picks.PickRecord(
        study=str(study),
        file=out.name,
        sources=[path.name for path in sources],
        text=task.columns["text"].split(" + "),
        label=task.columns["label"],
        days=[int(days.min()), int(days.max())],
        rows=[
            [picks.fingerprint(t), h, day, marks[row]]
            for t, h, day, row in zip(*columns, strict=True)
        ],
    )
    for folder in picks.folders_of([out, *sources]):
        if os.access(folder, os.W_OK):
            record.write(folder)


def _dated_task(plan: Plan, name: str | None) -> tuple[History, Source]:
    if not (dated := [task for task in plan.tasks if task.source]):
        raise InputError("`pick` needs a dated task: one with a `file` of dates, texts and labels.")
    task = acting.task_named(dated, name)
    assert task.source is not None
    return task, task.source


def _period_to_pick(task: History, asked: str | None) -> tuple[Period, list[str]]:
    """Return the period to pick from, and a note for each later one that has only just begun."""
    waiting = {str(period): period for period in task.unlabelled if period}
    if asked is not None:
        if asked not in waiting:
            raise InputError(
                f"--period: {asked} has no unlabelled rows. {suggestion(asked, waiting)}"
            )
        return waiting[asked], []
    if not (later := [period for period in waiting.values() if task.is_later(period)]):
        raise InputError(
            f"Task {task.name!r} has no unlabelled rows after {task.train_until}. Add new ones, or "
            f"name an old period, as in --period {max(waiting.values())}."
        )
    sizes: Counter[Period | None] = Counter()
    for parts in (task.labelled, task.unlabelled):
        sizes.update({period: len(part) for period, part in parts.items()})
    thin = thin_periods({**sizes})
    chosen = max((period for period in later if period not in thin), default=max(later))
    return chosen, [
        f"{period} has only {sizes[period]:,} row(s) so far; --period {period} picks from them."
        for period in later
        if period > chosen
    ]


def _candidates(task: History, period: Period) -> Part:
    """Return one row for each unlabelled text, sharing the outlook's features where it can."""
    waiting = task.unlabelled[period]
    _, first = np.unique(waiting.column("key"), return_index=True)
    whole = task.pool.get(period, waiting) if task.scores_all else waiting
    return whole.where(np.isin(whole.index, waiting.index[first]))


def _advised(plan: Plan, task: History, decision: Decision | None) -> str:
    """Return the routine whose labels are picked. Otherwise people label only a check."""
    if decision is None or task.name not in plan.in_service:
        return decision.recommended if decision else str(KEEP)
    advice = decision.advice
    return (advice and not advice.labeller and advice.option) or str(KEEP)


def _suggesting(plan: Plan, task: History, policy: Policy, decision: Decision | None) -> Policy:
    """Return the option whose classifier suggests labels: under advice, one on all in hand."""
    if not (decision and decision.advice and decision.advice.train_with):
        return policy
    return acting.option_named(plan, task, decision.advice.train_with)


def _how_many(
    task: History, policy: Policy, period: Period, candidates: int, asked: int | None
) -> tuple[int, list[str]]:
    count, notes = asked or policy.budget or candidates, []
    if not policy.buys_labels:
        count = asked or labels_needed(candidates)
        within = "" if asked else ", to within 5 points of accuracy"
        notes.append(f"No labels are needed for training. These tell how the model fares{within}.")
        if not task.scores_all:
            notes.append(
                'For that, set score_on = "all". As it is, only a fifth of them is scored.'
            )
    if count + picks.RANDOM_BESIDE * policy.picks_hard_rows > candidates:
        notes.append(f"{period} has only {candidates:,} unlabelled text(s), so all are picked.")
    if done := len(task.labelled.get(period) or ()):
        notes.append(f"{period} has {done:,} labelled row(s) already. These come on top of them.")
    return count, notes


def _suggestions(
    plan: Plan, store: Store, task: History, policy: Policy, period: Period, rows: Part, device: str
) -> tuple[dict[int, str], list[int]]:
    """Return the classifier's answer for each row's number, and the numbers, least sure first."""
    assert task.train_until is not None
    plan, replay = acting.extended(plan, task)
    since = max(period, task.train_until + 1)
    version = replay.version(policy.without("trigger"), since, plan.study.seeds[0])
    if (served := serve_unlabelled(replay, version, rows, f"candidates of {period}")) is None:
        return {}, []
    acting.run_only(plan, store, device, [served.job.key, *version.keys])
    said, numbers = chances_of(served, store), served.rows.column("row")
    assert said is not None
    target, chances = said
    # By the stored probabilities, as in the replay, whose fits no price may change.
    by_doubt = numbers[target.least_sure(read_probabilities(store.folder(served.job.key))[1])]
    return dict(zip(numbers.tolist(), target.answers(chances), strict=True)), by_doubt.tolist()


def _write_picks(
    source: Source,
    label: str,
    marks: dict[int, str],
    suggested: dict[int, str],
    out: Path,
    force: bool,
) -> tuple[list[str], set[str]]:
    """Write the picked rows with all their columns. Return warnings, and where the rows stood."""
    # In the task's encoding, which it will be read back in. Excel knows UTF-8 only by its mark.
    encoding = codecs.lookup(source.encoding or "utf-8").name
    marks_utf8 = encoding == "utf-8" and streams.form_suffix(out) in (".csv", ".tsv")
    writer = Writer(out, (), force, "utf-8-sig" if marks_utf8 else encoding)
    added, origins = Additions(), set()
    reading, records = Reading(source), []
    for batch in reading:
        assert reading.latest is not None
        first, block = reading.latest
        if wanted := [row for row in batch["row"].to_pylist() if row in marks]:
            origins.add(block.origin)
            own = block.only([row - first for row in wanted]).records()
            for row, record in zip(wanted, own, strict=True):
                blank = _without_label(record, label, writer.is_tabular)
                records.append(added.to(blank, picked=marks[row], suggested=suggested.get(row)))
    if len(records) != len(marks):
        raise InputError(f"{source} changed while it was read. Wait until it is complete.")
    writer.survey(records.copy)
    writer.write([records])
    return added.warnings, origins


def _without_label(record: Record, label: str, tabular: bool) -> Record:
    """Return the record with an empty cell for its label, and without an earlier pick's columns."""
    mark = record.get(picks.PICKED, "absent")
    if picks.mark_of(mark) or mark in ("", None):
        record = {k: cell for k, cell in record.items() if k not in (picks.PICKED, picks.SUGGESTED)}
    has_a_place = position(label) or label in flattened(record) or ("[" in label and not tabular)
    return record | {label: None} if label in record or not has_a_place else record
