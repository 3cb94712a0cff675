"""`self-label`: `keep`'s confident predictions on each period since `train_until`."""

from dataclasses import dataclass, replace

from worthit.policies.term import Labels, Term, Update
from worthit.tasks.history import History


@dataclass(frozen=True)
class SelfLabel(Term):
    word, example, slot = "self-label", "self-label", "labels"
    asks = ("training", "probabilities")

    def shape(self, update: Update, past: History) -> Update:
        pools = [Labels(period, part, self_labelled=True) for period, part in past.pool.items()]
        return replace(update, labels=(*update.labels, *pools))

    def describe(self, unit: str) -> str:
        return "retraining on the model's own confident predictions"
