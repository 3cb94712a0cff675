"""Runs every check on a file's rows."""

import pyarrow as pa

from worthit.doubts import (
    columns,
    copied,
    corrections,
    dates,
    garbled,
    leak,
    placeholder,
    probabilities,
    relabelled,
    renamed,
    several_labels,
    swapped,
    unmatched,
)
from worthit.doubts.seen import Seen
from worthit.files.rows import Rows
from worthit.files.sources import Source
from worthit.study.errors import Doubt

CHECKS = (
    columns.check,
    several_labels.check,
    placeholder.check,
    relabelled.check,
    garbled.check,
    dates.check,
    unmatched.check,
    renamed.check,
    swapped.check,
    probabilities.check,
    corrections.check,
    copied.check,
    leak.check,
)
# Where a row has several labels, these look at each of them, and the next are left out: they take
# classes to exclude each other, and a tag to be no word of its text.
_OF_EACH_LABEL = (several_labels.check, placeholder.check)
_OF_ONE_LABEL = (renamed.check, swapped.check, leak.check)


def find_doubts(rows: Rows, source: Source, used: pa.Table | None = None) -> list[Doubt]:
    """List the doubts that the source does not accept. `used` are the rows that a task keeps."""
    seen = Seen.of(rows, source, rows.table if used is None else used)
    found = list(rows.doubts)
    for check in CHECKS:
        if not (source.multi_label and check in _OF_ONE_LABEL):
            found += check(
                seen.by_label() if source.multi_label and check in _OF_EACH_LABEL else seen
            )
    return [doubt for doubt in found if doubt.name not in source.accept]
