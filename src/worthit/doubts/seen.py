"""What a check looks at: the labelled rows of a file in order of time, and their words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worthit.files.labels import is_placeholder, unify
from worthit.files.rows import Rows
from worthit.files.sources import Source
from worthit.stats.label_sets import (
    Members,
)

Positions = NDArray[np.intp]  # of rows in `Seen`
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])"
_CHARACTERS = 300


@dataclass(frozen=True)
class Answers:
    """A column of logged predictions. A class has its label's number, and any other a later one."""

    column: str
    names: list[str]
    codes: Positions  # -1 where there is no answer


@dataclass(frozen=True)
class Seen:
    rows: Rows  # the whole file
    source: Source
    table: pa.Table
    order: Positions  # of the labelled rows in `table`
    names: list[str]  # of the labels, sorted
    codes: Positions  # each row's place in `names`

    @classmethod
    def of(cls, rows: Rows, source: Source, table: pa.Table) -> Self:
        names = sorted(pc.unique(table["label"]).drop_null().to_pylist())
        codes = _places(table["label"], names)
        order = np.argsort(table["day"].fill_null(0).to_numpy(), kind="stable")
        order = order[codes[order] >= 0]
        return cls(rows, source, table, order, names, codes[order])

    def by_label(self) -> Self:
        """Return the rows of a file with several labels, each once for every label that it has."""
        sets = Members(self.names, str(self.source.separator))
        rows, codes = sets.matrix()[self.codes].nonzero()
        return replace(self, order=self.order[rows], names=sets.labels, codes=codes)

    def __len__(self) -> int:
        return len(self.order)

    @property
    def label_column(self) -> str:
        return self.rows.columns.get("label", "label")

    @property
    def dated(self) -> bool:
        return "date" in self.rows.columns

    @cached_property
    def days(self) -> NDArray[Any]:
        return self.column("day")

    def column(self, name: str) -> NDArray[Any]:
        values: NDArray[Any] = self.table[name].fill_null(0).to_numpy()[self.order]
        return values

    def texts(self, rows: Positions) -> pa.Array:
        return self.table["text"].take(self.order[rows]).combine_chunks()

    def day(self, row: int) -> date:
        return date.fromordinal(int(self.days[row]))

    def cite(self, rows: Positions) -> str:
        """Count rows and say where one is, as in "40 rows (first: a.csv, line 7)"."""
        return self.rows.cite(self.table, self.order[rows])

    def spread(self, most: int) -> Positions:
        """Return at most so many rows, at even steps."""
        return np.arange(0, len(self), 1 + len(self) // most)

    @cached_property
    def cuts(self) -> Positions:
        """Return the rows at which something may have changed: even steps, and recent months."""
        months = np.flatnonzero(np.diff(self.column("month"))) + 1
        steps = np.searchsorted(self.days, self.days[self.spread(24)])
        return np.unique([0, *steps, *months[-24:]])

    @cached_property
    def logged(self) -> list[Answers]:
        found = []
        for name in dict.fromkeys(self.source.extras):
            column = self.table[f"extra:{name}"]
            said = sorted(pc.unique(column).drop_null().to_pylist())
            spelt, labels = unify([*self.names, *said]), set(self.names)
            strays = {spelt[each] for each in said if not is_placeholder(each)} - labels
            names = [*self.names, *sorted(strays)]
            numbers = {each: number for number, each in enumerate(names)}
            codes = np.array([*(numbers.get(spelt[each], -1) for each in said), -1])
            found.append(Answers(name, names, codes[_places(column, said)[self.order]]))
        return found


def _places(column: pa.ChunkedArray, names: Sequence[str]) -> Positions:
    return np.asarray(pc.index_in(column, pa.array(names, pa.string())).fill_null(-1), np.intp)


def spaced(texts: pa.Array) -> pa.Array:
    """Return lower-cased words with one space around each. A CJK character counts as a word."""
    apart = pc.replace_substring_regex(pc.utf8_lower(texts), _UNSPACED, r" \1 ")
    edged = pc.replace_substring_regex(apart, r"(?s)^(.*)$", r" \1 ")
    return pc.replace_substring_regex(edged, r"[^\pL\pN\pM]+", " ")


def tf_idf(texts: pa.Array) -> Any:
    """Return a sparse matrix with a row of length 1 for each text, or 0 if it shares no word."""
    from scipy import sparse

    starts = pc.utf8_slice_codeunits(texts, 0, _CHARACTERS)
    lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced(starts)))
    words = lists.flatten().dictionary_encode()
    matrix = sparse.csr_array(
        (np.ones(len(words), np.float32), np.array(words.indices), np.array(lists.offsets)),
        (len(texts), len(words.dictionary)),
    )
    matrix.sum_duplicates()
    holders = np.bincount(matrix.indices)
    matrix.data = np.log1p(len(texts) / holders[matrix.indices]).astype(np.float32)
    matrix = matrix[:, holders > 1]
    lengths = np.sqrt((matrix * matrix).sum(axis=1)).clip(1e-9)
    return sparse.csr_array(matrix * (1 / lengths)[:, None])


def sums(vectors: Any, groups: Positions, count: int) -> Any:
    """Return the sum of the vectors in each of `count` groups, as a sparse matrix."""
    from scipy import sparse

    members = (np.ones(len(groups), np.float32), (groups, np.arange(len(groups))))
    return sparse.csr_array(members, (count, len(groups))) @ vectors
