"""Labels from outside a row's own cell: picks that came back, and predictions that were accepted.

A returned row gives only its label and its mark. Its original stays, since a spreadsheet may have
rewritten its date, garbled its text or rounded its id.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worthit.files import picks
from worthit.files.labels import is_placeholder, unify
from worthit.files.picks import ID_COLUMN, LOST, MARK_COLUMN, RANDOM, UNCERTAIN, PickRecord
from worthit.files.rows import Rows, Source, read_rows
from worthit.stats.label_sets import labels_in, respelt
from worthit.study.errors import InputError
from worthit.study.periods import indexes
from worthit.study.words import shown

_MOST_NAMED = 5
ACCEPTED = "accepted"  # the column that marks a label as an accepted prediction


@dataclass
class _Row:
    at: int  # its place in the table
    text: str
    text_hash: int
    day: int
    label: str | None
    mark: str | None
    id: str | None

    @cached_property
    def identity(self) -> tuple[int, str]:
        return self.day, picks.likeness(self.text)


def read_merged(source: Source) -> Rows:
    """Read a source, with the labels of returned picks and of accepted predictions filled in."""
    rows = _with_picks(source)
    return (
        _with_accepted(rows, source.logged, source.separator)
        if source.corrections and source.logged
        else rows
    )


def _with_picks(source: Source) -> Rows:
    """Read a source, with each returned pick's label and mark on its original row."""
    rows = read_rows(source)
    records = picks.records_beside(source.paths())
    records = [record for record in records if record.label == rows.columns.get("label")]
    if not rows.has_picks:
        return _with_recorded_marks(rows, records)
    rows = read_rows(replace(source, optional=(*source.optional, picks.PICKED)))
    marks = [picks.mark_of(cell) for cell in rows.table[MARK_COLUMN].to_pylist()]
    rows = replace(rows, table=_with_columns(rows.table, {MARK_COLUMN: marks}))
    merged = _merged(rows, np.array(marks, bool), records, source.corrections)
    return _with_recorded_marks(merged, records)


def _merged(
    rows: Rows, is_returned: np.ndarray, records: Sequence[PickRecord], corrections: bool
) -> Rows:
    table, returned = rows.table, _rows_at(rows.table, is_returned)
    days = table["day"].fill_null(0).to_numpy()
    recorded = defaultdict[int, set[tuple[int, int]]](set)
    for fingerprint, text_hash, day, _ in (row for record in records for row in record.rows):
        recorded[fingerprint].add((text_hash, day))

    # Most rows are found among those of the same days, which spares hashing every text.
    near = [row.day for row in returned] + [day for own in recorded.values() for _, day in own]
    originals: dict[int, list[_Row]] = {}
    for searched in (~is_returned & np.isin(days, near), ~is_returned):
        if waiting := [row for row in returned if not originals.get(row.at)]:
            find = _finder(_rows_at(table, searched), recorded)
            originals |= {row.at: find(row) for row in waiting}

    groups = defaultdict[tuple[int, str], list[_Row]](list)
    files = defaultdict[str, list[_Row]](list)
    unmatched = []
    for row, number in zip(returned, table["row"].filter(is_returned).to_pylist(), strict=True):
        files[rows.origin_of(number)].append(row)
        if own := originals[row.at]:
            row.text_hash, row.day = own[0].text_hash, own[0].day
        elif known := [d for h, d in recorded[picks.fingerprint(row.text)] if h == row.text_hash]:
            row.day = row.day if row.day in known else max(known)  # its original has been removed
        elif row.label and not is_returned.all():
            unmatched.append(row.at)
        groups[(own or [row])[0].identity].append(row)
    for own in files.values():
        _restore_marks(own, records)

    labels, marks = (table[name].to_pylist() for name in ("label", MARK_COLUMN))
    kept, conflicts, days = np.ones(len(table), bool), [], days.copy()
    classes = set(table["label"].filter(~is_returned).unique().to_pylist())
    for group in groups.values():
        for row in group:
            if row.label and row.label not in classes and picks.ungarbled(row.label) in classes:
                row.label = picks.ungarbled(row.label)
        own, given = originals[group[0].at], [row for row in group if row.label]
        label = given[0].label if given else None
        labelled = [row for row in own if label and row.label]
        agreeing = [row for row in labelled if row.label == label]
        if others := [row for row in given if row.label != label] + ([] if agreeing else labelled):
            conflicts.append(_conflict(rows, given[0], others[0]))
            continue
        stays = (agreeing or [row for row in own if not row.label] or own or group)[0]
        kept[[row.at for row in group]] = False
        kept[stays.at], days[stays.at] = stays.day != picks.NO_DAY, stays.day
        if label or not stays.label:
            hard = any(row.mark == UNCERTAIN for row in given or group)
            labels[stays.at], marks[stays.at] = label, UNCERTAIN if hard else RANDOM
    if conflicts:
        more = f"and {len(conflicts) - _MOST_NAMED:,} more\n" * (len(conflicts) > _MOST_NAMED)
        raise InputError(
            f"{len(conflicts):,} picked row(s) have two different labels.\n"
            f"{''.join(conflicts[:_MOST_NAMED])}{more}Correct one of each pair, or empty it."
        )
    warnings = list(rows.warnings)
    if blank := sum(1 for at in np.flatnonzero(kept) if marks[at] and not labels[at]):
        fate = "count as rows that nobody corrected" if corrections else "stay unlabelled"
        warnings.append(
            f"{blank:,} picked row(s) have nothing in {rows.columns.get('label')!r}, so they "
            f"{fate}. `{picks.SUGGESTED}` is never read as a label."
        )
    columns = {"label": labels, MARK_COLUMN: marks}
    if "date" in rows.columns:
        columns |= {"day": days, "month": indexes(days, "month")}
    merged = _with_columns(table, columns).filter(kept)
    strays = table.take(unmatched) if unmatched else None
    return replace(rows, table=merged, warnings=warnings, unmatched=strays)


