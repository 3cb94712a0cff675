"""Reads a source into rows of text, label and day: in batches, or as one table."""

import contextlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from worthit.files import limits, picks
from worthit.files.blocks import WINDOWS_END, Block, as_string, unwrapped, well_formed
from worthit.files.classes import DATABASE_NULL, Annotations, Classes
from worthit.files.columns import MissingColumn, find_named, guess_by_name, id_column
from worthit.files.dates import Calendar, Order, UnreadableDate, check_format, order_shown
from worthit.files.hashes import combined, repeats, text_hash, text_key
from worthit.files.labels import family, joined, spelling_warnings
from worthit.files.rivals import Objection
from worthit.files.sources import (
    ROLES,
    Opener,
    Source,
    column_doubts,
    find_columns,
    free_names,
    text_columns,
)
from worthit.study.errors import Doubt, InputError
from worthit.study.periods import UNITS, Unit, indexes
from worthit.study.words import shown

__all__ = ["SCHEMA", "Reading", "Rows", "Source", "read_rows", "reading_notes", "rows_of"]


LABEL_DAY = "label_day"  # a further column, where the source has a `label_date`
SCHEMA = pa.schema(
    {
        "row": pa.int64(),
        "text": pa.large_string(),
        "label": pa.string(),
        "day": pa.int32(),  # as `date.toordinal` counts, in UTC
        "month": pa.int32(),  # 12 * year + month - 1
        "group": pa.string(),
        "split": pa.string(),
        "text_hash": pa.uint64(),
        "key": pa.uint64(),
        "line": pa.int64(),  # or the row, in a file that has no lines
        "identity": pa.uint64(),  # of its id, text and day; 0 without an id
    }
)


