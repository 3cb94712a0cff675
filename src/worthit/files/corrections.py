"""A file that records only corrections: where the label is empty, the prediction was accepted."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from worthit.files.labels import is_placeholder, unify
from worthit.files.rows import Rows
from worthit.stats.label_sets import labels_in, respelt

ACCEPTED = "accepted"


def with_accepted(rows: Rows, column: str, separator: str | None) -> Rows:
    """Fill each empty label with the prediction in `column`, and mark those rows as ACCEPTED."""
    table, said = rows.table, rows.table[f"extra:{column}"]
    given, cells = (pc.unique(each).drop_null().to_pylist() for each in (table["label"], said))
    corrected, answers = (sorted(set(labels_in(each, separator))) for each in (given, cells))
    spelt = unify([*corrected, *answers])
    spelt = {a: spelt[a] for a in answers if spelt[a] in corrected or not is_placeholder(a)}
    said = pa.array(map(respelt(cells, spelt, separator).get, said.to_pylist()), pa.string())
    accepted = pc.and_(table["label"].is_null(), said.is_valid())
    labels = pc.coalesce(table["label"], said)
    table = table.set_column(table.column_names.index("label"), "label", labels)
    return replace(rows, table=table.append_column(ACCEPTED, accepted))
