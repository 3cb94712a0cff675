"""Columns of what production answered, matched to a task's labels."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worthit.files.labels import unify
from worthit.study.errors import InputError


def column_of(name: str) -> str:
    return f"extra:{name}"


def match(table: pa.Table, names: Sequence[str], place: str) -> tuple[pa.Table, NDArray[np.bool_]]:
    """The table with each prediction spelt as its label is, and the rows that have them all."""
    labels, complete = (
        sorted(pc.unique(table["label"]).drop_null().to_pylist()),
        np.ones(len(table), bool),
    )
    for name in names:
        column = table[column_of(name)]
        said = sorted(pc.unique(column).drop_null().to_pylist())
        spelt = unify([*labels, *said])
        if not {spelt[value] for value in said} & set(labels):
            raise InputError(
                f"{place}: the predictions in {name!r} ({_some(said) or 'all empty'}) share no "
                f"value with the labels ({_some(labels)}). Spell them as the labels are, or name "
                "another column with `predictions` (--predictions)."
            )
        matched = pa.array([spelt.get(value) for value in column.to_pylist()], pa.string())
        table = table.set_column(
            table.column_names.index(column_of(name)), column_of(name), matched
        )
        complete &= matched.is_valid().to_numpy(zero_copy_only=False)
    return table, complete


def _some(values: list[str]) -> str:
    return ", ".join(repr(value[:40]) for value in values[:8]) + (", ..." if values[8:] else "")
