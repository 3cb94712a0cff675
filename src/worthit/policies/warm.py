"""`warm`: go on from the classifier in service, on the new labels and as many earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class Warm(Term):
    word, example, slot = "warm", "fresh-labels:200+warm", "start"
    asks = ("resuming",)

    def conflict(self, others: Sequence[Term]) -> str | None:
        if any(term.slot == "trigger" for term in others):
            return "a trigger's challenger is trained anew, so it cannot go with warm"
        if any(term.slot == "model" and term.retrains for term in others):
            return "continuous training starts each update from a new checkpoint, so none is warm"
        labelled = any(term.slot == "labels" for term in others)
        return None if labelled else "a warm start needs new labels to go on with"

    def shape(self, update: Update, past: History) -> Update:
        return replace(update, warm=True)

    def describe(self, unit: str) -> str:
        return "going on from the weights in service"
