"""`placeholder`: a label such as NULL or ---, which may mean that there is none."""

import shlex
from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Seen
from worthit.files.labels import is_placeholder
from worthit.study.errors import Doubt
from worthit.study.words import quoted


def check(seen: Seen) -> Iterator[Doubt]:
    labels = set(seen.names)
    odd = set(filter(is_placeholder, labels)) - set(seen.rows.renamed.values())
    if "+" in labels:
        odd.discard("-")
    # Beside 0 and 1 alone, -1 is usually a sentiment.
    if {"-1", "0", "1", "2"} <= labels and "-2" not in labels:
        odd.add("-1")
    if odd:
        rows = np.flatnonzero(np.isin(seen.codes, [seen.names.index(label) for label in odd]))
        flags = " ".join(f"--unlabelled {shlex.quote(label)}" for label in sorted(odd))
        yield Doubt(
            "placeholder",
            f"{seen.label_column!r} holds {quoted(sorted(odd))} in {seen.cite(rows)}. That would "
            "be learnt and scored as a class.",
            f"If it means no label, add {flags} (the key `unlabelled`).",
        )
