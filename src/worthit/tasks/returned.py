"""The sides and marks of a task's picked rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files.merging import read_merged
from worthit.files.picks import MARK_COLUMN
from worthit.files.rows import Rows, Source
from worthit.tasks import splits
from worthit.tasks.parts import Part
from worthit.tasks.splits import with_units


def read_with_picks(source: Source) -> Rows:
    """Read a task's rows. A picked row that the user's column puts on no side gets one by hash."""
    rows = read_merged(source)
    table = rows.table
    if source.split is None or MARK_COLUMN not in table.column_names:
        return rows
    hashed = splits.hash_sides(with_units(table)["unit"].to_numpy())
    given = zip(table["split"].to_pylist(), table[MARK_COLUMN].to_pylist(), hashed, strict=True)
    sides = [side or (splits.SIDES[drawn] if mark else None) for side, mark, drawn in given]
    at = table.column_names.index("split")
    return replace(rows, table=table.set_column(at, "split", pa.array(sides, "string")))


def marked(rows: Part, *marks: str) -> NDArray[np.bool_]:
    """Return which of the rows were picked in one of these ways."""
    if MARK_COLUMN not in rows.table.column_names:
        return np.zeros(len(rows), bool)
    return np.array([cell in marks for cell in rows.column(MARK_COLUMN)], bool)
