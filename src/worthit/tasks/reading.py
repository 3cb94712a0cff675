"""A task's files as one table, and what a user should know of them."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files.rows import Reading, Rows, Source
from worthit.study import entries
from worthit.tasks import splits


def source_of(
    entry: entries.TaskEntry, files: Any, *roles: str, extras: Sequence[str] = ()
) -> Source:
    needs = frozenset({"text", "label", *roles})
    named = {"label": entry.label, "group": entry.group, "split": entry.split}
    return Source(files, **named, **entry.reading(), extras=tuple(extras), needs=needs)  # type: ignore[arg-type]


def reading_notes(read: Rows | Reading) -> list[str]:
    """What a user should know of how a file was read."""
    notes = [f"{count:,} row(s) dropped: {why}." for why, count in read.dropped.items() if count]
    guessed = [f"{r} = {read.columns[r]!r}" for r in sorted(read.guessed) if read.columns[r] != r]
    if guessed:
        notes.append(f"columns were guessed: {', '.join(guessed)}.")
    return notes + read.warnings


def with_units(table: pa.Table) -> pa.Table:
    units = splits.units_of(table["group"].to_pylist(), table["key"].to_numpy())
    return table.append_column("unit", pa.array(units)).combine_chunks()


def overlap(table: pa.Table, sides: NDArray[Any], labelled: NDArray[np.bool_]) -> list[str]:
    notes = []
    columns = {"key": "text", "unit": "group"} if table["group"].null_count < len(table) else None
    for column, what in (columns or {"key": "text"}).items():
        values = table[column].to_numpy()
        for side, other in combinations(splits.SIDES, 2):
            own, theirs = (values[labelled & (sides == which)] for which in (side, other))
            if count := int(np.isin(own, theirs).sum()):
                notes.append(
                    f"{count:,} {splits.SIDES[side]} row(s) overlap with {splits.SIDES[other]}: "
                    f"they share a {what}. The splits are kept as given, so scores may be too high."
                )
    return notes


def renamed_metric(metric: str, renamed: Mapping[str, str]) -> str:
    """`f1:1` still means its class where a file's own metadata gives that number a name."""
    kind, _, label = metric.partition(":")
    return f"f1:{renamed[label]}" if kind == "f1" and label in renamed else metric
