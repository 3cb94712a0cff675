"""A run of a table's rows, in the one shape that every form of file is read into."""

import datetime
import decimal
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from worthit.study.errors import InputError

ROWS = 10_000
CHARACTERS = 8_000_000

Warn = Callable[[str], None]
Record = dict[str, Any]
_Row = TypeVar("_Row")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Block:
    origin: str  # as in "posts.csv"
    counted: str  # what `places` count: "line" or "row"
    places: Sequence[int]
    names: Sequence[str]
    column: Callable[[str], list[Any]]
    records: Callable[[], list[Record]]
    fixed: bool = True  # whether every block of the file has these names

    def place(self, index: int) -> str:
        return f"{self.origin}, {self.counted} {self.places[index]}"

    def strings(self, name: str, labels: bool = False) -> list[str]:
        """A column as trimmed text, with "" for a missing value."""
        values = self.column(name)
        try:
            return list(map(str.strip, values))
        except TypeError:
            strings = [as_string(_only(value)) for value in values]
        if None in strings:
            index = strings.index(None)
            if labels and isinstance(values[index], list) and len(values[index]) > 1:
                raise InputError(several_labels(self.place(index), name, values[index]))
            raise InputError(
                f"{self.place(index)}: {name!r} holds {shown(values[index])}, where one text or "
                "number is expected. Name another column, or a nested one as in user.id."
            )
        return [string or "" for string in strings]


def _only(value: object) -> object:
    """A list of one value is that value, and an empty list is none."""
    while isinstance(value, list | tuple) and len(value) < 2:
        value = value[0] if value else None
    return value


def several_labels(place: str, name: str, cell: object) -> str:
    return (
        f"{place}: {name!r} holds {shown(cell)}, and several labels to a row are not supported. "
        "Keep one label for each row, or name another column with `label` (--label)."
    )


def as_string(value: object) -> str | None:
    """A cell as a spreadsheet would show it, or None for a list or an object."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else str(value)
    if isinstance(value, int | decimal.Decimal | datetime.timedelta):
        return str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return None


def well_formed(text: str) -> str:
    """JSON can hold half an emoji, where a text was cut to length. It becomes U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def shown(value: object) -> str:
    """A value for a message: on one line, and short."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def folded(name: str) -> str:
    """A column's name without what people vary: `Created At` is `created_at`."""
    lower = unicodedata.normalize("NFKC", name[:200]).casefold()
    return "".join(letter for letter in lower if letter not in "_-\ufeff" and not letter.isspace())


def batched(rows: Iterable[tuple[int, int, _Row]]) -> Iterator[tuple[list[int], list[_Row]]]:
    """Gathers (place, size, row) into runs that are bounded in rows and in characters."""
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
    origin: str, counted: str, names: list[str], places: list[int], rows: list[list[Any]]
) -> Block:
    """A block of rows that each have a cell for every name."""

    def column(name: str) -> list[Any]:
        position = names.index(name)
        return [row[position] for row in rows]

    def records() -> list[Record]:
        keys = distinct(names)
        return [dict(zip(keys, row, strict=False)) for row in rows]

    return Block(origin, counted, places, names, column, records)


def distinct(names: Sequence[str]) -> list[str]:
    """The names with repeats numbered, so that no column of a record hides another."""
    seen: set[str] = set()
    keys = []
    for position, name in enumerate(names, 1):
        keys.append(f"{name} ({position})" if name in seen else name)
        seen.add(name)
    return keys
