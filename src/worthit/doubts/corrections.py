"""`corrections`: the labels nearly all differ from the logged predictions, as corrections do."""

from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Answers, Positions, Seen
from worthit.study.errors import Doubt

_ROWS = 20
_DIFFERING = 0.9  # of the labelled rows


def check(seen: Seen) -> Iterator[Doubt]:
    for answers in seen.logged:
        if len(rows := corrected(answers, seen)):
            yield Doubt(
                "corrections",
                f"The labels look like corrections: they differ from the predictions in "
                f"{answers.column!r} in {seen.cite(rows)}, and agree in only "
                f"{(answers.codes == seen.codes).sum():,}. Scored on those alone, the model "
                "would be nearly always wrong.",
                "If an empty label means that the prediction was accepted, add --corrections "
                "(the key `corrections`). The file must then hold the accepted rows too.",
            )


def corrected(answers: Answers, seen: Seen) -> Positions:
    """Return the rows whose label is not the prediction, if that is so of nearly all.

    Classes that are only swapped leave no row unlabelled, and give each label one wrong answer.
    """
    both = (answers.codes >= 0) & (answers.codes < len(seen.names))
    rows = np.flatnonzero(both & (answers.codes != seen.codes))
    if answers.column != seen.source.logged or len(rows) < max(_ROWS, _DIFFERING * both.sum()):
        return rows[:0]
    wrong = np.unique([seen.codes[rows], answers.codes[rows]], axis=1, return_counts=True)[1]
    exchanged = np.sort(wrong)[-len(seen.names) :].sum() > _DIFFERING * len(rows)
    return rows[:0] if exchanged and len(seen.table) < 1.1 * len(seen) else rows
