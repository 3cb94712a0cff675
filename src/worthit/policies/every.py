"""`every:K`: update at the end of `train_until` + K, + 2K, and so on."""

from collections.abc import Sequence
from dataclasses import dataclass

from worthit.policies.term import COUNT, Term
from worthit.tasks.history import History


@dataclass(frozen=True)
class Every(Term):
    periods: str
    word, example, pattern, slot = "every", "fresh-labels:200+every:2", COUNT, "cadence"

    def conflict(self, others: Sequence[Term]) -> str | None:
        changes = any(term.retrains and term.slot in ("model", "labels") for term in others)
        return None if changes else "without new labels or continuous training, nothing is updated"

    def sees(self, past: History) -> History:
        assert past.end is not None and past.train_until is not None
        waited = (past.end.index - past.train_until.index) % int(self.periods)
        return past.before(past.end - waited + 1)

    def describe(self, unit: str) -> str:
        return f"retraining every {unit if self.periods == '1' else f'{self.periods} {unit}s'}"
