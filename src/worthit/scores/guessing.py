"""What guessing would score: always one label, or labels at random."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import Measure, contrast
from worthit.stats.label_sets import (
    NONE,
)
from worthit.stats.metrics import Floats
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.parts import Part

_CONSTANTS = 30  # the commonest answers, among which one that loses least is sought


def guessing(board: Scoreboard, task: str, parts: Sequence[Part], priced: bool = False) -> Floats:
    """Return the score on each part of the one way of guessing that does best on them all.

    The ways are each constant, and labels at random: evenly, or as often as each occurs there.
    Where a row has several labels, giving them all takes the place of guessing evenly.
    """
    golds, scores = [board.predictions.gold(task, part) for part in parts], []
    common = [code for code, _ in Counter(np.concatenate(golds).tolist()).most_common(_CONSTANTS)]
    several = board.histories[task].separator is not None
    common += [board.predictions.code(task, NONE)] if several else []
    for gold in golds:
        metric = board.metric(task, gold)
        if priced:  # no random guess loses less than the best constant
            scores.append([board.constant(task, gold, code) for code in common])
        elif several and metric.kind == "accuracy":
            scores.append([100 * float((gold == code).mean()) for code in common])
        else:
            counts = np.bincount(metric.shared(gold, gold)[1], minlength=metric.classes).astype(
                float
            )
            even = np.ones_like(counts) if several else (counts > 0) / (counts > 0).sum()
            chances = np.vstack([np.eye(len(counts)), even, counts / len(gold)])
            each = metric.from_counts(chances * counts, chances * len(gold), counts[None])
            scores.append(each.tolist())
    table = np.array(scores)
    best: Floats = table[:, table.mean(axis=0).argmax()]
    return best


def beats(measure: Measure | None, level: float | None, alpha: float) -> bool | None:
    """Whether a score is above `level` by more than luck. Few seeds are no reason to doubt it."""
    if measure is None or level is None:
        return None
    found = contrast([(1, measure)])
    spread = np.sqrt((found.seed_variance or 0) + (found.example_variance or 0))
    return bool(found.gain - special.ndtri(1 - alpha) * spread > level + 1e-9)


class Commonest:
    """Where a model is no better than always guessing its commonest training label."""

    def __init__(self, task: History, board: Scoreboard) -> None:
        self._task, self._board = task, board
        counts = Counter(label for part in task.old(task.train) for label in part.labels)
        self.label = max(sorted(counts), key=counts.__getitem__)
        code = board.predictions.labels[task.name].index(self.label)
        golds = {p: board.predictions.gold(task.name, task.test[p]) for p in task.periods}
        self._scores = {
            period: board.metric(task.name, gold).score(gold, np.full_like(gold, code))
            for period, gold in golds.items()
        }

    def unbeaten_in(self, model: str) -> list[Period | None]:
        scores = {p: self._board.measure(self._task.name, model, p) for p in self._task.periods}
        return [p for p, own in scores.items() if own and own.mean <= self._scores[p] + 1e-9]

    def shows_no_learning(self, model: str) -> bool:
        """It is unbeaten in half the periods of the training labels, where drift is no excuse."""
        old = {period for period in self._task.periods if not self._task.is_later(period)}
        return bool(old) and 2 * len(old.intersection(self.unbeaten_in(model))) >= len(old)
