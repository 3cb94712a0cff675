"""A run of a table's rows, in the one shape that every form of file is read into.

A cell may hold lists and objects. A path into one, as in `labels[0].name`, is JMESPath.
"""

import contextlib
import datetime
import decimal
import functools
import itertools
import json
import re
import unicodedata
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from worthit.stats.label_sets import join
from worthit.study.errors import InputError
from worthit.study.words import shown

ROWS = 10_000
CHARACTERS = 8_000_000

Warn = Callable[[str], None]
Record = dict[str, Any]
_Row = TypeVar("_Row")
_QUOTED = r"""'[^']*'|"[^"]*\""""
_WRITTEN_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})[,\s]*)+\]")
_TELLING = (".name", ".choices", ".label", ".labels", ".text", ".value", ".title")
# A match starts only at the first of a run of returns, which keeps the search linear.
WINDOWS_END = re.compile(r"\r(?<!\r\r)\r*\n")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ODD_KEY = re.compile(r'\.(?![A-Za-z_]\w*(?:$|[.\[]))([^.\[\]"]+)', re.ASCII)
_DEPTH = 8


@dataclass(frozen=True)
class Block:
    origin: str  # as in "posts.csv"
    counted: str  # what `places` count: "line" or "row"
    places: Sequence[int]
    names: Sequence[str]
    column: Callable[[str], list[Any]]  # by name or, if the names are fixed, as in "#3"
    records: Callable[[], list[Record]]
    fixed: bool = True  # whether every block of the file has these names
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # names of class numbers
    table: str | None = None  # in a file that can hold several

    def place(self, index: int) -> str:
        return f"{self.origin}, {self.counted} {self.places[index]}"

    def addresses(self) -> list[str]:
        """Return each column's name, or its position where the name is blank or repeated."""
        counts = Counter(self.names)
        return [
            f"#{number}" if self.fixed and (not name or counts[name] > 1) else name
            for number, name in enumerate(self.names, 1)
        ]

    def name_of(self, address: str) -> str:
        number = position(address)
        return self.names[number - 1] if number and address not in self.names else address

    def cells(self, address: str) -> list[Any]:
        """Return the values under a name, a position or a path."""
        if address in self.names or (position(address) if self.fixed else "[" not in address):
            return self.column(address)
        if (root := root_of(address, self.names)) is None:
            return [None] * len(self.places)
        return follow(address, root, self.column(root))

    def glimpse(self, address: str) -> list[Any]:
        """Return the cells of a column that nobody asked for, or blanks if it cannot be read."""
        try:
            return self.cells(address)
        except InputError:
            return [None] * len(self.places)

    def reaches(self, path: str) -> bool:
        """Tell whether a path leads to a value in any row."""
        rooted = root_of(path, self.names) is not None
        return rooted and any(unwrapped(cell) is not None for cell in self.cells(path))

    def only(self, rows: Sequence[int]) -> "Block":
        """Return the block with only these rows."""
        if len(rows) == len(self.places):
            return self

        def chosen(values: Sequence[_Row]) -> list[_Row]:
            return [values[index] for index in rows]

        return replace(
            self,
            places=chosen(self.places),
            column=lambda name: chosen(self.column(name)),
            records=lambda: chosen(self.records()),
        )

    def strings(self, name: str, labels: bool = False) -> list[str]:
        """Return a column as trimmed text, with "" for a missing value."""
        values = self.cells(name)
        try:
            return list(map(str.strip, values))
        except TypeError:
            strings = list(map(as_string, values))
        if None in strings:
            strings = [as_string(unwrapped(value)) for value in values]
        if None in strings:
            index = strings.index(None)
            raise InputError(_not_one(self.place(index), name, values[index], labels))
        return [string or "" for string in strings]

    def label_sets(self, name: str, separator: str) -> tuple[list[str], bool]:
        """Return each cell's set of labels or "", and whether any cell is a list or has several."""
        sets, several = [], False
        for index, cell in enumerate(map(_as_list, self.cells(name))):
            listed = isinstance(cell, list)
            parts = [as_string(each) for each in (cell if listed else [cell])]
            if None in parts:
                raise InputError(_not_one(self.place(index), name, cell, labels=False))
            labels = [y.strip() for part in parts if part for y in part.split(separator)]
            if listed and len(labels) > len(list(filter(None, parts))):
                raise InputError(
                    f"{self.place(index)}: a label in {shown(cell)} holds the separator "
                    f"{separator!r}. Set another with `label_separator` (--label-separator)."
                )
            several |= listed or len(labels) > 1
            sets.append(join(filter(None, labels), separator) if listed or any(labels) else "")
        return sets, several


def _as_list(cell: Any) -> Any:
    """Return a list for any kind of one, also as JSON, Python or NumPy writes it into a cell."""
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        if isinstance(found := parsed(text), list):
            return found
        if _WRITTEN_LIST.fullmatch(text):
            return [each[1:-1] for each in re.findall(_QUOTED, text)]
    return list(cell) if isinstance(cell, tuple | set | frozenset | np.ndarray) else cell


def position(address: str) -> int:
    """Return the position in an address: 3 for "#3", and 0 for a name."""
    return int(address[1:]) if re.fullmatch("#[0-9]{1,9}", address) else 0


