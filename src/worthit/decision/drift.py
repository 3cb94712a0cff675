"""What drifted, so that a verdict makes sense: scores, label shares, classes and words."""

from collections import Counter
from dataclasses import replace
from itertools import compress
from statistics import fmean

import numpy as np

from worthit.decision.ageing import ageing
from worthit.decision.new_words import new_words
from worthit.decision.outlook import outlook
from worthit.files.picks import UNCERTAIN
from worthit.replay.plan import Plan
from worthit.scores.gains import gain_row
from worthit.scores.results import Drift, LabelDrift
from worthit.scores.scoreboard import Answers, Scoreboard
from worthit.stats.gain import slope
from worthit.stats.label_sets import (
    labels_in,
)
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.returned import marked


def drift(plan: Plan, task: History, board: Scoreboard, store: Store) -> Drift:
    baseline, served = plan.baseline.name, plan.choices[task.name].served
    old = [period for period in task.periods if not task.is_later(period)]
    answers = _before(plan, task, board) or board.joined([(task.name, p) for p in old], baseline)
    before = measure.mean if (measure := board.over(task.name, baseline, old)) else None
    if answers and task.name in plan.like_later:
        metric = board.metric(task.name, answers.gold)
        before = fmean(metric.score(answers.gold, said) for said in answers.by_seed.values())
    # Scores on test parts and on whole periods do not lie on one line: they are resampled apart.
    system, since = (
        ("keep", [*served])
        if task.scores_all
        else (baseline, old[-1:] + [p for p in task.periods if task.is_later(p)])
    )
    known = {p: m for p in since if p and (m := board.measure(task.name, system, p))}
    line = [p.index for p in known], [*known.values()], board.weights(task.name, "keep", [*known])
    words = new_words(task) if plan.study.report.new_words else None
    return Drift(
        task=task.name,
        keep_before=before,
        slope=gain_row(slope(*line) if len(known) > 1 else None),
        shares=_shares(task),
        labels=_labels(task, board, answers, served[-1]) if served else [],
        new_words=words,
        repeats=task.name in plan.like_later,
        ageing=ageing(plan, task.name, board),
        outlook=outlook(plan, task, store, words),
    )


def _before(plan: Plan, task: History, board: Scoreboard) -> Answers | None:
    """Return what `keep` said of the old rows that are like later ones, where texts recur."""
    served = plan.like_later.get(task.name, {})
    said = {seed: board.predictions.said(task.name, each) for seed, each in served.items()}
    if not (known := {seed: codes for seed, codes in said.items() if codes is not None}):
        return None
    rows = next(iter(served.values())).rows
    return Answers(board.predictions.gold(task.name, rows), rows.column("unit"), known, False)


def _shares(task: History) -> dict[str, dict[str, float]]:
    counts: dict[str, Counter[str]] = {}
    for side in (task.train, task.validation, task.test):
        for period, part in side.items():
            if fair := labels_in(compress(part.labels, ~marked(part, UNCERTAIN)), task.separator):
                counts.setdefault(str(period), Counter()).update(fair)
    labels = sorted({label for found in counts.values() for label in found})
    return {
        period: {label: counts[period][label] / counts[period].total() for label in labels}
        for period in sorted(counts)
    }


def _labels(
    task: History, board: Scoreboard, before: Answers | None, last: Period
) -> list[LabelDrift]:
    labels = board.predictions.classes(task.name)
    after = board.joined([(task.name, last)], "keep")

    def f1(code: int, found: Answers | None) -> float | None:
        if found is None:
            return None
        if (
            code
            not in (metric := board.predictions.metric(task.name, found.gold, "macro-f1")).averaged
        ):
            return None
        metric = replace(metric, averaged=(code,))
        return float(np.mean([metric.score(found.gold, said) for said in found.by_seed.values()]))

    def change(row: LabelDrift) -> float:
        if row.after is None:
            return np.inf
        return -np.inf if row.before is None else row.after - row.before

    rows = [
        LabelDrift(label=label, before=f1(code, before), after=f1(code, after))
        for code, label in enumerate(labels)
    ]
    return sorted((row for row in rows if (row.before, row.after) != (None, None)), key=change)
