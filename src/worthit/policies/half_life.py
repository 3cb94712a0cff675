"""`half-life:K`: halve a row's weight every K periods of age."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from worthit.policies.term import POSITIVE, Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class HalfLife(Term):
    periods: str
    word, example, pattern = "half-life", "fresh-labels:all+half-life:2", POSITIVE
    slot, asks = "forgetting", ("training", "weights")

    def conflict(self, others: Sequence[Term]) -> str | None:
        labelled = any(term.slot == "labels" for term in others)
        return None if labelled else "a half-life needs new labels to outweigh the old"

    def shape(self, update: Update, past: History) -> Update:
        if (newest := update.newest) is None:
            return update
        labels = [
            replace(each, weight=0.5 ** ((newest.index - each.period.index) / float(self.periods)))
            for each in update.labels
            if each.period
        ]
        return replace(update, labels=tuple(labels))

    def describe(self, unit: str) -> str:
        span = unit if self.periods == "1" else f"{self.periods} {unit}s"
        return f"halving the weight of older labels every {span}"
