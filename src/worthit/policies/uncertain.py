"""`uncertain`: label the rows that the classifier in service was least sure of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from worthit.policies.fresh_labels import FreshLabels
from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class Uncertain(Term):
    word, example, slot = "uncertain", "fresh-labels:200+uncertain", "choice"
    asks = ("training", "probabilities")

    def conflict(self, others: Sequence[Term]) -> str | None:
        counted = any(isinstance(term, FreshLabels) and term.count for term in others)
        return None if counted else "uncertain needs a number of fresh labels to choose"

    def shape(self, update: Update, past: History) -> Update:
        labels = [
            replace(each, rows=past.fresh[each.period], pick=len(each.rows or ()), drawn=False)
            if each.drawn
            else each
            for each in update.labels
        ]
        return replace(update, labels=tuple(labels))

    def describe(self, unit: str) -> str:
        return "choosing those that the model is least sure of"
