"""Columns of what production answered, matched to a task's labels."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worthit.files.labels import is_placeholder, unify
from worthit.files.sources import Source
from worthit.stats.label_sets import (
    labels_in,
    respelt,
    split,
)
from worthit.study.errors import InputError
from worthit.study.words import quoted


def column_of(name: str) -> str:
    return f"extra:{name}"


def match(
    table: pa.Table, names: Sequence[str], source: Source, place: str, notes: list[str]
) -> tuple[pa.Table, NDArray[np.bool_]]:
    """Return the table with each prediction spelt as its label is, and the rows that have all."""
    separator, blanks = source.separator, source.unlabelled

    def known(column: pa.ChunkedArray) -> list[str]:
        return sorted(set(labels_in(pc.unique(column).drop_null().to_pylist(), separator)))

    labels, complete = known(table["label"]), np.ones(len(table), bool)
    for name in names:
        column = table[column_of(name)]
        said = known(column)
        spelt = unify([*labels, *said])
        if not {spelt[value] for value in said} & set(labels):
            raise InputError(
                f"{place}: the predictions in {name!r} ({quoted(said) or 'all empty'}) share no "
                f"value with the labels ({quoted(labels)}). Set `rename` (--rename), or name "
                "another column with `predictions` (--predictions)."
            )
        strays = [value for value in said if spelt[value] not in labels]
        absent = {value for value in strays if is_placeholder(value) or value in blanks}
        cells = pc.unique(column).drop_null().to_pylist()
        answers = respelt(cells, {y: spelt[y] for y in said if y not in absent}, separator)
        matched = pa.array(map(answers.get, column.to_pylist()), pa.string())
        if wrong := dict.fromkeys(value for value in strays if value not in absent):
            holding = [cell for cell in cells if wrong.keys() & split(cell, separator)]
            count = pc.sum(pc.is_in(column, pa.array(holding))).as_py()
            notes.append(
                f"{count:,} prediction(s) in {name!r} are no label of the task, and count as "
                f"errors: {quoted(list(wrong))}. If one is a label, set `rename` (--rename); if it "
                "means no prediction, set `unlabelled` (--unlabelled)."
            )
        table = table.set_column(
            table.column_names.index(column_of(name)), column_of(name), matched
        )
        complete &= matched.is_valid().to_numpy(zero_copy_only=False)
    return table, complete


def with_confidences(table: pa.Table, names: Sequence[str], place: str) -> pa.Table:
    """Return the table with these columns as numbers from 0 to 1, and NaN for an empty cell."""
    for name in dict.fromkeys(names):
        cells = table[column_of(name)].to_pylist()
        numbers = {cell: _share(cell) for cell in set(cells)}
        if wrong := sorted(cell for cell, number in numbers.items() if number < 0 or number > 1):
            raise InputError(
                f"{place}: the confidences in {name!r} must be numbers from 0 to 1, or percentages "
                f"such as 93%, not {quoted(wrong)}. Name their column with `confidence` "
                "(--confidence)."
            )
        shares = np.array([numbers[cell] for cell in cells], np.float32)
        if np.isnan(shares).all():
            raise InputError(
                f"{place}: the file has no column {name!r}, or it is empty. Name the column of "
                "confidences with `confidence` (--confidence)."
            )
        at = table.column_names.index(column_of(name))
        table = table.set_column(at, column_of(name), [shares])
    return table


def _share(cell: str | None) -> float:
    """Read a confidence. What is no number is -1."""
    if cell is None or is_placeholder(cell):
        return np.nan
    try:
        return float(cell.removesuffix("%").replace(",", ".")) / (100 if "%" in cell else 1)
    except ValueError:
        return -1
