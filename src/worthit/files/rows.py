"""The whole of a source as one table of text, label and day."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pyarrow as pa

from worthit.files.reading import SCHEMA, Reading, hashed
from worthit.files.sources import Source
from worthit.study.periods import Unit

__all__ = ["SCHEMA", "Reading", "Rows", "Source", "read_rows", "rows_of"]


@dataclass(frozen=True)
class Rows:
    table: pa.Table  # of SCHEMA, and a column `extra:NAME` for each extra or optional one
    columns: dict[str, str] = field(default_factory=dict)
    guessed: set[str] = field(default_factory=set)
    dropped: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    resolution: Unit = "week"
    renamed: dict[str, str] = field(default_factory=dict)  # class numbers that the file names
    has_picks: bool = False
    origins: dict[int, str] = field(default_factory=dict)  # see `Reading`

    def origin_of(self, row: int) -> str:
        return self.origins[max(first for first in self.origins if first <= row)]

    def reworded(self, texts: Sequence[str], warning: str) -> Self:
        """The same rows with corrected texts."""
        batch = hashed(self.table.schema, texts, self.table.to_pydict())
        table = pa.Table.from_batches([batch])
        return replace(self, table=table, warnings=[*self.warnings, warning])


def read_rows(source: Source) -> Rows:
    """The whole of a source, with one spelling for each label."""
    reading = Reading(source)
    table = pa.Table.from_batches(list(reading), reading.schema)
    if not len(table):
        raise reading.no_rows()
    labels = reading.unified()
    unified = pa.array([labels.get(each) for each in table["label"].to_pylist()], pa.string())
    return Rows(
        table.set_column(SCHEMA.get_field_index("label"), "label", unified),
        reading.columns,
        reading.guessed,
        reading.dropped,
        reading.warnings,
        reading.resolution,
        reading.classes.renamed,
        reading.has_picks,
        reading.origins,
    )


def rows_of(texts: Sequence[str], labels: Sequence[str]) -> Rows:
    """Labelled texts exactly as given, empty ones included."""
    batch = hashed(SCHEMA, texts, {"row": range(len(texts)), "label": labels})
    return Rows(pa.Table.from_batches([batch]), {"text": "text", "label": "label"})
