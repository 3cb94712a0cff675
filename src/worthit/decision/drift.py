"""What drifted, so that a verdict makes sense: scores, label shares, classes and words."""

from collections import Counter
from itertools import compress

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
from worthit.stats.metrics import Metric
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.returned import marked


def drift(plan: Plan, task: History, board: Scoreboard, store: Store) -> Drift:
    baseline, served = plan.baseline.name, plan.choices[task.name].served
    old = [period for period in task.periods if not task.is_later(period)]
    before = board.over(task.name, baseline, old)
    # Scores on test parts and on whole periods do not lie on one line: they are resampled apart.
    system, since = (
        ("keep", [*served])
        if task.scores_all
        else (baseline, old[-1:] + [p for p in task.periods if task.is_later(p)])
    )
    points = [(p.index, m) for p in since if p and (m := board.measure(task.name, system, p))]
    words = new_words(task) if plan.study.report.new_words else None
    return Drift(
        task=task.name,
        keep_before=before.mean if before else None,
        slope=gain_row(slope(*zip(*points, strict=True)) if len(points) > 1 else None),
        shares=_shares(task),
        labels=_labels(task, board, baseline, old, served[-1]) if served else [],
        new_words=words,
        ageing=ageing(plan, task.name, board),
        outlook=outlook(plan, task, store, words),
    )


def _shares(task: History) -> dict[str, dict[str, float]]:
    counts: dict[str, Counter[str]] = {}
    for side in (task.train, task.validation, task.test):
        for period, part in side.items():
            if fair := list(compress(part.labels, ~marked(part, UNCERTAIN))):
                counts.setdefault(str(period), Counter()).update(fair)
    labels = sorted({label for found in counts.values() for label in found})
    return {
        period: {label: counts[period][label] / counts[period].total() for label in labels}
        for period in sorted(counts)
    }


def _labels(
    task: History, board: Scoreboard, baseline: str, old: list[Period | None], last: Period
) -> list[LabelDrift]:
    labels = board.predictions.labels[task.name]
    before = board.joined([(task.name, period) for period in old], baseline)
    after = board.joined([(task.name, last)], "keep")

    def f1(code: int, found: Answers | None) -> float | None:
        if found is None or code not in found.gold:
            return None
        metric = Metric("macro-f1", len(labels), (code,))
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
