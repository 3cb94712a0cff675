"""`warm`: go on from the classifier in service, on the new labels and as many earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from worthit.policies.term import Labels, Term, Update
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.history import History
from worthit.tasks.parts import Part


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
        return replace(update, resume=_rehearsing)

    def describe(self, unit: str) -> str:
        return "going on from the weights in service"


def _rehearsing(update: Update, known: Period | None) -> Update:
    """Keep the labels that came after the period `known`, and as many earlier ones."""
    new, read = [], []
    for each in update.labels:
        if not (each.is_new and each.came and (known is None or each.came > known)):
            read.append(each)
        elif known and each.period and each.period <= known and each.rows and not each.pick:
            read.append(replace(each, rows=each.rows.known_before(known.index + 1)))
            new.append(replace(each, rows=each.rows.where(each.rows.column("known") > known.index)))
        else:
            new.append(each)
    # Which rows were picked or self-labelled is not known until their jobs have run.
    earlier = [each for each in read if each.rows and not (each.pick or each.self_labelled)]
    sizes = [len(each.rows or ()) for each in earlier]
    share = sum(each.pick or len(each.rows or ()) for each in new) / max(sum(sizes), 1)
    seed = update.seed * 100_000 + (update.newest.index if update.newest else 0)

    def some(part: Part | None, count: int) -> Part | None:
        return splits.draw(part, count, seed) if part and count else None

    old, before = [], 0
    for each, size in zip(earlier, sizes, strict=True):
        count, before = round(share * (before + size)) - round(share * before), before + size
        held = some(each.validation, round(share * len(each.validation or ())))
        old.append(Labels(each.period, some(each.rows, count), held, weight=each.weight))
    return replace(update, labels=(*old, *new))
