"""What can be said of the last periods before their labels come."""

from collections import Counter

import numpy as np

from worthit.replay.plan import Plan
from worthit.replay.versions import Served
from worthit.scores.chances import chances_of
from worthit.scores.results import NewWord, Outlook
from worthit.stats.label_sets import (
    labels_in,
)
from worthit.stats.metrics import Floats
from worthit.stats.target import AnyTarget
from worthit.stats.unlabelled import Guess, Known, guess_accuracy, labels_needed
from worthit.store.store import Store
from worthit.study.periods import Period
from worthit.tasks.history import THIN_ROWS, History


def outlook(plan: Plan, task: History, store: Store, words: list[NewWord] | None) -> list[Outlook]:
    if task.name not in plan.watched:
        return []
    policy, closing = plan.watched[task.name]
    service = plan.served[task.name, str(policy)][plan.study.seeds[0]]
    past = [known for p, served in service.items() if p and (known := _known(p, served, store))]
    labels = {label for part in task.labelled.values() for label in task.labels_of(part)}
    found = []
    for period, served in closing.items():
        rows, shares, guess = len(task.pool[period]), {}, Guess()
        if served is not None:
            if (said := chances_of(served, store)) is None:
                continue
            target, chances = said
            counts = Counter(labels_in(target.answers(chances), task.separator))
            shares = {label: counts[label] / max(1, counts.total()) for label in target.labels}
            # A logged answer that is no label may be free text, which a report must not repeat.
            shares = {label: share for label, share in shares.items() if label in labels}
            # A classifier without probabilities is sure of everything.
            if len(chances) >= THIN_ROWS and target.confidence(chances).min() < 1:
                guess = guess_accuracy(period.index, _confidence(target, chances), past)
        own = [each.word for each in words or () if each.period == str(period)]
        found.append(
            Outlook(
                period=str(period),
                rows=rows,
                option=str(policy),
                shares=shares,
                estimate=guess.estimate,
                error=guess.error,
                last_accuracy=past[-1].accuracy if past else None,
                labels_needed=labels_needed(rows),
                new_words=None if words is None else own,
            )
        )
    return found


def _confidence(target: AnyTarget, chances: Floats) -> float:
    return 100 * float(target.confidence(chances).mean())


def _known(period: Period, served: Served, store: Store) -> Known | None:
    if (said := chances_of(served, store)) is None:
        return None
    target, chances = said
    right = served.rows.column("label") == np.array(target.answers(chances), object)
    return Known(period.index, len(right), _confidence(target, chances), 100 * float(right.mean()))
