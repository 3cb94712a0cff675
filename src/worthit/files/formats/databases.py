"""A table of a SQLite file, which is opened read-only and left as it was."""

import sqlite3
from collections.abc import Iterator, Set
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from worthit.files.blocks import Block, Warn, batched, grid
from worthit.files.formats.headers import choose_table, familiarity
from worthit.study.errors import InputError

MAGIC = b"SQLite format 3\0"


def _select(database: sqlite3.Connection, table: str, limit: int = -1) -> sqlite3.Cursor:
    quoted = table.replace('"', '""')
    return database.execute(f'SELECT * FROM "{quoted}" LIMIT ?', (limit,))


def _names(cursor: sqlite3.Cursor) -> list[str]:
    return [column[0] for column in cursor.description]


def read_database(
    path: Path, origin: Path, known: Set[str], warn: Warn, table: str | None
) -> Iterator[Block]:
    """Read a table. `origin` is the user's file, of which `path` may be an unpacked copy."""
    real = path.resolve()
    with real.open("rb") as file:
        logs_ahead = file.read(19)[18:] == b"\2"
    # Even a reader would create the log of such a file, and fail where it may not write.
    at_rest = logs_ahead and not real.with_name(f"{real.name}-wal").exists()
    address = f"{real.as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            # A view or a search index repeats a table, so it is read only by name.
            listed = database.execute(
                "SELECT name, type = 'table' AND rootpage > 0 FROM sqlite_master "
                "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            ).fetchall()
            scores = {
                name: 0 if table else familiarity(_names(_select(database, name, 0)), known)
                for name, plain in listed
                if plain or table
            }
            if not scores:
                return
            table = choose_table(scores, table, "table", str(origin), warn)
            cursor = _select(database, table)
            rows = (
                (number, sum(len(c) if isinstance(c, str | bytes) else 8 for c in row), row)
                for number, row in enumerate(cursor, 1)
            )
            for places, run in batched(rows):
                yield replace(grid(str(origin), "row", _names(cursor), places, run), table=table)
    except sqlite3.Error as error:
        raise InputError(
            f"{origin} cannot be read as SQLite ({str(error)[:200]}). If it is cut short or "
            "damaged, copy it again; or export its table as CSV."
        ) from None
