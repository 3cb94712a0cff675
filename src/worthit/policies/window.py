"""`window:K`: train on the last K periods only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from worthit.policies.term import COUNT, Term, Update
from worthit.tasks.history import History, thin_periods


@dataclass(frozen=True)
class Window(Term):
    periods: str
    word, example, pattern, slot = "window", "fresh-labels:all+window:2", COUNT, "forgetting"

    def conflict(self, others: Sequence[Term]) -> str | None:
        labelled = any(term.slot == "labels" for term in others)
        return None if labelled else "a window needs new labels to take the place of the old"

    def shape(self, update: Update, past: History) -> Update:
        if (newest := update.newest) is None:
            return update
        # A few rows of a new period must not push a whole one out.
        rows = past.pool if any(each.self_labelled for each in update.labels) else past.labelled
        thin = thin_periods({p: len(part) for p, part in (past.labelled | rows).items()})
        thin += past.awaited if rows is past.labelled else []
        whole = [e.period for e in update.labels if e.is_new and e.period and e.period not in thin]
        before = max(whole, default=past.train_until or newest) - int(self.periods)
        recent = tuple(each for each in update.labels if each.period and each.period > before)
        return replace(update, labels=recent)

    def describe(self, unit: str) -> str:
        last = unit if self.periods == "1" else f"{self.periods} {unit}s"
        return f"training on the last {last} only"