def _not_one(place: str, name: str, cell: Any, labels: bool) -> str:
    inner = [path for path in itertools.islice(leaves(name, cell), 100) if path != name]
    value = unwrapped(cell)
    if labels and isinstance(value, list | tuple):
        problem = several_labels(place, name, value)
    else:
        problem = f"{place}: {name!r} holds {shown(cell)}, where one text or number is expected."
    best = min(inner, key=lambda path: not path.endswith(_TELLING), default=f"{name}[0]")
    return f"{problem} A path reads one part of it, as in {'--label ' if labels else ''}{best!r}."


def several_labels(place: str, name: str, cell: object) -> str:
    return (
        f"{place}: {name!r} holds {shown(cell)}, which is several labels to a row. Add "
        "--multi-label (the key `multi_label`), or name another column with `label` (--label)."
    )


def as_string(value: object) -> str | None:
    """Return a cell as a spreadsheet would show it, or None for a list or an object."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else str(value)
    if isinstance(value, int | decimal.Decimal | datetime.timedelta | uuid.UUID):
        return str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        with contextlib.suppress(UnicodeError):
            return value.decode().strip()
    return None


def well_formed(text: str) -> str:
    """Replace half an emoji, which JSON holds where a text was cut to length, by U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def folded(name: str) -> str:
    """Return a column's name without what people vary: `Created At` is `created_at`."""
    lower = unicodedata.normalize("NFKC", name[:200]).casefold()
    return "".join(letter for letter in lower if letter not in "_-\ufeff" and not letter.isspace())


def batched(rows: Iterable[tuple[int, int, _Row]]) -> Iterator[tuple[list[int], list[_Row]]]:
    """Gather (place, size, row) into runs that are bounded in rows and in characters."""
    places: list[int] = []
    run: list[_Row] = []
    total = 0
    for place, size, row in rows:
        places.append(place)
        run.append(row)
        total += size
        if len(run) >= ROWS or total >= CHARACTERS:
            yield places, run
            places, run, total = [], [], 0
    if run:
        yield places, run


def grid(
    origin: str, counted: str, names: list[str], places: list[int], rows: Sequence[Sequence[Any]]
) -> Block:
    """Build a block from rows that each have a cell for every name."""

    def column(name: str) -> list[Any]:
        index = names.index(name) if name in names else position(name) - 1
        return [row[index] for row in rows]

    def records() -> list[Record]:
        keys = distinct(names)
        return [dict(zip(keys, row, strict=False)) for row in rows]

    return Block(origin, counted, places, names, column, records)


def distinct(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, so that no column of a record hides another."""
    seen: set[str] = set()
    keys = []
    for number, name in enumerate(names, 1):
        keys.append(f"{name} ({number})" if name in seen else name)
        seen.add(name)
    return keys


class Additions:
    """Adds worthit's columns to records, and loses none of the user's."""

    def __init__(self) -> None:
        self._renamed: dict[str, str] = {}

    def to(self, record: Record, **added: object) -> Record:
        """Return a record with these values. A user's column of the same name gets `_before`."""
        for name in added:
            if name in record:
                free = f"{name}_before"
                while free in record:
                    free += "_before"
                record = {free if key == name else key: cell for key, cell in record.items()}
                self._renamed[name] = free
        return record | added

    @property
    def warnings(self) -> list[str]:
        return [
            f"Your own column {old!r} is written as {new!r}." for old, new in self._renamed.items()
        ]


def root_of(path: str, names: Sequence[str]) -> str | None:
    """Return the column from which a path starts."""
    roots = (name for name in names if name and path.startswith((f"{name}.", f"{name}[")))
    return max(roots, key=len, default=None)


@functools.lru_cache(maxsize=256)
def _compiled(steps: str) -> Any:
    import jmespath  # type: ignore[import-untyped, unused-ignore]

    try:
        return jmespath.compile(f"@{steps}")
    except jmespath.exceptions.JMESPathError:
        # JMESPath wants quotation marks around a key such as $date, which nobody would type.
        return jmespath.compile("@" + _ODD_KEY.sub(r'."\1"', steps))


def parsed(cell: Any) -> Any:
    """Parse a cell that holds an object as JSON, as tables and databases do."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def follow(path: str, root: str, cells: Sequence[Any]) -> list[Any]:
    """Return what a path leads to in each cell of its root column, or None."""
    try:
        search = _compiled(path[len(root) :]).search
        return [search(parsed(cell)) for cell in cells]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path!r} is not a path that can be followed ({str(error).splitlines()[0]}). Write "
            "it as in labels[0].name."
        ) from None


def leaves(path: str, cell: Any, depth: int = _DEPTH) -> Iterator[str]:
    """Yield the paths to the values in a cell, by way of the first object of each list."""
    if isinstance(cell, list) and cell and isinstance(cell[0], dict):
        path, cell = f"{path}[0]", cell[0]
    if not isinstance(cell, dict):
        yield path
    elif depth:
        for key, inner in cell.items():
            yield from leaves(f"{path}.{key}", inner, depth - 1)


def unwrapped(cell: Any) -> Any:
    """Take the value out of a list of one, or of MongoDB's `{"$oid": value}`. `[]` is None."""
    while True:
        if isinstance(cell, list | tuple) and len(cell) < 2:
            cell = cell[0] if cell else None
        elif isinstance(cell, dict) and len(cell) == 1 and str(*cell).startswith("$"):
            [cell] = cell.values()
        else:
            return cell
