"""The jobs that show drift: how classifiers age, and the outlook for periods with few labels."""

from statistics import median

import numpy as np

from worthit.policies.policy import KEEP, Policy
from worthit.policies.term import Labels, Update
from worthit.replay.lineage import Model
from worthit.replay.versions import Replay, Served, Version
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.parts import Part

MOST_LABELS = 1000
OLDEST = 12  # periods, which keeps the jobs linear in the length of the history

Ages = dict[Period, dict[Period | None, Served]]  # by period of training, and of test
Watched = tuple[Policy, dict[Period, Served | None]]  # the option in use, and its predictions


def ageing_jobs(replay: Replay, model: Model, seed: int) -> tuple[int, Ages]:
    """Add a classifier for each period, all with as many labels, and return that number too.

    The number follows from the old periods, so it never changes.
    """
    history = replay.history
    old = [period for period in history.periods if not history.is_later(period)]
    tests: dict[Period | None, Part] = {p: history.test[p] for p in old}
    tests |= {period: history.scored[period] for period in history.replayed}
    size = min(MOST_LABELS, int(0.7 * median(map(len, history.old(history.train)))))
    ages: Ages = {}
    for made in filter(None, history.labelled):
        # Its classifier is trained once most of the period's labels have come.
        trained = Period(made.unit, history.labelled[made].settled)
        past = history.before(trained + 1)
        if not (part := past.fresh.get(made) or (past.train.get(made) if made in old else None)):
            continue
        later = [p for p in tests if p is not None and trained < p <= trained + OLDEST]
        rows = splits.draw(part, size, seed)
        if later and len(rows) == size and len(set(rows.labels)) > 1:
            update = Update(seed, (Labels(made, rows, fresh=True),), model.name)
            version = replay.train(update, f" from {size} labels of {made}")
            ages[made] = {p: replay.serve(version, tests[p], f"test of {p}") for p in later}
    return size, ages


def closing_jobs(replay: Replay, current: Policy | None, seed: int) -> Watched:
    """Add predictions on the last periods, which have too few labels to score."""
    # What a trigger has in service follows from labels, which these periods lack.
    policy = current if current is not None and current.trigger is None else KEEP
    history = replay.history
    return policy, {
        p: serve_unlabelled(
            replay, replay.version(policy, p, seed), history.pool[p], f"pool of {p}"
        )
        for p in history.closing
    }


def serve_unlabelled(replay: Replay, version: Version, rows: Part, where: str) -> Served | None:
    """Predict rows without labels. A logged model answers only those that it was logged for."""
    shown = version.fit.learner.shown(rows)
    if shown.labelled:
        rows = rows.where(np.array([answer is not None for answer in shown.labels]))
    return replay.serve(version, rows, where) if rows else None
