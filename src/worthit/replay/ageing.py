"""The jobs that measure ageing: a classifier for each period, all with as many labels."""

from statistics import median

from worthit.policies.term import Labels, Update
from worthit.replay.lineage import Model
from worthit.replay.versions import Replay, Served
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.parts import Part

MOST_LABELS = 1000
OLDEST = 12  # periods, which keeps the jobs linear in the length of the history

Ages = dict[Period, dict[Period | None, Served]]  # by period of training, and of test


def ageing_jobs(replay: Replay, model: Model, seed: int) -> tuple[int, Ages]:
    """Add the jobs. Their number of labels follows from the old periods, so it never changes."""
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
