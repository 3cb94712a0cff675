"""`copied`: the labels are the logged predictions, or a rival's answers are the labels."""

from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Seen
from worthit.study.errors import Doubt

_ROWS = 100  # on fewer, a good model may make no mistake
_DIFFERING = 1 / 400  # of the rows: a few corrections do not make the rest checked
_MISSED = 15  # mistakes that the earlier rate would have made


def check(seen: Seen) -> Iterator[Doubt]:
    for answers in seen.logged:
        if seen.source.corrections and answers.column == seen.source.logged:
            continue
        rows = np.flatnonzero(answers.codes >= 0)
        differs = answers.codes[rows] != seen.codes[rows]
        start = 0
        if differs.sum() > _DIFFERING * len(rows):
            start = np.flatnonzero(differs)[-1] + 1
            if differs[:start][-1000:].mean() * (len(rows) - start) < _MISSED:
                continue
        elif len(rows) < _ROWS:
            continue
        same = rows[start:][~differs[start:]]
        if answers.column != seen.source.logged:
            yield Doubt(
                "copied",
                f"The rival {answers.column!r} looks as if it read the true label"
                f"{f' from {seen.day(same[0])} on' * bool(start)}: it agrees in {seen.cite(same)}, "
                f"and differs in {differs[start:].sum():,}. In service it would have no label to "
                "read.",
                "Let it answer from the text alone, on rows that it did not label or learn from.",
            )
            continue
        since = f"From {seen.day(same[0])} on, the" if start else "The"
        yield Doubt(
            "copied",
            f"{since} labels look copied from the predictions in {answers.column!r}: they are "
            f"equal in {seen.cite(same)}, and differ in {differs[start:].sum():,}. A model "
            "that is scored on its own answers is always right.",
            "Leave a label empty unless a person chose or checked it.",
        )
