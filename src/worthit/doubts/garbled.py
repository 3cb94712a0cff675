"""`garbled`: some of the files are UTF-8, and are read in another file's encoding."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from worthit.doubts.seen import Seen
from worthit.study.errors import Doubt
from worthit.study.words import shown

_MISREAD = r"Ã[\x{a0}-\x{bf}]|â€"  # accents and quotes, as Windows-1252 reads their UTF-8


def check(seen: Seen) -> Iterator[Doubt]:
    if (seen.source.encoding or "utf").lower().startswith("utf"):
        return
    misread = pc.match_substring_regex(seen.table["text"], _MISREAD).to_numpy()
    rows = np.flatnonzero(misread[seen.order])
    if len(rows) > len(seen) / 100:
        yield Doubt(
            "garbled",
            f"Read as {seen.source.encoding}, the text looks garbled in {seen.cite(rows)}, as in "
            f"{shown(seen.texts(rows[:1])[0].as_py())}. The encoding applies to every file.",
            "Save them all as UTF-8, and drop --encoding (the key `encoding`).",
        )