def hashed(schema: pa.Schema, texts: Sequence[str], others: dict[str, Any]) -> pa.RecordBatch:
    """Build a batch of texts with their hashes. A column that `others` lacks is null."""
    given = {
        **others,
        "text": texts,
        "text_hash": list(map(text_hash, texts)),
        "key": list(map(text_key, texts)),
    }
    arrays = [
        pa.array(given[each.name], each.type)
        if each.name in given
        else pa.nulls(len(texts), each.type)
        for each in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


class Reading:
    """One pass over a source in bounded memory. Its attributes are complete after the pass.

    Labels are spelled as in the file. Texts are trimmed, and their Windows line ends become \\n.
    """

    def __init__(self, source: Source) -> None:
        check_format(source.date_format)
        self.source = source
        extras = dict.fromkeys(f"extra:{name}" for name in (*source.extras, *source.optional))
        if picks.PICKED in source.optional:
            extras[picks.ID_COLUMN] = None
        self.schema = pa.schema([*SCHEMA, *((name, pa.string()) for name in extras)])
        if source.label_date:
            self.schema = self.schema.append(pa.field(LABEL_DAY, pa.int32()))
        self._reset()

    def _reset(self) -> None:
        self.columns: dict[str, str] = {}  # several texts as "title + body"
        self.guessed: set[str] = set()
        self.tables: set[str | None] = set()  # the sheets or tables that were read
        self.dropped: dict[str, int] = {}
        self.warnings: list[str] = []
        self.classes = Classes(self.source.unlabelled, self.source.rename, self.source.separator)
        self._has_sets = False  # whether some label's cell is a list, or holds the separator
        self.doubts: list[Doubt] = []
        self.short_years = False  # whether some years have two digits
        self.resolution: Unit = "week"  # of the least exact date: "year" for a bare 1995
        self._annotations = Annotations()
        self.has_picks = False  # whether some rows are ones that `pick` wrote
        self.unmatched = None
        self.origins: dict[int, tuple[str, str]] = {}  # see `Rows`
        self.latest: tuple[int, Block] | None = None  # the last batch's block, and its first row
        self._rows = 0
        self._order: Order | None = None

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _raise_or_warn(self, objections: Sequence[Objection]) -> None:
        if grave := [each.message for each in objections if each.grave]:
            raise InputError("\n".join(grave))
        for each in objections:
            self._warn(each.message)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._reset()
        resolutions: set[Unit] = set()
        # Picked rows come last. They are too few to guess columns from, and follow the others.
        picked: list[Opener] = []
        for opener in self.source.openers(self._warn):
            resolutions |= yield from self._file(opener, picked)
        for opener in picked:
            # Their originals' dates count, whatever a spreadsheet has made of their own.
            short_years, own = self.short_years, (yield from self._file(opener, None))
            self.short_years = short_years if resolutions else self.short_years
            resolutions = resolutions or own
        self.resolution = max(resolutions, key=UNITS.index, default="week")

    def _file(
        self, opener: Opener, later: list[Opener] | None
    ) -> Generator[pa.RecordBatch, None, set[Unit]]:
        found: dict[str, str] = {}
        source = self.source

        def find_order() -> Order | None:
            dated = [found[use] for use in ("date", "label_date") if use in found]
            orders = (order_shown(block.cells(name)) for name in dated for block in opener())
            self._order = next(filter(None, orders), self._order if later is None else None)
            return self._order

        calendar = Calendar(self.source.date_format, find_order)
        for block in opener():
            if picks.are_in(block):
                if not found and later is not None:
                    later.append(opener)
                    break
                self.has_picks = True
                source = self.source.of_picks(self.columns, block)
            if not found:
                self._check_form(block)
                found.update(find_columns(source, block, opener))
                if not self.columns:  # later files are held against the first
                    self._raise_or_warn(column_doubts(source, block, found))
                self._adopt(found, block)
            elif "label" in self.source.wants - found.keys() and not block.fixed:
                free = free_names(source, found, block.names)
                if late := guess_by_name("label", free, block.origin):
                    found["label"] = late
                    self._adopt(found, block)
            for name in self.source.optional:
                with contextlib.suppress(MissingColumn):
                    found[f"extra:{name}"] = find_named(name, "extra", block.names, block.origin)
            self.latest, self.origins[self._rows] = (
                (self._rows, block),
                (block.origin, block.counted),
            )
            if len(batch := self._batch(block, found, calendar)):
                yield batch
        self.short_years |= calendar.short_years
        return calendar.resolutions

    def _check_form(self, block: Block) -> None:
        if not block.fixed or not block.names:
            return
        lines = block.glimpse("#1")[:1] if block.names == ["text"] else []
        if block.names[0].startswith("__label__") or any("__label__" in str(x) for x in lines):
            problem = (
                f"{block.origin} is in fastText's form. It has no dates. Save it as a table with "
                "the columns date, text and label. For several labels to a row, join them with | "
                "and add --multi-label."
            )
            self._raise_or_warn([Objection(problem, grave=not self.source.label)])

    def _adopt(self, found: dict[str, str], block: Block) -> None:
        origin = block.origin
        if self.columns and ("date" in found) != ("date" in self.columns):
            raise InputError(
                f"{origin}: only some of the files have a date column. Give them all one, or read "
                "them apart."
            )
        self.tables.add(block.table)
        roles = {role: name for role, name in found.items() if role in ROLES}
        self.guessed |= roles.keys() - self.source.named().keys()
        for role, name in (roles | {"text": " + ".join(text_columns(found))}).items():
            if self.columns.setdefault(role, name).lower() != name.lower():
                self._warn(f"{origin}: the {role} is in {name!r}, not in {self.columns[role]!r}.")

    def _strings(self, block: Block, name: str, labels: bool = False) -> list[str]:
        strings = block.strings(name, labels)
        if max(map(len, strings)) > limits.ROW_CHARACTERS:
            raise InputError(
                f"{block.place(strings.index(max(strings, key=len)))}: {name!r} is longer than "
                f"the limit of {limits.ROW_CHARACTERS:,} characters. Split it into rows."
            )
        if DATABASE_NULL in self.source.unlabelled:
            strings = ["" if string == DATABASE_NULL else string for string in strings]
        try:
            "".join(strings).encode()
        except UnicodeEncodeError:
            return list(map(well_formed, strings))
        return strings

    def _labels(self, block: Block, name: str, use: str) -> list[str]:
        separator = self.source.separator
        if separator is None or use.removeprefix("extra:") in self.source.optional:
            return self._strings(block, name, True)
        sets, several = block.label_sets(name, separator)
        self._has_sets |= several and use == "label"
        return list(map(well_formed, sets))

    def _drop(self, reason: str, kept: list[int], values: Sequence[object]) -> list[int]:
        rest = [index for index in kept if values[index]]
        if len(rest) < len(kept):
            self.dropped[reason] = self.dropped.get(reason, 0) + len(kept) - len(rest)
        return rest

    def _chosen(self, block: Block, found: dict[str, str]) -> list[int]:
        kept = list(range(len(block.places)))
        for name, values in self.source.conditions().items():
            column, wanted = found[f"where:{name}"], set(map(family, values))
            names = enumerate(block.classes.get(column, ()))
            wanted |= {str(number) for number, each in names if family(each) in wanted}
            cells = self._strings(block, column)
            fits = {cell: family(cell) in wanted for cell in set(cells)}
            reason = f"{name} other than {' or '.join(map(shown, values))}"
            kept = self._drop(reason, kept, [fits[cell] for cell in cells])
        return kept

    def _batch(self, block: Block, found: dict[str, str], calendar: Calendar) -> pa.RecordBatch:
        parts = [self._strings(block, name) for name in text_columns(found)]
        texts = parts[0]
        if len(parts) > 1:
            texts = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
        kept = self._drop("empty text", self._chosen(block, found), texts)
        others: dict[str, Any] = {}
        if "date" in found:
            days = self._days(block, found["date"], kept, calendar)
            kept = self._drop("no date", kept, days)
            others["day"] = np.array([days[index] for index in kept], np.int32)
            others["month"] = indexes(others["day"], "month").tolist()
        if "label_date" in found:
            days = self._days(block, found["label_date"], kept, calendar)
            others[LABEL_DAY] = [None if days[at] == picks.NO_DAY else days[at] for at in kept]
        for use, name in found.items():
            if use in ("group", "split", f"extra:{picks.PICKED}"):
                strings = self._strings(block, name)
                others[use] = [strings[index] or None for index in kept]
            elif (use == "label" or use.startswith("extra:")) and kept:
                # Logged predictions are numbered as the labels are.
                names = block.classes.get(name) or block.classes.get(found.get("label", ""))
                others[use] = self.classes.read(self._labels(block.only(kept), name, use), names)
        if picks.ID_COLUMN in self.schema.names and (id_name := id_column(block.names)):
            ids = block.glimpse(id_name)
            others[picks.ID_COLUMN] = [as_string(unwrapped(ids[index])) for index in kept]
        if labels := others.get("label"):
            self.classes.count(block, found["label"], labels, others.get("month"))
            labelled = [index for index, label in zip(kept, labels, strict=True) if label]
            self._annotations.count(block, found, labelled)
        at = np.array(kept, np.intp)
        others["row"], others["line"] = self._rows + at, np.asarray(block.places)[at]
        self._rows += len(texts)
        texts = [texts[index] for index in kept]
        texts = [WINDOWS_END.sub("\n", text) if "\r" in text else text for text in texts]
        batch = hashed(self.schema, texts, others)
        identities = pa.array(self._identities(block, batch, at))
        return batch.set_column(SCHEMA.get_field_index("identity"), "identity", identities)

    def _identities(self, block: Block, batch: pa.RecordBatch, at: NDArray[Any]) -> NDArray[Any]:
        # A picked row repeats its original on purpose, and is merged with it later.
        name = None if self.has_picks else id_column(block.names)
        if name is None:
            return np.zeros(len(batch), np.uint64)
        cells = block.glimpse(name)
        strings = (
            cell if type(cell) is str else as_string(unwrapped(cell)) or "" for cell in cells
        )
        # Python's hash differs between runs, but is only compared within one. That of "" is 0.
        whole = (string.removesuffix(".0") for string in strings)  # as pandas may save an id
        ids = np.fromiter(map(hash, whole), np.int64, len(cells))[at]
        days = batch["day"].fill_null(0).to_numpy()
        return np.where(ids != 0, combined(ids, batch["text_hash"].to_numpy(), days), 0)

    def _days(
        self, block: Block, name: str, kept: list[int], calendar: Calendar
    ) -> list[int | None]:
        values = block.cells(name)
        days: list[int | None] = [None] * len(values)
        marks = picks.marks_in(block) if self.has_picks and self._rows else None
        for index in kept:
            if marks and marks[index]:  # its original has the date, so any will do
                days[index] = picks.NO_DAY
                with contextlib.suppress(UnreadableDate):
                    days[index] = calendar.day(values[index]) or picks.NO_DAY
                continue
            try:
                days[index] = calendar.day(values[index])
            except UnreadableDate as problem:
                named = self.source.date or name == self.source.label_date
                other = "" if named else " For another column, set `date` (--date)."
                raise InputError(
                    f"{block.place(index)}: {shown(values[index])} in the column {name!r} "
                    f"{problem}{other}"
                ) from None
        return days

    def unified(self) -> dict[str, str]:
        """Return each spelling's label once the pass is over, and say what is odd in them."""
        labels = self.classes.unified()
        if labels and self.source.separator and not self._has_sets:
            like = f", though one holds {shown(cell)}" if (cell := joined(labels)) else ""
            raise InputError(
                f"{self.source}: no cell of {self.columns['label']!r} is a list or holds the "
                f"separator {self.source.separator!r}{like}. Name the mark between labels with "
                "--label-separator (the key `label_separator`), or drop `multi_label`, as "
                "--forget multi-label does."
            )
        self.warnings += spelling_warnings(labels)
        for remark in self._annotations.remarks(str(self.source)):
            if isinstance(remark, Doubt):
                self.doubts.append(remark)
            else:
                self._warn(remark)
        return self.classes.by_cell(labels)

    def counted_once(
        self, identities: NDArray[Any], contents: NDArray[Any], labels: NDArray[Any]
    ) -> NDArray[np.bool_]:
        """Mark the rows to keep: all but those that an id shows to be repeats.

        `contents` are hashes of text and day, and `labels` are numbers, with 0 for none.
        """
        kept = np.ones(len(labels), bool)
        kept[repeats(identities, labels)] = False
        if not kept.all():
            self.dropped["the id, date and text of another row"] = int((~kept).sum())
        contents[identities != 0] = 0
        if (
            "date" in self.columns
            and not self.has_picks
            and (count := len(repeats(contents, labels)))
        ):
            self._warn(
                f"{count:,} row(s) repeat the date and text of another, and are kept, since no id "
                "shows them to be the same. If exports overlap, remove the repeats or add a "
                "column `id`."
            )
        return kept

    def rows(self, table: pa.Table) -> "Rows":
        """Return a table of this pass, with all that was found beside it."""
        facts = {f.name: getattr(self, f.name) for f in fields(Rows) if f.name != "table"}
        return Rows(table, **facts)

    @property
    def renamed(self) -> dict[str, str]:
        return self.classes.renamed

    def no_rows(self) -> InputError:
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in self.dropped.items())
        if reasons:
            return InputError(
                f"{self.source} has no rows left ({reasons}). Check that these are the right "
                f"columns: {', '.join(map(repr, self.columns.values()))}."
            )
        return InputError(f"{self.source} has no rows: it is empty, or holds only a header.")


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
    # For the rows from each number on: their file, and whether it counts a "line" or a "row".
    origins: dict[int, tuple[str, str]] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)  # that only the reader could see
    short_years: bool = False
    unmatched: pa.Table | None = None  # labelled picks whose originals were not found

    def origin_of(self, row: int) -> str:
        return self.origins[max(first for first in self.origins if first <= row)][0]

    def place(self, table: pa.Table, at: int) -> str:
        """Say where a row of `table`, which was cut from these rows, stands in its file."""
        row, line = (table[name][at].as_py() for name in ("row", "line"))
        origin, counted = self.origins[max(first for first in self.origins if first <= row)]
        return f"{origin}, {counted} {line}"

    def cite(self, table: pa.Table, rows: NDArray[np.intp]) -> str:
        """Count rows of `table` and place the first, as in "40 rows (first: a.csv, line 7)"."""
        place = self.place(table, rows[0])
        return f"{len(rows):,} rows (first: {place})" if len(rows) > 1 else f"1 row ({place})"

    def with_texts(self, texts: Sequence[str]) -> Self:
        """Return the same rows with other texts."""
        batch = hashed(self.table.schema, texts, self.table.to_pydict())
        return replace(self, table=pa.Table.from_batches([batch]))


