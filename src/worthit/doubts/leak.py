"""`leak`: the label stands in nearly every text, as a tag that triage added would."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worthit.doubts.seen import Positions, Seen, spaced
from worthit.study.errors import Doubt
from worthit.study.words import shown

_SHARE = 0.9
_ROWS = 40  # the fewest in a stretch of time that can show it
_TAG = re.compile(r"^(?:\w+: *)*\[([^\]\n]{1,40})\]|\[([^\]\n]{1,40})\]$")


def check(seen: Seen) -> Iterator[Doubt]:
    if len(seen.names) < 2 or len(seen) < _ROWS:
        return
    rows = np.union1d(seen.spread(3000), np.arange(len(seen))[-200:])
    texts, labels = seen.texts(rows), seen.codes[rows]
    ends = (pc.utf8_slice_codeunits(texts, *end) for end in ((0, 1000), (-200,)))
    words = [
        " ".join(both) for both in zip(*(spaced(end).to_pylist() for end in ends), strict=True)
    ]
    names = spaced(pa.array(seen.names)).to_pylist()
    # A label such as "a" or "1" stands in the texts of other classes as well.
    named = np.array([names[label] in text for text, label in zip(words, labels, strict=True)])
    for label in np.unique(labels[named]):
        others = np.flatnonzero(labels != label)
        others = others[:: 1 + len(others) // 100]
        if 2 * sum(names[label] in words[at] for at in others) >= len(others):
            named[labels == label] = False
    holds = named | _tagged(texts.to_pylist(), labels)
    cuts = np.searchsorted(rows, seen.cuts) if seen.dated else [0]
    spans = [*((cut, len(rows)) for cut in cuts), *((0, cut) for cut in cuts[::-1])]
    for start, stop in spans:
        # One class may always name itself, as a product does. It takes several to show a leak.
        several = (np.bincount(labels[start:stop][holds[start:stop]]) >= 5).sum() > 1
        if stop - start >= _ROWS and several and holds[start:stop].mean() >= _SHARE:
            first = start + holds[start:stop].argmax()
            when = f" from {seen.day(rows[first])} on" if start else ""
            when += f" until {seen.day(rows[stop - 1])}" if stop < len(rows) else ""
            place = seen.rows.place(seen.table, seen.order[rows[first]])
            yield Doubt(
                "leak",
                f"The label stands in {holds[start:stop].mean():.0%} of the texts{when}, as in "
                f"{shown(texts[first].as_py())} ({place}). "
                "If it was added after the text came in, that is a leak: the scores would be "
                "far above those in service.",
                "Take it out of the texts, or choose the original text with --text.",
            )
            return


def _tagged(texts: list[str], labels: Positions) -> NDArray[np.bool_]:
    """Mark the texts that start or end with their class's own tag, such as `[BIL]` for billing."""
    tags = [(found[1] or found[2]) if (found := _TAG.search(text)) else None for text in texts]
    pairs, totals = Counter(zip(tags, labels, strict=True)), Counter(tags)
    usual = {label: tag for (tag, label), _ in reversed(pairs.most_common()) if tag}
    own = {
        (tag, label) for label, tag in usual.items() if pairs[tag, label] >= _SHARE * totals[tag]
    }
    return np.array([pair in own for pair in zip(tags, labels, strict=True)])
