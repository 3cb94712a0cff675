"""`continuous:C`: a lineage's newest checkpoint. This is the paper's subject."""

from dataclasses import dataclass, replace

from worthit.policies.term import Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class Continuous(Term):
    lineage: str
    word, example, pattern, slot = "continuous", "continuous:CHAIN", ".+", "model"

    def shape(self, update: Update, past: History) -> Update:
        assert past.end is not None
        return replace(update, lineage=(self.lineage, past.end))

    def describe(self, unit: str) -> str:
        return f"continuous training on each {unit}'s text"