def read_rows(source: Source) -> Rows:
    """Read a whole source, with one spelling for each label."""
    reading = Reading(source)
    table = pa.Table.from_batches(list(reading), reading.schema)
    if not len(table):
        raise reading.no_rows()
    table = relabelled(table, reading.unified())
    codes = table["label"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    contents = combined(table["text_hash"].to_numpy(), table["day"].fill_null(0).to_numpy())
    kept = reading.counted_once(table["identity"].to_numpy(), contents, codes + 1)
    return reading.rows(table if kept.all() else table.filter(kept))


def relabelled(table: pa.Table, names: Mapping[str, str]) -> pa.Table:
    labels = pa.array(map(names.get, table["label"].to_pylist()), pa.string())
    return table.set_column(SCHEMA.get_field_index("label"), "label", labels)


def rows_of(texts: Sequence[str], labels: Sequence[str]) -> Rows:
    """Take labelled texts exactly as given, empty ones included."""
    batch = hashed(SCHEMA, texts, {"row": range(len(texts)), "label": labels})
    return Rows(pa.Table.from_batches([batch]), {"text": "text", "label": "label"})


def reading_notes(read: Rows | Reading) -> list[str]:
    """List what a user should know of how a file was read."""
    notes = [f"{count:,} row(s) dropped: {why}." for why, count in read.dropped.items() if count]
    guessed = [f"{r} = {read.columns[r]!r}" for r in sorted(read.guessed) if read.columns[r] != r]
    if guessed:
        notes.append(f"columns were guessed: {', '.join(guessed)}.")
    return notes + read.warnings
