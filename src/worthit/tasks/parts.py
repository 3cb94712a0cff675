"""A part: some rows of a table, in an order and under a digest that depend on content alone."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NEVER = 2**31 - 1  # the day or the period of a label that is not known yet
SETTLED = 0.8  # the share of some rows' labels that stands for them all
_RUNS = 32


@dataclass(frozen=True, eq=False)
class Part:
    """The texts stay in `table`, which may be memory-mapped, until a job needs them."""

    table: pa.Table
    index: NDArray[np.intp]
    labelled: bool
    whole: "Part | None" = None  # the texts that it was cut from, whose features it shares
    subsets: dict[object, Any] = field(default_factory=dict)  # draws that many updates share
    uncut: "tuple[Part, int] | None" = None  # what `known_before` made it from

    @classmethod
    def of(cls, table: pa.Table, chosen: NDArray[Any], labelled: bool = True) -> "Part":
        """The rows that a mask or a list of positions chooses."""
        index = np.arange(table.num_rows)[chosen]
        by = ["text_hash", "label", "unit"] if labelled else ["text_hash"]
        order = pc.sort_indices(table.select(by).take(index), [(name, "ascending") for name in by])
        return cls(table, index[order.to_numpy()], labelled)

    def __len__(self) -> int:
        return len(self.index)

    def where(self, mask: NDArray[np.bool_]) -> "Part":
        return Part(self.table, self.index[mask], self.labelled, self.whole or self.texts)

    def known_before(self, period: int) -> "Part":
        """Leave out the rows whose label came in this period or later, by the column `known`."""
        if not self.labelled or self.last_known < period:
            return self
        if ("known", period) not in self.subsets:
            every = self.uncut[0] if self.uncut else self
            cut = self.where(self.column("known") < period)
            self.subsets["known", period] = replace(cut, uncut=(every, period))
        known: Part = self.subsets["known", period]
        return known

    @cached_property
    def last_known(self) -> int:
        """The period in which the last of the labels came."""
        return int(self.column("known").max(initial=0))

    @cached_property
    def settled(self) -> int:
        """The period by whose end most of the labels that have a date had come."""
        known = self.column("known")
        dated = known[known < NEVER]
        return int(np.quantile(dated, SETTLED, method="inverted_cdf")) if len(dated) else NEVER

    def column(self, name: str) -> NDArray[Any]:
        values: NDArray[Any] = self.table[name].take(self.index).to_numpy()
        return values

    @cached_property
    def texts(self) -> "Part":
        """The same rows without their labels."""
        return Part(self.table, self.index, False, self.whole) if self.labelled else self

    def labelled_by(self, column: str) -> "Part":
        """The same rows, with another column as their labels."""
        table = self.table.drop_columns("label").append_column("label", self.table[column])
        return Part(table, self.index, True)

    @cached_property
    def labels(self) -> list[str]:
        return list(self.column("label"))

    @cached_property
    def lengths(self) -> tuple[float, ...]:
        """The texts' lengths in brief: the mean of each of some equal runs, the shortest first."""
        every = np.sort(pc.binary_length(self.table["text"]).to_numpy()[self.index])
        return tuple(float(run.mean()) for run in np.array_split(every, _RUNS) if len(run))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.column("text_hash").astype("<u8").tobytes())
        if self.labelled:
            digest.update(json.dumps(self.labels).encode())
        return digest.hexdigest()[:32]

    def write(self, path: Path) -> None:
        names = ["text", "text_hash", *(["label"] if self.labelled else [])]
        rows = self.table.select(names).take(self.index)
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, rows.schema) as writer:
            writer.write_table(rows)


def read_part(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
