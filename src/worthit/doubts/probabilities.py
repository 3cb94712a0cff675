"""`probabilities`: a column of logged predictions holds scores, and not classes."""

import re
from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Answers, Seen
from worthit.study.errors import Doubt
from worthit.study.words import quoted

_SCORE = re.compile(r"-?\d*[.,]\d+(?:e-?\d+)?%?|\d+(?:%|e-\d+)", re.IGNORECASE)


def are_scores(answers: Answers, seen: Seen) -> bool:
    """Tell whether the answers that are no label are fractions, or many different numbers."""
    strays = answers.names[len(seen.names) :]
    whole = sum(map(str.isdigit, strays))
    fractions = sum(1 for each in strays if _SCORE.fullmatch(each))
    many = fractions >= 3 or whole > len(seen.names) + 5
    return many and whole + fractions > len(strays) / 2


def check(seen: Seen) -> Iterator[Doubt]:
    for answers in seen.logged:
        if are_scores(answers, seen):
            rows = np.flatnonzero(answers.codes >= len(seen.names))
            examples = quoted(answers.names[code] for code in answers.codes[rows[:3]])
            yield Doubt(
                "probabilities",
                f"{answers.column!r} holds probabilities or scores, like {examples}, in "
                f"{seen.cite(rows)}. The model's threshold is unknown, so each would count as an "
                "error.",
                "Add a column with the class that was answered, and name it with --predictions.",
            )
