"""A source as rows of text, label and day: streamed by `Reading`, or whole by `read_rows`."""

import contextlib
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from worthit.files import limits
from worthit.files.blocks import Block, several_labels, shown, well_formed
from worthit.files.columns import MissingColumn, find_named, guess_by_name
from worthit.files.dates import Calendar, Order, UnreadableDate, check_format, order_shown
from worthit.files.hashes import text_hash, text_key
from worthit.files.labels import by_seniority, family, joined, spelling_warnings, unify
from worthit.files.sources import ROLES, Opener, Source, find_columns, free_names, text_columns
from worthit.study.errors import InputError
from worthit.study.periods import UNITS, Unit, indexes

__all__ = ["SCHEMA", "Reading", "Rows", "Source", "read_rows", "rows_of"]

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
    }
)
_WINDOWS_END = re.compile(r"\r(?<!\r\r)\r*\n")


def _hashed(schema: pa.Schema, texts: Sequence[str], others: dict[str, Any]) -> pa.RecordBatch:
    """Texts with their hashes, and the other columns of `schema`: null where not given."""
    given = {
        "text": texts,
        "text_hash": list(map(text_hash, texts)),
        "key": list(map(text_key, texts)),
        **others,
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
        self.schema = pa.schema([*SCHEMA, *((name, pa.string()) for name in extras)])
        self._unlabelled = set(map(family, source.unlabelled))
        self._reset()

    def _reset(self) -> None:
        self.columns: dict[str, str] = {}  # several texts as "title + body"
        self.texts: list[str] = []  # the columns of the text
        self.guessed: set[str] = set()
        self.dropped: dict[str, int] = {}
        self.warnings: list[str] = []
        self.spellings: Counter[tuple[str, int | None]] = Counter()  # rows by label and month
        self.resolution: Unit = "week"  # of the least exact date: "year" for a bare 1995
        self._families: dict[str, str] = {}
        self._rows = 0

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._reset()
        resolutions: set[Unit] = set()
        for opener in self.source.openers(self._warn):
            resolutions |= yield from self._file(opener)
        self.resolution = max(resolutions, key=UNITS.index, default="week")
        if len(resolutions) > 1:
            self._warn(
                f"Some dates give only a {self.resolution}, and count as its first day. "
                "Complete them if periods are shorter than that."
            )

    def _file(self, opener: Opener) -> Generator[pa.RecordBatch, None, set[Unit]]:
        found: dict[str, str] = {}

        def find_order() -> Order | None:
            orders = (order_shown(block.column(found["date"])) for block in opener())
            return next(filter(None, orders), None)

        calendar = Calendar(self.source.date_format, find_order)
        for block in opener():
            if not found:
                self._check_form(block)
                found.update(find_columns(self.source, block, opener))
                self._adopt(found, block.origin)
            elif "label" in self.source.wants - found.keys() and not block.fixed:
                free = free_names(self.source, found, block.names)
                if late := guess_by_name("label", free, block.origin):
                    found["label"] = late
                    self._adopt(found, block.origin)
            for name in self.source.optional:
                with contextlib.suppress(MissingColumn):
                    found[f"extra:{name}"] = find_named(name, "extra", block.names, block.origin)
            if len(batch := self._batch(block, found, calendar)):
                yield batch
            if calendar.short_years:
                self._warn(
                    f"{block.origin}: the last two digits of a date were read as a year from 1969 "
                    "to 2068. If that is wrong, write the years in full or set `date_format`."
                )
        return calendar.resolutions

    def _check_form(self, block: Block) -> None:
        first = [block.names[0], *block.column(block.names[0])[:1]] if block.names else []
        if str(first[-1:]).startswith("['__label__") and first[0].startswith(("text", "__label__")):
            problem = (
                f"{block.origin} is in fastText's form, which has no dates and allows several "
                "labels to a row. Several labels are not supported: save it as a table with the "
                "columns date, text and label."
            )
            if self.source.strict or "label" in self.source.needs:
                raise InputError(problem)
            self._warn(problem)

    def _adopt(self, found: dict[str, str], origin: str) -> None:
        if self.columns and ("date" in found) != ("date" in self.columns):
            raise InputError(
                f"{origin}: only some of the files have a date column. Give them all one, or read "
                "them apart."
            )
        self.texts = self.texts or text_columns(found)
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
        try:
            "".join(strings).encode()
        except UnicodeEncodeError:
            self._warn(f"{block.origin}: halves of characters were replaced by U+FFFD.")
            return list(map(well_formed, strings))
        return strings

    def _drop(self, reason: str, kept: list[int], values: Sequence[object]) -> list[int]:
        rest = [index for index in kept if values[index]]
        if len(rest) < len(kept):
            self.dropped[reason] = self.dropped.get(reason, 0) + len(kept) - len(rest)
        return rest

    def _batch(self, block: Block, found: dict[str, str], calendar: Calendar) -> pa.RecordBatch:
        parts = [self._strings(block, name) for name in text_columns(found)]
        texts = parts[0]
        if len(parts) > 1:
            texts = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
        kept = list(range(len(texts)))
        for name, given in (self.source.where or {}).items():
            values = [given] if isinstance(given, str) else given
            cells, wanted = self._strings(block, found[f"where:{name}"]), set(map(family, values))
            fits = {cell: family(cell) in wanted for cell in set(cells)}
            reason = f"{name} other than {' or '.join(map(shown, values))}"
            kept = self._drop(reason, kept, [fits[cell] for cell in cells])
        kept = self._drop("empty text", kept, texts)
        others: dict[str, Any] = {}
        if "date" in found:
            days = self._days(block, found["date"], kept, calendar)
            kept = self._drop("no date", kept, days)
            others["day"] = np.array([days[index] for index in kept], np.int32)
            others["month"] = indexes(others["day"], "month").tolist()
        for use, name in found.items():
            labels = use == "label" or use.startswith("extra:")
            if labels or use in ("group", "split"):
                strings, none = self._strings(block, name, labels), {""}
                if labels and self._unlabelled:
                    none |= {cell for cell in set(strings) if family(cell) in self._unlabelled}
                others[use] = [None if strings[at] in none else strings[at] for at in kept]
        if "label" in found:
            self._count(block, found["label"], others["label"], others.get("month"))
        others["row"] = [self._rows + index for index in kept]
        self._rows += len(texts)
        texts = [texts[index] for index in kept]
        texts = [_WINDOWS_END.sub("\n", text) if "\r" in text else text for text in texts]
        return _hashed(self.schema, texts, others)

    def _days(
        self, block: Block, name: str, kept: list[int], calendar: Calendar
    ) -> list[int | None]:
        values = block.column(name)
        days: list[int | None] = [None] * len(values)
        for index in kept:
            try:
                days[index] = calendar.day(values[index])
            except UnreadableDate as problem:
                other = "" if self.source.date else " For another column, set `date` (--date)."
                raise InputError(
                    f"{block.place(index)}: {shown(values[index])} in the column {name!r} "
                    f"{problem}{other}"
                ) from None
        return days

    def _count(
        self, block: Block, name: str, labels: list[str | None], months: list[int | None] | None
    ) -> None:
        for label in set(labels) - self._families.keys():
            if label is not None and len(label) > limits.LABEL_CHARACTERS:
                raise InputError(
                    f"{block.origin}: a label in {name!r} is longer than the limit of "
                    f"{limits.LABEL_CHARACTERS:,} characters. Name the right column with `label`."
                )
            if label is not None:
                self._families[label] = family(label)
        if len(set(self._families.values())) > limits.LABELS:
            if cell := joined(self._families):
                raise InputError(several_labels(block.origin, name, cell))
            raise InputError(
                f"{block.origin}: {name!r} has more than the limit of {limits.LABELS:,} different "
                "labels. Is it an id? Name the column of classes with `label` (--label)."
            )
        pairs = zip(labels, months or [None] * len(labels), strict=True)
        self.spellings.update((label, month) for label, month in pairs if label is not None)

    def unified(self) -> dict[str, str]:
        """Each spelling's label, once the pass is over. Doubts are added to the warnings."""
        labels = unify(by_seniority(self.spellings))
        if cell := joined(labels):
            problem = several_labels(str(self.source), self.columns["label"], cell)
            if self.source.strict:
                raise InputError(problem)
            self._warn(f"{problem} Each combination was read as a label of its own.")
        for warning in spelling_warnings(labels):
            self._warn(warning)
        kinds, rows = len(set(labels.values())), self.spellings.total()
        if kinds > max(20, rows / 2):
            self._warn(
                f"{self.columns['label']!r} has {kinds:,} different labels in {rows:,} rows. "
                "Is it an id? Name the column of classes with `label`."
            )
        return labels

    def keys(self) -> dict[str, Any]:
        """The keys of a task that reads the same and guesses nothing, as TOML has them."""
        source = self.source
        where = {
            name: given if isinstance(given, str) else given[0] if len(given) == 1 else list(given)
            for name, given in (source.where or {}).items()
        }
        keys = self.columns | {
            "text": self.texts[0] if len(self.texts) == 1 else self.texts,
            "date_format": source.date_format,
            "encoding": source.encoding,
            "header": None if source.header else False,
            "table": source.table,
            "where": where or None,
            "unlabelled": list(source.unlabelled) or None,
        }
        return {key: value for key, value in keys.items() if value is not None}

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
    )


def rows_of(texts: Sequence[str], labels: Sequence[str]) -> Rows:
    """Labelled texts exactly as given, empty ones included."""
    batch = _hashed(SCHEMA, texts, {"row": range(len(texts)), "label": labels})
    return Rows(pa.Table.from_batches([batch]), {"text": "text", "label": "label"})
