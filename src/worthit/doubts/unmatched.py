"""`unmatched`: picked rows came back with labels, and their originals cannot be found."""

from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Seen
from worthit.study.errors import Doubt


def check(seen: Seen) -> Iterator[Doubt]:
    if (strays := seen.rows.unmatched) is not None:
        rows = seen.rows.cite(strays, np.arange(len(strays)))
        yield Doubt(
            "unmatched",
            f"Nothing in the other files has the text or the id of {rows} that were picked. They "
            "would count as new rows, and their originals would be picked again.",
            "Restore their texts and dates as `pick` wrote them, or add the file that they were "
            "picked from.",
        )
