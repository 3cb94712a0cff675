"""`columns`: the label or the text is another field, in all rows or in some that were appended."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worthit.doubts import renamed
from worthit.doubts.seen import Seen
from worthit.study.errors import Doubt
from worthit.study.words import quoted, shown

_ORDER = "If their columns are in another order than the header's, mend the file."
_RUN = 10  # rows in a run that chance does not make


def check(seen: Seen) -> Iterator[Doubt]:
    for find in (_label_for_text, _ids, _other_labels, _field_for_text):
        if len(seen) and (found := find(seen)):
            yield Doubt("columns", *found)
            return


def _label_for_text(seen: Seen) -> tuple[str, str] | None:
    counts = np.bincount(seen.codes)
    usual = pa.array([name for name, count in zip(seen.names, counts, strict=True) if count > 2])
    is_label = pc.is_in(seen.table["text"], usual.cast(pa.large_string())).to_numpy()
    rows = np.flatnonzero(is_label[seen.order] & (counts[seen.codes] <= 2))
    if len(rows) < 3:
        return None
    label = seen.names[seen.codes[rows[0]]]
    return (
        f"A label stands in the column of texts in {seen.cite(rows)}, whose label is "
        f"{shown(label)}.",
        _ORDER,
    )


def _other_labels(seen: Seen) -> tuple[str, str] | None:
    """Find a moment from which every label is a new one, though none was renamed."""
    last = np.zeros(len(seen.names), np.intp)
    last[seen.codes] = np.arange(len(seen))
    ends = np.flatnonzero(np.maximum.accumulate(last[seen.codes]) == np.arange(len(seen))) + 1
    for cut in ends[(ends >= _RUN) & (ends <= len(seen) - _RUN)][:1] if seen.dated else ():
        old, new = (
            [seen.names[code] for code in np.unique(codes)] for codes in np.split(seen.codes, [cut])
        )
        # One new class may fill the last days, as an outage does.
        burst = len(new) == 1 and len(seen) - cut < len(seen) / 20
        if len(old) > 1 and not burst and 2 * len(renamed.handovers(seen)) <= len(old):
            return (
                f"The labels are {quoted(old, 4)} until {seen.day(cut - 1)}, and then only "
                f"others, {quoted(new, 4)}, in {seen.cite(np.arange(cut, len(seen)))}.",
                f"{_ORDER} If the classes have new names, add --rename OLD=NEW for each. If they "
                "are new classes, set the task's `start`.",
            )
    return None


def _field_for_text(seen: Seen) -> tuple[str, str] | None:
    """Find a run of rows with one word for a text, in a file whose other texts are sentences."""
    rows = np.argsort(seen.order)
    bare = pc.match_substring_regex(seen.table["text"], "^[!-~]+$").to_numpy()[seen.order[rows]]
    runs = np.flatnonzero(np.diff(bare, prepend=False, append=False)).reshape(-1, 2)
    start, stop = runs[np.diff(runs).argmax()] if len(runs) else (0, 0)
    run, others = stop - start, len(seen) - stop + start
    if run < max(_RUN, len(seen) / 50) or others < _RUN or bare.sum() - run > others / 50:
        return None
    rows = rows[start:stop]
    if np.bincount(seen.codes[rows]).max() > 0.9 * run:
        return None  # a wave of one kind of message
    example = shown(seen.texts(rows[:1])[0].as_py())
    return f"The text is one word, like {example}, in a run of {seen.cite(rows)}.", _ORDER


def _ids(seen: Seen) -> tuple[str, str] | None:
    if len(seen.names) <= max(20, len(seen) / 2):
        return None
    return (
        f"{seen.label_column!r} has {len(seen.names):,} different labels in {len(seen):,} rows. "
        "Is it an id, or are some rows' columns in another order?",
        "Name the column of classes with --label (the key `label`), or mend the file.",
    )
