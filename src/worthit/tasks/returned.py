"""Picked rows that have come back, merged with the rows that they were picked from."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files import picks
from worthit.files.rows import Rows, Source, read_rows
from worthit.study.errors import InputError
from worthit.study.words import shown
from worthit.tasks import splits
from worthit.tasks.parts import Part
from worthit.tasks.splits import with_units

_MARK = f"extra:{picks.PICKED}"
_MOST_NAMED = 5


def read_with_picks(source: Source, place: str) -> Rows:
    """A returned row gives its label and its mark to the row with its text and date."""
    rows = read_rows(source)
    if not rows.has_picks:
        return rows
    rows = read_rows(replace(source, optional=(picks.PICKED,)))
    table = rows.table
    marks = [picks.mark_of(cell) for cell in table[_MARK].to_pylist()]
    labels, kept = table["label"].to_pylist(), np.ones(len(table), bool)
    conflicts = []
    for group in _same_rows(table, np.array([mark is not None for mark in marks])):
        returned, own = ([at for at in group if bool(marks[at]) is back] for back in (True, False))
        given = [at for at in returned if labels[at]]
        label = labels[given[0]] if given else None
        known = [at for at in own if label and labels[at]]
        agreeing = [at for at in known if labels[at] == label]
        others = [at for at in given if labels[at] != label] + ([] if agreeing else known)
        if others:
            conflicts.append(_conflict(rows, given[0], others[0]))
            continue
        # The user's own row stays, since a spreadsheet may have rounded its id or its group.
        stays = next(iter(agreeing or [at for at in own if not labels[at]] or own or returned))
        kept[[at for at in returned if at != stays]] = False
        if label or not labels[stays]:
            chosen = any(marks[at] == picks.UNCERTAIN for at in given or returned)
            labels[stays], marks[stays] = label, picks.UNCERTAIN if chosen else picks.RANDOM
    if conflicts:
        more = f"and {len(conflicts) - _MOST_NAMED:,} more\n" * (len(conflicts) > _MOST_NAMED)
        raise InputError(
            f"{place}: {len(conflicts):,} picked row(s) have two different labels.\n"
            f"{''.join(conflicts[:_MOST_NAMED])}{more}Correct one of each pair, or empty it."
        )
    columns = {"label": labels, _MARK: marks}
    if source.split is not None:
        columns["split"] = _sides(table, marks)
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values, "string"))
    warnings = list(rows.warnings)
    if blank := sum(1 for at in np.flatnonzero(kept) if marks[at] and not labels[at]):
        warnings.append(
            f"{blank:,} picked row(s) have nothing in {rows.columns['label']!r}, so they stay "
            f"unlabelled. `{picks.SUGGESTED}` is never read as a label."
        )
    return replace(rows, table=table.filter(kept), warnings=warnings)


def marked(rows: Part, *marks: str) -> NDArray[np.bool_]:
    """The rows that were picked in one of these ways."""
    if _MARK not in rows.table.column_names:
        return np.zeros(len(rows), bool)
    return np.array([cell in marks for cell in rows.column(_MARK)], bool)


def _same_rows(table: pa.Table, returned: NDArray[np.bool_]) -> list[list[int]]:
    """The rows of each text and date that a returned row has."""
    days = table["day"].to_numpy()
    near = np.flatnonzero(np.isin(days, days[returned]))
    groups = defaultdict(list)
    for at, text in zip(near.tolist(), table["text"].take(near).to_pylist(), strict=True):
        groups[days[at], picks.likeness(text)].append(at)
    return [group for group in groups.values() if any(returned[at] for at in group)]


def _conflict(rows: Rows, *pair: int) -> str:
    first, second = rows.table.take(list(pair)).to_pylist()
    both = (f"{row['label']!r} in {rows.origin_of(row['row'])}" for row in (first, second))
    return f"  {shown(first['text'])} is {' and '.join(both)}\n"


def _sides(table: pa.Table, marks: list[str | None]) -> list[str | None]:
    """A picked row that the user's column puts on no side gets one by its hash."""
    hashed = splits.hash_sides(with_units(table)["unit"].to_numpy())
    return [
        side or (splits.SIDES[drawn] if mark else None)
        for side, mark, drawn in zip(table["split"].to_pylist(), marks, hashed, strict=True)
    ]