def _finder(
    own: Sequence[_Row], recorded: dict[int, set[tuple[int, int]]]
) -> Callable[[_Row], list[_Row]]:
    """Return a function that finds a returned row's original, with its copies of that day."""
    by_text, by_id = defaultdict(list), defaultdict(list)
    for row in own:
        by_text[picks.fingerprint(row.text)].append(row)
        by_id[row.id].append(row)
    on_record = set().union(*recorded.values())

    def find(row: _Row) -> list[_Row]:
        prints = picks.fingerprints(row.text)
        found = next((by_text[each] for each in prints if each in by_text), [])
        if days := {day for each in prints for _, day in recorded.get(each, ())}:
            found = [each for each in found if each.day in days]
        if not found and row.id:
            # An id alone could be another export's, so its row must be on record or of that day.
            found = [
                each
                for each in by_id[row.id]
                if (each.text_hash, each.day) in on_record or each.day == row.day
            ]
        chosen = found
        for fits in (
            [(each.text_hash, each.day) in on_record for each in found],
            [each.identity == row.identity for each in found],
            [each.id == row.id for each in found],
            [each.day == row.day for each in found],
        ):
            fitting = {each.at for each, fit in zip(found, fits, strict=True) if fit}
            chosen = [each for each in chosen if each.at in fitting] or chosen
        if len({each.identity for each in chosen}) != 1:
            return []
        return [each for each in found if each.identity == chosen[0].identity]

    return find


def _restore_marks(file: Sequence[_Row], records: Sequence[PickRecord]) -> None:
    """Give a file's rows the marks that they lost, from the record that holds most of them."""
    keys = {(row.text_hash, row.day) for row in file}
    marks: dict[tuple[int, int], str] = {}
    for own in sorted(map(_marks_of, records), key=lambda own: len(keys & own.keys())):
        marks |= own
    for row in file:
        if row.mark == LOST:
            row.mark = marks.get((row.text_hash, row.day), RANDOM)


def _with_recorded_marks(rows: Rows, records: Sequence[PickRecord]) -> Rows:
    """Mark the hard rows whose labels were copied into the user's own file.

    Once most other rows of their period have labels too, they bias nothing, and are left unmarked.
    """
    table = rows.table
    hard = np.zeros(len(table), bool)
    for record in records:
        picked = _marks_of(record)
        if UNCERTAIN not in picked.values():
            continue
        hashes, days = table["text_hash"].to_numpy(), table["day"].fill_null(0).to_numpy()
        within = np.flatnonzero((days >= record.days[0]) & (days <= record.days[1]))
        keys = zip(hashes[within].tolist(), days[within].tolist(), strict=True)
        marks = np.array(list(map(picked.get, keys)), object)
        labelled = table["label"].is_valid().to_numpy()[within]
        others, chosen = labelled[~marks.astype(bool)], labelled[marks == UNCERTAIN]
        if 2 * others.sum() < len(others) and 2 * chosen.sum() > len(chosen):
            hard[within[labelled & (marks == UNCERTAIN)]] = True
    if not hard.any():
        return rows
    if MARK_COLUMN not in table.column_names:
        table = table.append_column(MARK_COLUMN, pa.nulls(len(table), pa.string()))
    known = zip(table[MARK_COLUMN].to_pylist(), hard, strict=True)
    filled = [mark or (UNCERTAIN if is_hard else None) for mark, is_hard in known]
    return replace(rows, table=_with_columns(table, {MARK_COLUMN: filled}))


def _marks_of(record: PickRecord) -> dict[tuple[int, int], str]:
    return {(text_hash, day): mark for _, text_hash, day, mark in record.rows}


def _rows_at(table: pa.Table, chosen: np.ndarray) -> list[_Row]:
    names = ["text", "text_hash", "day", "label", MARK_COLUMN, ID_COLUMN]
    columns = table.select(names).filter(chosen).to_pydict()
    columns["day"] = [day or 0 for day in columns["day"]]
    return list(map(_Row, np.flatnonzero(chosen).tolist(), *columns.values()))


def _with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    for name, values in columns.items():
        at = table.column_names.index(name)
        table = table.set_column(at, name, pa.array(values, table.field(name).type))
    return table


def _conflict(rows: Rows, *pair: _Row) -> str:
    both = (f"{row.label!r} in {rows.place(rows.table, row.at)}" for row in pair)
    return f"  {shown(pair[0].text)} is {' and '.join(both)}\n"


def _with_accepted(rows: Rows, column: str, separator: str | None) -> Rows:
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
