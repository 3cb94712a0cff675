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


def find_doubts(rows: Rows, source: Source, used: pa.Table | None = None) -> list[Doubt]:
    """List the doubts that the source does not accept. `used` are the rows that a task keeps."""
    seen = Seen.of(rows, source, rows.table if used is None else used)
    found = [*rows.doubts, *(doubt for check in CHECKS for doubt in check(seen))]
    return [doubt for doubt in found if doubt.name not in source.accept]
