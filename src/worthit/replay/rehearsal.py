"""What a warm update trains on: the labels that are new to it, and as many earlier ones."""

from dataclasses import replace

from worthit.policies.term import Labels, Update
from worthit.study.periods import Period
from worthit.tasks import splits
from worthit.tasks.parts import Part


def rehearsing(update: Update, known: Period | None) -> Update:
    """`known` is the last period whose new labels the classifier in service has read."""
    new = [
        each
        for each in update.labels
        if each.is_new and each.period and (known is None or each.period > known)
    ]
    # Which rows were picked or self-labelled is not known until their jobs have run.
    earlier = [e for e in update.labels if e.rows and not (e in new or e.pick or e.self_labelled)]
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
