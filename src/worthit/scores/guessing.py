"""Where a classifier is no better than always guessing its commonest training label."""

from collections import Counter

import numpy as np

from worthit.scores.scoreboard import Scoreboard
from worthit.stats.metrics import Metric
from worthit.study.periods import Period
from worthit.tasks.history import History


class Guess:
    def __init__(self, task: History, board: Scoreboard) -> None:
        self._task, self._board = task, board
        counts = Counter(label for part in task.old(task.train) for label in part.labels)
        self.label = max(sorted(counts), key=counts.__getitem__)
        sheet = board.sheets[task.name]
        self._scores = {
            when: Metric.of(task.metric, sheet.labels, gold).score(
                gold, np.full_like(gold, sheet.labels.index(self.label))
            )
            for when, gold in sheet.gold.items()
        }

    def unbeaten_in(self, model: str) -> list[Period | None]:
        scores = {w: self._board.measure(self._task.name, model, w) for w in self._task.periods}
        return [w for w, own in scores.items() if own and own.mean <= self._scores[w] + 1e-9]

    def shows_no_learning(self, model: str) -> bool:
        """It is unbeaten in half the periods of the training labels, where drift is no excuse."""
        old = {when for when in self._task.periods if not self._task.is_later(when)}
        return bool(old) and 2 * len(old.intersection(self.unbeaten_in(model))) >= len(old)
