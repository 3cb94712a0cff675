"""`fresh-labels:N`: N labels, or all, from each period since `train_until`."""

from dataclasses import dataclass, replace

from worthit.policies.term import COUNT, Labels, Term, Update
from worthit.tasks import splits
from worthit.tasks.history import History


@dataclass(frozen=True)
class FreshLabels(Term):
    budget: str
    word, example, pattern, slot = "fresh-labels", "fresh-labels:200", f"all|{COUNT}", "labels"

    @property
    def count(self) -> int | None:
        return None if self.budget == "all" else int(self.budget)

    def shape(self, update: Update, past: History) -> Update:
        fresh = []
        for period, part in past.fresh.items():
            rows, drawn = (
                splits.order(part, self.count, update.seed) if self.count else (part, False)
            )
            fresh += [Labels(period, rows, fresh=True, drawn=drawn)] * bool(rows)
        return replace(update, labels=(*update.labels, *fresh))

    def describe(self, unit: str) -> str:
        texts = "all new texts" if self.count is None else f"{self.count:,} new texts"
        return f"labelling {'1 new text' if self.count == 1 else texts} each {unit}"
