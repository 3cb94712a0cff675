"""`switch:M`: another model."""

from dataclasses import dataclass, replace

from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class Switch(Term):
    model: str
    word, example, pattern, slot, retrains = "switch", "switch:MODEL", ".+", "model", False
    asks = ()

    def shape(self, update: Update, past: History) -> Update:
        return replace(update, model=self.model)

    def describe(self, unit: str) -> str:
        return f"switching to {self.model}"
