"""What guessing would score: always one label, or labels at random."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from worthit.scores.scoreboard import Scoreboard
from worthit.stats.gain import Measure, contrast
from worthit.stats.metrics import Floats
from worthit.study.periods import Period
from worthit.tasks.history import History
from worthit.tasks.parts import Part


def guessing(board: Scoreboard, task: str, parts: Sequence[Part], priced: bool = False) -> Floats:
    """Return the score on each part of the one way of guessing that does best on them all.

    The ways are each constant, and labels at random: evenly, or as often as each occurs there.
    """
    scores = []
    for part in parts:
        gold = board.predictions.gold(task, part)
        if priced:  # no random guess loses less than the best constant
            codes = range(len(board.predictions.labels[task]))
            scores.append(np.array([board.constant(task, gold, code) for code in codes]))
            continue
        metric = board.metric(task, gold)
        counts = np.bincount(gold, minlength=metric.classes).astype(np.float64)
        chances = np.vstack(
            [np.eye(len(counts)), (counts > 0) / (counts > 0).sum(), counts / len(gold)]
        )
        scores.append(metric.from_counts(chances * counts, chances * len(gold), counts[None]))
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
