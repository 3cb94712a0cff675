"""`labelled-by:M`: take the fresh labels from another model's answers, and not from people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from worthit.policies.fresh_labels import FreshLabels
from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class LabelledBy(Term):
    model: str
    word, example, pattern = "labelled-by", "fresh-labels:all+labelled-by:MODEL", ".+"
    slot = "labeller"

    def conflict(self, others: Sequence[Term]) -> str | None:
        if any(term.slot == "trigger" for term in others):
            return "a trigger is scored on true labels, so it cannot go with labelled-by"
        labelled = any(isinstance(term, FreshLabels) for term in others)
        return None if labelled else "a labeller needs a number of fresh labels to give"

    def sees(self, past: History) -> History:
        return past.labelled_by(self.model)

    def shape(self, update: Update, past: History) -> Update:
        return replace(update, labeller=self.model)

    def describe(self, unit: str) -> str:
        return f'with "{self.model}" as the labeller'
