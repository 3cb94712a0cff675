"""Tells a file's format from its first bytes, and reads it, or a DataFrame, as blocks."""

import shutil
from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from worthit.files import picks
from worthit.files.blocks import ROWS, Block, Warn, grid
from worthit.files.formats import columnar, databases, formulas, streams
from worthit.files.formats.delimited import read_delimited
from worthit.files.formats.documents import is_json, read_documents
from worthit.store.files import scratch_folder
from worthit.store.overwriting import record_of
from worthit.study.errors import InputError

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def _magic(path: Path, unpack: bool) -> bytes:
    with streams.open_bytes(path, unpack) as file:
        return file.read(32)


@contextmanager
def _seekable(path: Path, packed: bool) -> Iterator[Path]:
    if not packed:
        yield path
        return
    with scratch_folder() as scratch:
        with streams.open_bytes(path) as file, (copy := scratch / "rows").open("wb") as out:
            shutil.copyfileobj(file, out)
        yield copy


def read_blocks(
    path: Path,
    encoding: str | None,
    known: Set[str],
    warn: Warn,
    *,
    header: bool = True,
    table: str | None = None,
    blanks: bool = False,
) -> Iterator[Block]:
    """Read a file of any format.

    `known` holds folded names of columns, by which a header is told from a title.
    `header` and `table` bear only on the forms that have such a thing, so that forms can be mixed.
    """
    outer = _magic(path, unpack=False)
    if path.suffix.lower() in _WORKBOOKS and outer.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from worthit.files.formats.workbooks import read_workbook

        yield from _unguarded(path, read_workbook(path, known, warn, header, table))
        return
    magic = _magic(path, unpack=True)
    if magic.startswith(databases.MAGIC):
        with _seekable(path, magic != outer) as file:
            yield from databases.read_database(file, path, known, warn, table)
    elif magic.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a pointer to the data. Fetch it with `git lfs pull`.")
    elif magic.startswith(columnar.MAGIC) or streams.form_suffix(path) in (".parquet", ".feather"):
        with _seekable(path, magic != outer) as file:
            yield from columnar.read_columnar(file, path, magic)
    else:
        start = streams.head(path, encoding)
        if start.lstrip()[:14].lower().startswith(("<!doctype html", "<html", "<?xml")):
            raise InputError(f"{path} is a web page or XML, not a table. Save its rows as CSV.")
        if is_json(path, start):
            yield from read_documents(path, encoding, known)
        else:
            blocks = read_delimited(path, start, encoding, known, warn, header, blanks)
            yield from _unguarded(path, blocks)


def _unguarded(path: Path, blocks: Iterator[Block]) -> Iterator[Block]:
    """Undo the guard against formulas in a table that worthit wrote, and in no other."""
    for block in blocks:
        answered = {"predicted", "confidence"} <= set(block.names[-3:])
        ours = answered or picks.are_in(block) or record_of(path).exists()
        yield formulas.restored(block) if ours else block


def frame_blocks(frame: Any) -> Iterator[Block]:
    """Read a DataFrame. A named index counts as a column; rows are numbered by position."""
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    for first in range(0, len(frame), ROWS):
        part = frame.iloc[first : first + ROWS]
        cells = part.astype(object).where(part.notna(), None).to_numpy().tolist()
        rows = [[_native(cell) for cell in row] for row in cells]
        yield grid("the DataFrame", "row", names, list(range(first, first + len(rows))), rows)


def _native(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int | float):
        return cell
    if hasattr(cell, "start_time"):  # a pandas Period
        return columnar.period_cell(cell)
    if getattr(cell, "ndim", None) == 0:  # a NumPy scalar
        return str(cell) if cell.dtype.kind == "M" else cell.item()
    if isinstance(cell, dict):
        return {str(key): _native(inner) for key, inner in cell.items()}
    if getattr(cell, "ndim", None) == 1:  # a list, as pandas reads one from Parquet
        return list(map(_native, cell.tolist()))
    return cell
