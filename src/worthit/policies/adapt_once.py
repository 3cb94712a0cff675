"""`adapt-once:C`: a lineage's checkpoint at `train_until`."""

from dataclasses import dataclass, replace

from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class AdaptOnce(Term):
    lineage: str
    word, example, pattern, slot, retrains = "adapt-once", "adapt-once:CHAIN", ".+", "model", False

    def shape(self, update: Update, past: History) -> Update:
        assert past.train_until is not None
        return replace(update, lineage=(self.lineage, past.train_until))

    def describe(self, unit: str) -> str:
        return "adapting the model once to your text"
