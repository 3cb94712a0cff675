"""`several-labels`: a cell such as `billing|login`, whose parts are labels too."""

from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Seen
from worthit.files.labels import joined
from worthit.study.errors import Doubt
from worthit.study.words import shown


def check(seen: Seen) -> Iterator[Doubt]:
    if cell := joined(seen.names):
        rows = np.flatnonzero(seen.codes == seen.names.index(cell))
        yield Doubt(
            "several-labels",
            f"{seen.label_column!r} holds {shown(cell)} in {seen.cite(rows)}. That looks like "
            "several labels to a row, and each combination would be a class of its own.",
            "Name the mark between them with --label-separator (the key `label_separator`)."
            if seen.source.multi_label
            else "Add --multi-label (the key `multi_label`), with --label-separator if the mark "
            "between them is not |. Or name another column with --label.",
        )
