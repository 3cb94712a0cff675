"""`relabelled`: rows with one id, date and text have different labels."""

from collections.abc import Iterator

import numpy as np

from worthit.doubts.seen import Seen
from worthit.study.errors import Doubt

_SHARE = 0.01  # of the labelled rows. Fewer cannot move a score by more than half a point.


def check(seen: Seen) -> Iterator[Doubt]:
    # Those that also agree in their label have been dropped by now.
    identities = seen.column("identity")
    rows = np.flatnonzero(identities)
    rows = rows[np.argsort(identities[rows], kind="stable")]
    again = np.flatnonzero(identities[rows[1:]] == identities[rows[:-1]])
    if len(again) > _SHARE * len(seen):
        first, second = (seen.names[seen.codes[row]] for row in rows[again[0] :][:2])
        yield Doubt(
            "relabelled",
            f"An earlier row has the same id, date and text, but another label, for "
            f"{seen.cite(rows[again + 1])} ({second!r} after {first!r}). Both would be learnt "
            "and scored.",
            "Keep only the final label of each id: leave out the older export, or choose rows "
            "with --where (the key `where`).",
        )
