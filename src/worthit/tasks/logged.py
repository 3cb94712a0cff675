"""Columns of what production answered, matched to a task's labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worthit.files.labels import is_placeholder, unify
from worthit.files.sources import Source
from worthit.stats.label_sets import (
    NONE,
    labels_in,
    respelt,
    split,
)
from worthit.study.errors import InputError
from worthit.study.words import quoted
from worthit.tasks.history import History, Key, Parts
from worthit.tasks.parts import NEVER, Part


def column_of(name: str) -> str:
    return f"extra:{name}"


def answered_by(history: History, model: str | None, parts: Mapping[Key, Part]) -> dict[Key, Part]:
    """Return the rows that a model answers. Only a rival may leave some out."""
    if model not in history.rivals:
        return dict(parts)
    column, found = column_of(history.rivals[model]), {}
    for period, rows in parts.items():
        if (has := rows.table[column].take(rows.index).is_valid().to_numpy()).any():
            found[period] = rows if has.all() else rows.where(has)
    return found


def is_partial(history: History, model: str | None) -> bool:
    """Tell whether a model is a rival that lacks an answer on some row that may be scored."""
    return answered_by(history, model, history.scorable) != history.scorable


def match(
    table: pa.Table, names: Sequence[str], source: Source, place: str, notes: list[str]
) -> tuple[pa.Table, NDArray[np.bool_]]:
    """Spell each prediction as its label is. Also return the rows that the baseline answered."""
    separator, blanks = source.separator, source.unlabelled

    def known(column: pa.ChunkedArray) -> list[str]:
        return sorted(set(labels_in(pc.unique(column).drop_null().to_pylist(), separator)))

    labels, complete = known(table["label"]), np.ones(len(table), bool)
    for name in names:
        column = table[column_of(name)]
        said = known(column)
        spelt = unify([*labels, *said])
        if name != source.logged:
            foreign = {each for each in said if spelt[each] not in labels}
            _refuse_free_text(column, foreign, separator, name, place)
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
        empty = pc.and_(column.is_null(), table["label"].is_valid())
        if separator and NONE not in cells and (count := pc.sum(empty).as_py()):
            notes.append(
                f"{count:,} empty cell(s) of {name!r} are read as no answer, so that model is not "
                f"scored there. If it answered with no label, this flatters it: write {NONE} there."
            )
        if name == source.logged:  # a rival takes no row from the other models
            complete = matched.is_valid().to_numpy(zero_copy_only=False)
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


def _refuse_free_text(
    column: pa.ChunkedArray, foreign: set[str], separator: str | None, name: str, place: str
) -> None:
    counts = {each["values"]: each["counts"] for each in pc.value_counts(column).to_pylist()}
    given = {value: n for value, n in counts.items() if value and not is_placeholder(value)}
    strays = [count for value, count in given.items() if foreign & {*split(value, separator)}]
    if 2 * sum(strays) > sum(given.values()) or not given:
        raise InputError(
            f"{place}: {name!r} answers {sum(given.values()):,} of {len(column):,} rows, and "
            f"{sum(strays):,} of those answers ({len(strays):,} different ones) are free text or "
            "otherwise no label of the task. Have the model answer with a label alone, or turn "
            "its answers into labels in the file. `rename` (--rename) mends a few names."
        )


def with_rivals(history: History, columns: Mapping[str, str], true_first: bool = False) -> History:
    """Add the other models whose answers stand in these columns, and the labels that they give.

    With `true_first`, a model labels only the rows whose true label is not in hand.
    """
    given = {name: _labels_in(history, column, true_first) for name, column in columns.items()}
    return replace(history, rivals=dict(columns), given=given)


def _labels_in(history: History, column: str, true_first: bool) -> Parts:
    parts, labels = Parts(), set(history.labels)
    for period, pool in history.pool.items():
        assert period is not None
        table, said = pool.table, pool.table[column_of(column)]
        if true_first:
            known = pc.and_(table["label"].is_valid(), pc.less(table["known"], NEVER))
            said = pc.if_else(known, table["label"], said)
        # A model answers at once, however late the true labels come.
        table = table.drop_columns(["label", "known"]).append_column("label", said)
        table = table.append_column("known", pa.repeat(period.index, len(table)))
        cells = said.take(pool.index).to_pylist()
        fits = {c: c is not None and labels >= {*split(c, history.separator)} for c in set(cells)}
        valid = np.array([fits[cell] for cell in cells])
        if valid.any():
            parts[period] = Part(table, pool.index[valid], True, pool)
    return parts
